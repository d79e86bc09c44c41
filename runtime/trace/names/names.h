/* Gives addresses their names: from the running kernel, from files, and from processes. */
#ifndef TRACE_NAMES_H
#define TRACE_NAMES_H

#include "plugin/stack/user_stack.h"
#include "runtime/kernel/follower.h"
#include "runtime/kernel/modules.h"

struct kl_tracer;

/* A BPF program or a trampoline, as a perf.data file tells of it. */
struct generated_code {
    uint64_t start, size;
    const char *name, *module;
};

struct names {
    struct boot boot; /* the one whose addresses are named */
    struct symbol_set set;
    bool is_of_other_boot; /* so the running kernel is not asked */
    bool is_ready;         /* the debug directories have been searched */
    bool has_missed_lines;
    struct table strings, frames_by_address, lines_by_address;

    /* Of a live run. */
    struct symtab *kallsyms;
    uint64_t text[2], init_text[2], image_bounds[2];
    struct module_watch modules;
    bool has_doubted;
    struct follower follower;

    VEC(struct generated_code) generated;
    struct processes processes;
};

/* What a `const struct kl_stack *` of a run points to. */
struct known_stack {
    struct kl_stack stack;
    enum stack_origin origin;
    uint64_t id;        /* in a replay; 0 until it has one */
    size_t recorded_as; /* its number in the recording, from 1; 0 until it is there */
};

struct stacks {
    struct table by_id, by_frames, by_handle;
    struct table raw; /* by id, as the kernel had them */
    uint64_t swept;
    bool go_by_name; /* because they come from different boots */
    struct arena scratch;
    VEC(uint64_t) key;
};

/* names.c */
/* Reads --symbols. */
int names_open(struct kl_tracer *tracer, struct kl_error *error);
void names_close(struct names *names);
/* Moves the files to that boot, or to the place that the options give. */
int names_use_boot(struct kl_tracer *tracer, struct boot boot, struct kl_error *error);
/* The running kernel's, unless the events come from a file. */
int names_use_own_boot(struct kl_tracer *tracer, struct kl_error *error);
/* Adds what this machine has of the boot's symbols, if they are needed and were not given. */
void names_search(struct kl_tracer *tracer);
void names_search_vmlinux(struct kl_tracer *tracer);
/* For `ksym`. Says once why names are missing, if they are. */
struct kl_frame names_find_address(struct kl_tracer *tracer, uint64_t address);
/* 0 if there is no such symbol. */
uint64_t names_find_symbol(struct kl_tracer *tracer, const char *name);
/* The frames come from the arena. */
struct kl_stack names_resolve(struct kl_tracer *tracer, struct arena *arena,
                              const struct raw_stack *raw);
/* With --lines, gives a kernel stack its lines and inlined frames. */
struct kl_stack names_add_lines(struct kl_tracer *tracer, struct arena *arena,
                                struct kl_stack stack);
/* NULL if nothing is known of it. */
struct boot_module *names_module(struct kl_tracer *tracer, const char *name);

/* live.c */
struct kl_frame live_name(struct kl_tracer *tracer, uint64_t address);
/* Takes the name off a frame that is not code, or whose module may have been another at that time.
 */
struct kl_frame live_check_frame(struct kl_tracer *tracer, struct kl_frame frame, uint64_t time,
                                 bool must_be_code);
/* Does nothing if it has been called. */
void live_follow_processes(struct kl_tracer *tracer);
/* Takes in the news of modules and processes. */
void live_update(struct kl_tracer *tracer);

/* stacks.c. Stacks that read the same are one object, which lasts. */
struct known_stack *stacks_intern(struct kl_tracer *tracer, struct kl_stack stack,
                                  enum stack_origin origin);
struct known_stack *stacks_resolve(struct kl_tracer *tracer, const struct raw_stack *raw);
/* With a depth of 0, the whole stack. Inlined frames do not count. */
const struct kl_stack *stacks_in_mode(struct kl_tracer *tracer, const struct kl_stack *stack,
                                      enum kl_stack_mode mode);
const struct kl_stack *stacks_top(struct kl_tracer *tracer, const struct kl_stack *stack,
                                  unsigned depth);

/* stack_table.c */
const struct known_stack *stack_table_get(struct kl_tracer *tracer, uint64_t id);
/* Makes room in the kernel's table, once enough stacks have been added. */
int stack_table_sweep(struct kl_tracer *tracer, struct kl_error *error);
void stack_table_count(struct kl_tracer *tracer, struct kl_summary *summary);

#endif
