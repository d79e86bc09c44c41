/* The symbolizer takes an address space, a time and addresses, and gives named frames. It keeps one
 * copy of each stack, so that rows whose stacks read the same are merged. */
#ifndef PLUGIN_STACK_SYMBOLIZER_H
#define PLUGIN_STACK_SYMBOLIZER_H

#include "plugin/stack/mapping_events.h"
#include "plugin/stack/stack.h"
#include "plugin/symbols/processes.h"
#include "plugin/symbols/symbol_set.h"
#include "plugin/unwind/unwinder.h"

struct symbolizer;

/* The options of the same names in struct kl_options. The strings must outlast the symbolizer. */
struct symbolizer_options {
    char *const *symbols;
    const char *reference;
    uint64_t reference_address;
    bool has_offset;
    uint64_t offset;
    bool debuginfod, lines, raw_stacks, no_interpreters, hex_offsets;
};

/* What only a running kernel can tell. A table has every function. */
struct symbolizer_ops {
    /* Sends the mapping events that have happened until now. */
    void (*update)(void *context);
    /* A frame without a symbol if the kernel has none there. The answer is cached. */
    struct kl_frame (*name_address)(void *context, uint64_t address);
    /* Of the function that starts there. 0 if it is not known. */
    uint64_t (*function_size)(void *context, uint64_t start);
    /* 0 if there is no such symbol. */
    uint64_t (*find_symbol)(void *context, const char *name);
    /* The address and build id of a loaded module. */
    struct boot_module *(*describe_module)(void *context, const char *name);
    /* Replaces a frame's names, and gives true, if they may have been others at that time. */
    bool (*name_as_captured)(void *context, uint64_t time, struct kl_frame *frame);
    /* These two give the frame back, or only its address: if it is in data, and if another module
     * may have had that address at that time. */
    struct kl_frame (*keep_if_code)(void *context, struct kl_frame frame);
    struct kl_frame (*keep_if_loaded)(void *context, struct kl_frame frame, uint64_t time);
};

/* The machine whose addresses are named. Until one is set, all of this is zero. */
struct symbolizer_target {
    const struct kl_arch *arch;       /* NULL if the architecture has no table */
    unsigned word_size;               /* of the kernel's pointers */
    const struct symbolizer_ops *ops; /* NULL if only files of symbols can name addresses */
    void *context;
    bool needs_symbol_files; /* its stacks have no names, so this machine is searched for some */
    bool spans_boots;        /* so kernel frames are compared by name, and not by address */
};

/* symbolizer.c */

/* The symbolizer lives in the arena, and so do all names. It makes no system call yet. */
struct symbolizer *symbolizer_new(struct arena *arena, const struct notices *notices,
                                  struct symbolizer_options options);
/* Reads the files of symbols that the options name. */
int symbolizer_open(struct symbolizer *symbolizer, struct kl_error *error);
/* Accepts NULL. */
void symbolizer_close(struct symbolizer *symbolizer);
void symbolizer_set_target(struct symbolizer *symbolizer, struct symbolizer_target target);
/* Moves the files of symbols to that boot of the target, or to the place that the options give. */
int symbolizer_use_boot(struct symbolizer *symbolizer, struct boot boot, struct kl_error *error);
/* Replaces the options. No more files of symbols are read. */
void symbolizer_set_options(struct symbolizer *symbolizer, struct symbolizer_options options);
/* Overrides the option `lines`. */
void symbolizer_want_lines(struct symbolizer *symbolizer, bool lines);

const struct symbolizer_options *symbolizer_options(const struct symbolizer *symbolizer);
const struct boot *symbolizer_boot(const struct symbolizer *symbolizer);
/* The kernel's files of symbols. */
struct symbol_set *symbolizer_files(struct symbolizer *symbolizer);
/* What processes have mapped. Only mapping events may change that. */
struct processes *symbolizer_processes(struct symbolizer *symbolizer);
/* The stream to which a source sends. The symbolizer is its first listener. */
struct mapping_stream *symbolizer_events(struct symbolizer *symbolizer);
/* The one lasting copy of a string, by which frames are compared. NULL stays NULL. */
const char *symbolizer_string(struct symbolizer *symbolizer, const char *string);

/* unwinding.c */

/* The one unwinder of user stacks, which is made on first use. A collection frees what it keeps of
 * files that no process has mapped. NULL if the target's architecture has none. */
struct unwinder *symbolizer_unwinder(struct symbolizer *symbolizer);

/* cut_stacks.c */

/* Notes that so many events had a user stack that was cut. Only its last frame is used, if it has
 * any. */
void symbolizer_note_cut(struct symbolizer *symbolizer, const struct raw_stack *raw,
                         uint64_t events);
/* The commonest files and causes, after a colon. Empty if none was noted. */
const char *symbolizer_explain_cuts(const struct symbolizer *symbolizer, struct arena *arena);

/* file_search.c */

