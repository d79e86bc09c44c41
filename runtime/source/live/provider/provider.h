/* A provider serves one type of probe on the running kernel: it finds the attach points of a probe
 * spec, says where their values lie, and attaches programs to them. Functions return 0, or -1 with
 * the error filled in. */
#ifndef PROVIDER_H
#define PROVIDER_H

#include "plugin/symbols/elf_file.h"
#include "runtime/backend/kernel/backend.h"
#include "runtime/source/live/scope/scope.h"
#include "runtime/source/source.h"

#include <linux/perf_event.h>

/* A way in which some of a probe's attach points may harm a program, or miss events. */
struct hazard {
    const struct probe *probe;
    const char *kind, *line;
    struct table points; /* their names */
    bool was_said;
};

/* What the providers for programs and libraries keep. */
struct user_probes {
    const char *command_path; /* of the program after `--`, or NULL */
    pid_t command_pid;
    VEC(struct binary *) binaries;
    struct table binaries_by_name;
    bool has_chosen_targets;
    pid_list targets;
    VEC(struct hazard) hazards;
    struct table calls;   /* the `call_id` of each uretprobe's function */
    struct table copies;  /* what is known of probing a function's copies: see user/copies.c */
    size_t descriptors;   /* of links and perf events, so far */
    bool may_nest_deeply; /* a thread may have more trampolines than the kernel keeps */
};

/* A perf event of one CPU. The kernel ends it when that goes offline. */
struct cpu_event {
    struct perf_event_attr attributes;
    int cpu, program;
    int fd; /* -1 if the CPU has been offline so far */
};

/* What the providers keep for one run. */
struct providers {
    struct arena *arena;
    struct kernel *kernel;
    struct scope *scope;
    struct symbolizer *symbolizer;
    VEC(struct cpu_event) cpu_events;
    descriptor_list iterators; /* their links, in the order of their probes */
    struct user_probes user;
    struct kernel_source *kernel_source; /* NULL until a probe needs vmlinux's DWARF */

    /* These are found on first use. */
    struct table traceable; /* the functions that ftrace knows */
    int tracepoint_query;   /* a program, or a negative errno */
    struct function_switches {
        bool are_read, ftrace_is_off, kprobes_are_off;
    } switches;
    int kprobe_source; /* the type of its perf events, or -1 */

    struct table refusals;       /* the mechanisms that did not serve a probe spec */
    bool has_ruled_out;          /* one more, so that finding the attach points again may help */
    bool refused_shared_program; /* one that runs several blocks */
};

/* All but `expand` and `attach` may be NULL. */
struct provider {
    const char *everything;    /* the pattern for all of its attach points, if they can be listed */
    const char *argument_hint; /* what to use in place of arg0, if there is no `locate` */
    const void *variant;       /* tells apart the providers that share their functions */
    /* Adds an attach point for each match of what follows the probe type's name. */
    int (*expand)(struct providers *providers, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error);
    /* As in struct source_points. */
    bool (*merge)(struct providers *providers, struct attach_point *group);
    /* Adapts the attach point if it can. The caller then checks whether it has what is needed. */
    int (*provide)(struct providers *providers, struct attach_point *point, enum point_need need,
                   struct kl_error *error);
    int (*locate)(struct providers *providers, struct attach_point *point, int argument,
                  struct place *place, struct kl_error *error);
    /* As in struct source_points. */
    const struct signature *(*signature)(struct providers *providers,
                                         const struct attach_point *point, const char **module);
    /* Adds a line for each argument. */
    void (*describe)(struct providers *providers, struct attach_point *point, struct text *lines);
    int (*attach)(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error);
    /* Words the error for a program that did not load, if the mechanism may be the cause. */
    bool (*blame_mechanism)(const struct attach_point *point, int problem, struct kl_error *error);
    /* Notes that the attach point's mechanism failed, so that `expand` picks another. */
    void (*rule_out)(struct providers *providers, const struct attach_point *point,
                     const struct kl_error *error);
    /* Adds to the image's warnings what the attach point will not see. */
    void (*warn)(struct providers *providers, const struct attach_point *point,
                 struct image *image);
    /* The skipped events that the program's own counter does not hold. */
    uint64_t (*count_misses)(const struct attach_point *point);
};

/* providers.c */
/* NULL if the kernel has no such probes. */
const struct provider *provider_of(const struct probe_type *type);
void providers_open(struct providers *providers, struct kernel *kernel);
/* For another attempt with a new image. */
void providers_reset(struct providers *providers);
void providers_close(struct providers *providers);

/* attach.c. A wildcard's matches that the kernel refuses are left out, and counted. */
int providers_load(struct providers *providers, struct kernel_backend *backend,
                   struct kl_error *error);
/* Gives up, without an error, once `stop` is readable. */
int providers_attach(struct providers *providers, const struct kernel_backend *backend, int stop,
                     struct kl_error *error);
/* As kernel_backend_misses, with what the provider counts. */
uint64_t providers_misses(const struct kernel_backend *backend, size_t program, bool *is_exact);

/* perf_events.c. Samples a CPU again that has come online. Gives 0 or an errno. */
int providers_resume(struct providers *providers, int cpu);

/* iterator.c. Runs each iterator once. */
int providers_iterate(struct providers *providers, struct kl_error *error);

/* function/source.c. Accepts NULL. */
void kernel_source_close(struct kernel_source *source);

/* user/binary.c */
void binary_close(struct binary *binary);

/* user/habits.c. Whether there is a command that runs no code but its own and the C library's. Only
 * a small program is looked into. */
bool providers_command_is_alone(struct providers *providers);

/* user/hazards.c. Says each once, however many attempts there are. */
void providers_say_hazards(struct providers *providers, const struct notices *notices);
/* Those that were not said, since another attempt may have other attach points. */
void providers_forget_hazards(struct providers *providers);

/* convention.c */
struct place place_of_register(const struct kernel *kernel, const struct kl_register *reg);

#endif
