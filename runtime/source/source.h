/* A source of events: the live kernel, or a perf.data file. It lists attach points and says where
 * their values lie, describes the machine that the events are of, and delivers the events.
 *
 * Functions with an error parameter return 0, or -1 with the error filled in. */
#ifndef SOURCE_H
#define SOURCE_H

#include "plugin/counters.h"
#include "plugin/stack/symbolizer.h"
#include "runtime/backend/backend.h"
#include "runtime/base/text.h"
#include "runtime/source/selection.h"
#include "runtime/types/btf.h"

#include <kprobe-lua/tracer.h>

struct source;
struct lua_State;

enum expansion {
    EXPANDED = 0,
    SPEC_INVALID = -1, /* so the run cannot go on */
    SPEC_MISSING = -2, /* from this kernel; another spec of the same probe may do */
};

/* The attach points of events. BEGIN, END and intervals need no source. */
struct source_points {
    /* Adds a copy of `model`, filled in, for each match of what follows the probe type's name. */
    enum expansion (*expand)(struct source *source, const char *pattern, struct attach_point model,
                             attach_point_list *points, struct kl_error *error);
    /* Makes `group`, whose members are one probe spec's matches, one attach point. False if it
     * cannot. Either way it may lower `member_count`, and is asked again for the rest. May be NULL.
     */
    bool (*merge)(struct source *source, struct attach_point *group);
    /* Adds the attach points that a pattern of -l stands for. */
    int (*list)(struct source *source, const char *pattern, attach_point_list *points,
                struct kl_error *error);
    /* Adds a line for each argument. */
    void (*describe)(struct source *source, struct attach_point *point, struct text *lines);
    /* Fails if handlers there cannot have what they need. It may change the program's context. */
    int (*provide)(struct source *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error);
    /* `argument` counts from 0, or is RETURN_VALUE. */
    int (*locate_argument)(struct source *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error);
    /* May be NULL. Then the period is the attach point's `sample_period`, or else 1. */
    int (*locate_period)(struct source *source, struct attach_point *point, struct place *place,
                         struct kl_error *error);
    int (*locate_register)(struct source *source, struct attach_point *point, const char *name,
                           struct place *place, struct kl_error *error);
    /* The signature of a probed kernel function, and its module. May be NULL, and may give NULL. */
    const struct signature *(*signature)(struct source *source, const struct attach_point *point,
                                         const char **module);
    /* Whether the event mostly fires in another task than the one that it is about. May be NULL. */
    bool (*fires_in_other_tasks)(const struct attach_point *point);
};

/* What holds stacks outside the source and its BPF maps. */
struct stack_holders {
    /* Takes in the messages that are under way, and from then on makes no new stack. */
    void (*settle)(void *context);
    /* As in struct symbolizer_roots. */
    void (*mark)(void *context);
    void *context;
};

/* The machine that the events are of. */
struct source_target {
    /* On the clock of `nsecs`. */
    uint64_t (*now)(const struct source *source);
    /* The wall clock when that clock was 0. It is the same each time. */
    int64_t (*boot_time)(struct source *source);
    int (*find_symbol)(struct source *source, const char *name, uint64_t *address,
                       struct kl_error *error);
    /* For addresses that may be of any boot: leaves the symbolizer only files of symbols. Gives
     * whether the source has told it which boot those should be moved to. */
    bool (*name_from_files)(struct source *source);
    /* Adds to the table on top of Lua's stack, which is lua/kprobe/support.lua's Host. May be NULL.
     */
    void (*extend_host)(struct source *source, struct lua_State *L);
    /* From now on, sends the symbolizer the mapping events of processes. */
    void (*track_mmaps)(struct source *source, const struct program *program);
    /* The stack behind an id that a handler got. */
    const struct kl_stack *(*stack_of_id)(struct source *source, uint64_t id);
    /* Frees stacks that nothing holds, if that is due. No Lua may be running. May be NULL. */
    int (*collect_stacks)(struct source *source, const struct stack_holders *holders,
                          struct kl_error *error);
};

enum source_step {
    SOURCE_FAILED = -1, /* and the error is filled in */
    SOURCE_EVENT,       /* there is one to dispatch */
    SOURCE_IDLE,        /* there is nothing to do before a descriptor is readable */
    SOURCE_ENDED,
    SOURCE_CANCELLED, /* before it began, so BEGIN and END do not run */
};

enum { MOST_SOURCE_DESCRIPTORS = 8 };

/* The steps of a run, in their order. Those with a `?` may be NULL. */
struct source_run {
    /* Called when the options have been set, which for a tracer in a host's Lua is twice. */
    int (*configure)(struct source *source, struct kl_error *error);
    /* ? Before compiling. */
    int (*prepare)(struct source *source, struct kl_error *error);
    /* ? Whether programs can be loaded at all. */
    int (*check_privileges)(struct source *source, struct kl_error *error);
    /* Once the backend has the image's maps. */
    int (*load)(struct source *source, struct kl_error *error);
    /* ? The handlers are still switched off. */
    int (*attach)(struct source *source, struct kl_error *error);
    /* ? After a failure to compile, load or attach. If that ruled out one way of attaching, drops
     * the image and gives true: finding the attach points again may then succeed. */
    bool (*retry)(struct source *source);

    /* Takes in what has happened, and gives the time that it is by then. */
    enum source_step (*next)(struct source *source, uint64_t *time, struct kl_error *error);
    /* ? BEGIN has run, and the handlers are on. `has_work` is false if the program has only BEGIN.
     */
    int (*release)(struct source *source, bool has_work, struct kl_error *error);
    /* ? Runs the handlers of the event that `next` announced. */
    void (*dispatch)(struct source *source);
    /* ? Sets a clock that does not run by itself, for a BEGIN, END or interval that is to run. */
    void (*set_clock)(struct source *source, uint64_t time);
    /* ? Whether the user wants the run to end at once. */
    bool (*is_interrupted)(const struct source *source);
    /* ? What to wait for while idle. Gives how many there are. */
    size_t (*descriptors)(const struct source *source, int fds[MOST_SOURCE_DESCRIPTORS]);