/* Whether the option `symbols` names any file of a kernel. */
bool symbolizer_has_given_kernel(const struct symbolizer *symbolizer);
/* Adds the programs that the option `symbols` names to the kernel's files. */
int symbolizer_take_programs_for_kernels(struct symbolizer *symbolizer, struct kl_error *error);
/* For the debug files of programs. */
struct debug_search *symbolizer_debug_search(struct symbolizer *symbolizer);
/* Adds the files that this machine has of the boot, if they are needed and were not given. Only the
 * first call for a boot does anything, and naming an address makes that call. */
void symbolizer_search(struct symbolizer *symbolizer);
/* Takes the files as they are, in place of that search. */
void symbolizer_skip_search(struct symbolizer *symbolizer);
/* Looks for the ELF file of a module, or with NULL for vmlinux, unless it is among the files. */
void symbolizer_search_elf(struct symbolizer *symbolizer, const char *module);
/* What the boot has of a kernel module; NULL if nothing. */
struct boot_module *symbolizer_module(struct symbolizer *symbolizer, const char *name);
/* For an mmap event from a file: the program that had this path, and this build id or else this
 * inode. The build id may be NULL. */
struct user_file *symbolizer_recorded_file(struct symbolizer *symbolizer, const char *path,
                                           const char *build_id, uint64_t inode);

/* late_names.c */

/* The file of a frame that has a module, with its symbols read. It may be one that was not found.
 */
struct user_file *symbolizer_file_of(struct symbolizer *symbolizer, const struct kl_frame *frame);

/* kernel_names.c */

/* Names a kernel address of code or data, for `ksym`. Says once why names are missing. */
struct kl_frame symbolizer_name_address(struct symbolizer *symbolizer, uint64_t address);
/* Of the kernel function that a named frame is in. 0 if it is not known. */
uint64_t symbolizer_function_size(struct symbolizer *symbolizer, const struct kl_frame *frame);
/* 0 if the kernel has no such symbol. */
uint64_t symbolizer_find_symbol(struct symbolizer *symbolizer, const char *name);
/* With the option `lines`, gives a kernel stack its lines and inlined frames, from the arena. */
struct kl_stack symbolizer_add_lines(struct symbolizer *symbolizer, struct arena *arena,
                                     struct kl_stack stack);

/* resolve.c */

/* Names, corrects, filters and interns a stack. Its origin and pid give the address space. */
const struct kl_stack *symbolizer_resolve(struct symbolizer *symbolizer,
                                          const struct raw_stack *raw);
/* Applies the options and the filters to a stack from a recording, which `is_raw` if that was made
 * with --raw-stacks. The frames are a copy in the arena, for the caller to change and intern. */
struct kl_stack symbolizer_restore(struct symbolizer *symbolizer, struct arena *arena,
                                   struct kl_stack stack, enum stack_origin origin, bool is_raw);

/* cache.c. Stacks that read the same are one object, which lasts until the next collection. */

/* What the cache keeps with each stack. */
struct stack_notes {
    enum stack_origin origin;
    /* These two are the callers'. They start as 0, and survive a collection. */
    uint64_t id;
    size_t recorded_as;
};

/* The frames are copied. Their strings must come from the symbolizer. */
const struct kl_stack *symbolizer_intern(struct symbolizer *symbolizer, struct kl_stack stack,
                                         enum stack_origin origin);
/* These three take only interned stacks. */
struct stack_notes *stack_notes(const struct kl_stack *stack);
const struct kl_stack *symbolizer_in_mode(struct symbolizer *symbolizer,
                                          const struct kl_stack *stack, enum kl_stack_mode mode);
/* The innermost frames, or with a depth of 0 all. Inlined frames do not count. */
const struct kl_stack *symbolizer_top(struct symbolizer *symbolizer, const struct kl_stack *stack,
                                      unsigned depth);

struct symbolizer_roots {
    /* Replaces each stack that is still held with what symbolizer_keep gives for it. It may also
     * resolve stacks, and must resolve the user stacks of ended programs that it holds as
     * addresses. */
    void (*mark)(void *context);
    /* Whether more stacks of that process may come. If not, the collection after this one frees its
     * mappings. */
    bool (*needs_process)(void *context, uint32_t pid);
    void *context;
};

/* Garbage collection: frees the stacks that are not marked, and the mappings of ended programs.
 * `now` is on the clock of the mapping events. */
void symbolizer_collect(struct symbolizer *symbolizer, uint64_t now, struct symbolizer_roots roots);
/* Only for `mark`. Gives the stack's new address. */
const struct kl_stack *symbolizer_keep(struct symbolizer *symbolizer, const struct kl_stack *stack);
/* How many collections have begun. */
unsigned symbolizer_collections(const struct symbolizer *symbolizer);
/* The size of what a collection can free. */
size_t symbolizer_bytes(const struct symbolizer *symbolizer);

#endif
