/* What the symbolizer's files share. */
#ifndef PLUGIN_STACK_INTERNAL_H
#define PLUGIN_STACK_INTERNAL_H

#include "plugin/stack/symbolizer.h"

/* A BPF program or a trampoline that a mapping event told of. */
struct loaded_code {
    uint64_t start, size;
    const char *name, *module;
};

/* Every stack that leaves the symbolizer is the first member of one of these. */
struct owned_stack {
    struct kl_stack stack;
    const struct symbolizer *symbolizer;
    struct stack_notes notes;
};

struct stack_cache {
    struct arena memory; /* of the table and its stacks; each collection replaces it */
    struct table by_frames;
    struct arena old_memory; /* what `memory` was, during a collection */
    bool is_marking;
    unsigned collections;
    VEC(uint64_t) key;
};

struct symbolizer {
    struct arena *arena;
    const struct notices *notices;
    struct symbolizer_options options;
    struct symbolizer_target target;
    /* symbolizer_function_size, for the facts. The formats call those, and must not depend on the
     * search for symbols. */
    uint64_t (*function_size)(struct symbolizer *symbolizer, const struct kl_frame *frame);
    struct table strings;
    struct mapping_stream events;
    struct mapping_listener listener;

    struct boot boot;
    struct symbol_set files;
    bool has_given_kernel;
    bool has_searched; /* this machine for the boot's files */
    bool has_noted_missing_lines;
    struct table frames_by_address, lines_by_frame;
    VEC(struct loaded_code) generated;

    struct processes processes;
    struct debug_search debug_search;
    struct table places;       /* see places.c */
    struct unwinder *unwinder; /* NULL until it is needed */
    struct table cuts;         /* see cut_stacks.c */
    struct stack_cache cache;
    struct arena scratch; /* for the frames of a stack until it is interned */
};

/* file_search.c */
int symbolizer_open_files(struct symbolizer *symbolizer, struct kl_error *error);
/* For a recorded kernel stack. False unless the options offer files that could name it again. */
bool symbolizer_seek_kernel(struct symbolizer *symbolizer, bool has_names);

/* kernel_names.c. Names an address that was on a kernel stack at that time. */
struct kl_frame symbolizer_name_code(struct symbolizer *symbolizer, uint64_t address,
                                     uint64_t time);

/* late_names.c. Gives a recorded user stack the names, and with the option `lines` the lines, that
 * it lacks and that the files of its builds have. New frames come from the arena. */
struct kl_stack symbolizer_complete_user(struct symbolizer *symbolizer, struct arena *arena,
                                         struct kl_stack stack);

/* plugins.c */
/* Does nothing to a frame that has a symbol. */
void plugins_name_frame(struct symbolizer *symbolizer, struct kl_address_space space,
                        struct kl_frame *frame);
/* New frames come from the arena. */
struct kl_stack plugins_filter_stack(struct symbolizer *symbolizer, struct arena *arena,
                                     struct kl_stack stack);

#endif
