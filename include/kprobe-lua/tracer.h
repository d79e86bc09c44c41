/* The library API: a tracer loads Lua or one-liners, then runs them once, on the live kernel or
 * over a perf.data file. In place of that it can report, symbolize or annotate. */
#ifndef KPROBE_LUA_TRACER_H
#define KPROBE_LUA_TRACER_H

#include <kprobe-lua/error.h>
#include <kprobe-lua/result.h>
#include <stdio.h>
#include <sys/types.h>

#pragma GCC visibility push(default)

enum kl_language { KL_LANGUAGE_LUA, KL_LANGUAGE_ONELINER };
enum kl_unwinder { KL_UNWINDER_AUTO, KL_UNWINDER_KERNEL, KL_UNWINDER_CHECK };

/* For user stacks: from CFI where that can be done; the kernel's walk of frame pointers; from CFI,
 * and compared with a walk in user space. */
enum kl_user_unwinder { KL_USER_UNWINDER_AUTO, KL_USER_UNWINDER_FP, KL_USER_UNWINDER_CHECK };

enum { KL_DEFAULT_MAX_DEPTH = 256, KL_MOST_MAX_DEPTH = 1024 };

/* How far a run goes. The three KL_GOAL_EMIT goals print that stage. */
enum kl_goal { KL_GOAL_TRACE, KL_GOAL_VERIFY, KL_GOAL_EMIT_LUA, KL_GOAL_EMIT_IR, KL_GOAL_EMIT_BPF };

enum { KL_LEAST_RING_SIZE = 64 << 10, KL_MOST_RING_SIZE = 1 << 30 };

/* Whose rules and layouts hold, where the tracers differ. */
enum kl_dialect { KL_DIALECT_OWN, KL_DIALECT_BPFTRACE, KL_DIALECT_PLY };

/* Zero means the default. Fields are only appended. What they point to must outlive the tracer. */
struct kl_options { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    size_t size;    /* sizeof(struct kl_options) */
    enum kl_goal goal;
    enum kl_unwinder unwinder;
    const char *format;        /* by default the output file's extension picks it, or it is text */
    const char *output_path;   /* by default standard output */
    const char *default_probe; /* for a one-liner's bare statements */
    char *const *arguments;    /* the program's own, ending in NULL */
    char *const *command;      /* run it and trace only it and its descendants; ends in NULL */
    const char *command_line;  /* or run this, and trace everything meanwhile */
    bool raw_stacks;
    pid_t pid; /* trace only this process, or this thread */
    uint64_t duration_ns;
    uint64_t max_keys;
    uint64_t max_memory;

    /* Called just before probes attach. Tracing stops once the returned descriptor is readable;
     * -1 stands for none. */
    int (*stop_descriptor)(void *context);
    /* Called once every handler is running. */
    void (*started)(void *context);
    /* Gets one line for each loss and warning. */
    void (*notice)(void *context, const char *line);
    void *context;

    const char *cgroup; /* trace only the tasks in this directory of cgroup2, and below it */
    /* If set, gets each map's rows, and nothing is printed. */
    void (*table)(void *context, const struct kl_table *table);

    const char *input; /* a perf.data file to read in place of the kernel; "-" is standard input */
    const char *record_path; /* also save a recording there */
    char *const *symbols;    /* files or directories of them, ending in NULL */
    bool lines;
    /* Where the kernel ran, if nothing else says so: one symbol's address, or the KASLR offset. */
    const char *reference;
    uint64_t reference_address;
    bool has_offset;
    uint64_t offset;
    /* Called as the input is read, and with two zeros after that. A pipe's size is 0. */
    void (*progress)(void *context, uint64_t position, uint64_t size);
    uint64_t every_ns; /* rewrite the output file at that period, or without one print again */
    /* A Lua 5.4 state to live in. Its registry's field KL_API_TABLE then has the API, and no global
     * is set. */
    struct lua_State *host;
    /* For a caller that exits after kl_tracer_free, which then leaves a child to wait for the
     * kernel. */
    bool detaches_in_background;

    uint64_t max_depth; /* the most frames of a user stack that is unwound from CFI */
    enum kl_user_unwinder user_unwinder;

    /* A task is traced if it passes each of these that is given, and `command`. */
    bool children;         /* also the descendants of `pid` and `pids`, present and future */
    const pid_t *pids;     /* more processes or threads, beside `pid`; ends in 0 */
    char *const *comms;    /* the names of processes; ends in NULL */
    char *const *cgroups;  /* more of them, beside `cgroup`; ends in NULL */
    char *const *excludes; /* patterns of probes to leave out of each wildcard; ends in NULL */

    /* Called when tracing starts. Gives a non-blocking eventfd, or -1. Each time that is written
     * to, the named maps are printed as they are, and tracing goes on. */
    int (*print_descriptor)(void *context);

    bool no_interpreters; /* leave the frames of Python out of user stacks */
    bool debuginfod;      /* download missing debug files from the servers of DEBUGINFOD_URLS */
    bool hex_offsets;     /* write frames as an oops does */

    const char *btf_path; /* the kernel's types, from a BTF file or a vmlinux */
    /* Of the buffer for messages, in bytes. It is rounded up to a power of two. */
    uint64_t ring_size;

