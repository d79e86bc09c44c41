/* A run over a perf.data file. The handlers are compiled as for the kernel, and run on our machine.
 */
#ifndef TRACE_REPLAY_H
#define TRACE_REPLAY_H

#include "runtime/trace/trace.h"

enum { COMM_SIZE = 16 };

struct event_plan {
    VEC(size_t) programs;
    const struct record *record; /* if any of them reads it */
    bool reads_registers;
};

struct timer {
    uint64_t period, due;
    size_t program;
    const struct hook *hook; /* in its place, or NULL */
};

struct replay {
    struct perf_file file;
    struct perf_record next; /* read, but not yet taken in */
    bool has_next, has_begun, has_ended;
    bool can_exit;
    uint64_t stop_deadline; /* once a stop has been asked for */

    /* What the helpers answer from. */
    const struct perf_record *record;

    enum stack_origin origin;
    uint64_t now;
    uint64_t stack_ids[2]; /* the kernel's and the user's; 0 until they are asked for */

    VEC(struct event_plan) plans; /* by event */
    VEC(struct timer) timers;
    uint64_t end_time; /* 0 without --duration */

    struct table comms;         /* by thread */
    struct table element_types; /* by field */
    struct table ids_by_chain;
    struct arena chain_arena;
    VEC(uint64_t) chain;
    uint64_t stack_count, lost, lost_in_total;
    uint64_t unmatched; /* samples that were fed, but are not in the file */
    struct kl_summary summary;
    bool has_noted_no_chains;
};

/* events.c. Takes in a record that is no sample. */
void replay_note(struct kl_tracer *tracer, const struct perf_record *record);
/* Runs the sample's handlers. */
void replay_sample(struct kl_tracer *tracer, const struct perf_record *record);
/* The machine's `helper`; the owner is the tracer. */
uint64_t replay_helper(void *owner, int id, const uint64_t arguments[MACHINE_ARGUMENTS]);
/* Of the current sample. False if it has no value there. */
bool replay_register(const struct replay *replay, const struct kl_arch *arch,
                     const struct kl_register *reg, uint64_t *value);

/* stacks.c. `kind` is as in lua/kprobe/support/replayed_stacks.lua. */
uint64_t replay_stack_id(struct kl_tracer *tracer, uint64_t kind, uint64_t address);
void replay_forget_chains(struct replay *replay);

#endif
