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

/* What an id stands for. It is named only when that is needed. */
struct stored_stack {
    const uint64_t *words;     /* as the kernel had them, until it is named */
    struct known_stack *known; /* from then on */
};

struct stacks {
    struct arena memory; /* of the tables and their stacks, which forgetting renews */
    struct table by_frames;
    struct table by_id, idle; /* the second has those that were unused at the last forgetting */
    unsigned renewals;
    size_t forget_at; /* bytes of stacks and processes */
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

/* stacks.c. Stacks that read the same are one object, which lasts until the next forgetting. */
/* Starts empty tables in new memory. The caller frees the old. */
void stacks_renew(struct kl_tracer *tracer);
/* Brings a stack from the old memory into the new. */
struct known_stack *stacks_carry(struct kl_tracer *tracer, const struct known_stack *old);
struct known_stack *stacks_intern(struct kl_tracer *tracer, struct kl_stack stack,
                                  enum stack_origin origin);
struct known_stack *stacks_resolve(struct kl_tracer *tracer, const struct raw_stack *raw);
const struct kl_stack *stacks_in_mode(struct kl_tracer *tracer, const struct kl_stack *stack,
                                      enum kl_stack_mode mode);
/* With a depth of 0, the whole stack. Inlined frames do not count. */
const struct kl_stack *stacks_top(struct kl_tracer *tracer, const struct kl_stack *stack,
                                  unsigned depth);

/* stack_table.c */
const struct known_stack *stack_table_get(struct kl_tracer *tracer, uint64_t id);
void stack_table_add(struct kl_tracer *tracer, struct table *table, uint64_t id,
                     struct stored_stack stack);
/* Moves the kernel's stacks here: always, or once enough have been added. */
int stack_table_sweep(struct kl_tracer *tracer, bool always, struct kl_error *error);
bool stack_table_is_of_user(const struct stored_stack *stack);
void stack_table_name(struct kl_tracer *tracer, struct stored_stack *stack);
void stack_table_count(struct kl_tracer *tracer, struct kl_summary *summary);

/* forgetting.c. Keeps a long run's stacks and processes from piling up. No Lua may be running. */
int names_tidy(struct kl_tracer *tracer, struct kl_error *error);

#endif