    enum kl_dialect dialect;
    bool is_quiet;    /* bpftrace's count of the attached probes is left out */
    bool no_warnings; /* about the program, or from its warnf(). Losses are still reported */
    bool is_unsafe;   /* programs may call system(), signal() and override() */

    bool sorts_by_key;
    bool normalizes; /* a comparison scales the base to the other side's total */
    uint64_t top;    /* print only that many of each map's largest rows */
};

#define KL_API_TABLE "kprobe.api_table"

struct kl_outcome {
    struct kl_summary summary;
    bool anything_lost;
    int command_status;   /* as a shell gives it; 0 unless the command ended by itself */
    int exit_status;      /* what the program gave to exit(), or -1 if it did not call that */
    const char *stand_in; /* a probe type that served in place of one that could not, or NULL */
    bool is_incomplete;   /* the input was cut, damaged or not read to its end */
};

/* For the rest of the process. Call it before making a tracer, and from one thread. Gives 0 or -1.
 */
int kl_plugin_load(const char *path, struct kl_error *error);

/* One of the shipped Lua scripts. */
struct kl_tool {
    const char *name, *source;
};

/* False past the last, and the tool is then all NULL. */
bool kl_tool_at(size_t index, struct kl_tool *tool);

struct kl_tracer;

/* These return 0, or -1 with the error filled in. After any error, even of kl_tracer_new, the
 * tracer must be freed and can do nothing else. */
int kl_tracer_new(const struct kl_options *options, struct kl_tracer **tracer,
                  struct kl_error *error);
/* For a tracer in a host, whose script has declared its probes before it says what to trace. */
int kl_tracer_set_options(struct kl_tracer *tracer, const struct kl_options *options,
                          struct kl_error *error);
int kl_tracer_load_file(struct kl_tracer *tracer, enum kl_language language, const char *path,
                        struct kl_error *error);
int kl_tracer_load_text(struct kl_tracer *tracer, enum kl_language language, const char *text,
                        struct kl_error *error);
int kl_tracer_load_tool(struct kl_tracer *tracer, const struct kl_tool *tool,
                        struct kl_error *error);
int kl_tracer_run(struct kl_tracer *tracer, struct kl_outcome *outcome, struct kl_error *error);

/* In place of kl_tracer_run, for a caller with an event loop of its own. Starting attaches the
 * probes, runs BEGIN and releases the command. */
int kl_tracer_start(struct kl_tracer *tracer, struct kl_error *error);
/* Delivers messages and runs the intervals that are due. Before that it waits for some, for at most
 * that many milliseconds; -1 is for ever. Gives 1 while the run goes on, 0 once it has ended by
 * itself, or -1. With an `input` that is a pipe, it also waits for that. */
int kl_tracer_poll(struct kl_tracer *tracer, int timeout_ms, struct kl_error *error);
/* Once kl_tracer_poll has given 1: a descriptor that is readable when it should be called again, or
 * -1 with the error filled in. The descriptor stays the same, and is the tracer's to close. */
int kl_tracer_descriptor(struct kl_tracer *tracer, struct kl_error *error);
/* Ends the run and its command if they still go on, runs END, and prints the results. */
int kl_tracer_stop(struct kl_tracer *tracer, struct kl_outcome *outcome, struct kl_error *error);

/* In place of kl_tracer_run, for a caller that goes through the same input and chooses among its
 * samples. It feeds those in order, and closing prints the results. */
struct kl_sample {
    uint64_t time, ip;
    uint32_t tid;
};

int kl_tracer_open_feed(struct kl_tracer *tracer, struct kl_error *error);
int kl_tracer_feed(struct kl_tracer *tracer, const struct kl_sample *sample,
                   struct kl_error *error);
int kl_tracer_close_feed(struct kl_tracer *tracer, struct kl_outcome *outcome,
                         struct kl_error *error);

/* Prints the recordings, merged, or with `base` how they differ from that one. The list ends in
 * NULL. Lua that was loaded before gives the reducers. */
int kl_tracer_report(struct kl_tracer *tracer, char *const *paths, const char *base,
                     struct kl_outcome *outcome, struct kl_error *error);

struct kl_symbolize {
    char *const *addresses; /* in hex, ending in NULL. Without any, the text is filtered */
    int text;               /* a descriptor */
    bool shows_offset;      /* print only the KASLR offset */
};

int kl_tracer_symbolize(struct kl_tracer *tracer, const struct kl_symbolize *request,
                        struct kl_error *error);
/* Disassembles a kernel function, with the counts of a recording or a perf.data file. */
int kl_tracer_annotate(struct kl_tracer *tracer, const char *symbol, const char *path,
                       struct kl_error *error);

/* One of the counters that kl_counter_name lists, as the run or the report left it. False if there
 * is no such counter, or its value is not known. */
bool kl_tracer_counter(const struct kl_tracer *tracer, const char *name, uint64_t *value);

/* Prints the probes that match, in place of loading and running anything. */
int kl_tracer_list(struct kl_tracer *tracer, const char *pattern, bool with_arguments,
                   struct kl_error *error);

/* Detaches everything and ends the command. Accepts NULL. */
void kl_tracer_free(struct kl_tracer *tracer);

#pragma GCC visibility pop

#endif