    /* ? For a source whose handlers run by themselves. Another thread calls it, and has ended
     * before `stop` is called. */
    void (*end_command)(struct source *source);

    /* No more events are wanted. `is_cut_short` if the caller stopped a run that would go on. */
    void (*stop)(struct source *source, bool is_cut_short, struct kl_outcome *outcome);
    /* ? Adds the events that it has missed until now. */
    void (*count_missed)(struct source *source, struct counters *counters);
    /* After `stop`: adds the missed events and the counts of stacks, and explains the misses. */
    void (*report_losses)(struct source *source, struct counters *counters);
    /* ? After `stop`: why no probe fired in the traced tasks, or NULL if nothing shows that. */
    const char *(*explain_silence)(struct source *source, bool has_fired_elsewhere);
    void (*close)(struct source *source);

    /* ? For a caller that chooses among the events. From then on `next` skips them all. */
    void (*open_feed)(struct source *source);
    /* ? As `next`, for that sample. SOURCE_IDLE if there is no such sample. */
    enum source_step (*seek)(struct source *source, const struct kl_sample *sample, uint64_t *time,
                             struct kl_error *error);
};

/* What a source is given. All of it outlasts the source. */
struct source_setting {
    struct arena *arena;
    const struct kl_options *options;
    const struct notices *notices;
    struct symbolizer *symbolizer;
    /* Called before a read that may have to wait, and for each request to print meanwhile. A pipe's
     * size is 0. */
    void (*before_reading)(void *context, uint64_t position, uint64_t size);
    void *context;
};

struct source {
    const struct source_points *points;
    const struct source_target *target;
    const struct source_run *run;

    struct arena *arena;
    const struct kl_options *options;
    const struct notices *notices;
    struct symbolizer *symbolizer;

    struct backend *backend;    /* that runs its programs */
    const struct kl_arch *arch; /* NULL if it has no table */
    const char *machine;        /* what uname calls it */
    struct kernel_types *types;
    const char *default_probe;     /* of a one-liner that names none; NULL for the usual one */
    const char *stack_source;      /* which the list of unwinders goes by */
    bool keeps_blocks_apart;       /* because the kernel refused a program that several share */
    uint64_t most_periods_at_once; /* that an interval makes up for, when the clock leaps */
    struct selection selection;    /* which `configure` reads from the options */
    pid_t command_pid;             /* 0 if it runs no command */
    pid_t traced_pid;   /* the command, or the one process of -p, even if it ended; or 0 */
    int stop;           /* readable once the caller wants the run to end, or -1 */
    int print_requests; /* readable when it wants the maps printed, or -1 */
};

/* source.c */
/* Fills in what the setting gives. The caller fills in the rest. */
void source_init(struct source *source, const struct source_setting *setting);
/* Applies the option `btf_path`. */
int source_use_btf_file(struct source *source, struct kl_error *error);
/* From then on, `stop` can become readable. */
void source_listen_for_stop(struct source *source);
/* How many frames of a user stack a walk from CFI keeps. */
size_t source_max_depth(const struct source *source);
/* The stack that stands for an id which is no stack's. */
const struct kl_stack *source_failed_stack(struct source *source, uint64_t id);

/* expand.c */
enum { PROBE_ALL_MISSING = 1 };
/* Adds the attach points of every spec in the probe, each once. `left_out`, which may be NULL, gets
 * a line if some of a list are missing. If all of several are, it gives PROBE_ALL_MISSING, and the
 * error says why the first is. */
int source_expand(struct source *source, const struct probe *probe, attach_point_list *points,
                  const char **left_out, struct kl_error *error);
/* The pattern may be for the whole name, or for what follows any colon in it. */
bool point_matches(const struct attach_point *point, const char *pattern);
/* Adds what one probe spec matches, for a caller that will attach nothing. */
int source_query(struct source *source, const char *spec, struct location where,
                 attach_point_list *points, struct kl_error *error);

/* timers.c. BEGIN, END and `interval`; as `expand` above. */
int timers_expand(struct arena *arena, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error);

/* Hints for a handler that reads what its attach point lacks. */
#define HINT_NAMED_ARGUMENTS "tracepoints and the kernel's functions have them"
#define HINT_REGISTERS "kprobes, uprobes, samples and `tracepoint:` have them"
#define HINT_RETURN_VALUE "kretprobe, fexit and uretprobe have it"

/* needs.c. The first two are as in struct source_points, for any attach point. */
int source_provide(struct source *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error);
int source_locate_argument(struct source *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error);
/* "POINT has no WHAT". */
int point_lacks(const struct attach_point *point, const char *what, const char *hint,
                struct kl_error *error);
/* The same, of an argument or RETURN_VALUE. */
int point_lacks_argument(const struct attach_point *point, int argument, const char *hint,
                         struct kl_error *error);
/* For a machine whose architecture has no table. */
int lacks_architecture(const char *machine, struct kl_error *error);
/* NULL, with the error filled in, if the source's architecture has no such register. */
const struct kl_register *source_register(const struct source *source, const char *name,
                                          struct kl_error *error);

/* listing.c. A line for each match, and with `is_verbose` for each of its arguments. */
int source_list(struct source *source, const char *pattern, bool is_verbose, struct text *lines,
                struct kl_error *error);
void describe_fields(const struct record *record, struct text *lines);

#endif
