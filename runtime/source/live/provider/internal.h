/* What the providers share. */
#ifndef PROVIDER_INTERNAL_H
#define PROVIDER_INTERNAL_H

#include "runtime/source/live/provider/provider.h"
#include "runtime/source/period.h"

extern const struct provider provider_tracepoint, provider_rawtracepoint, provider_kprobe,
    provider_kretprobe, provider_fentry, provider_fexit, provider_uprobe, provider_usdt,
    provider_iter, provider_profile, provider_software, provider_hardware, provider_watchpoint;

/* matches.c */
/* Gives the attach points from `first` on a wildcard in common. `unserved`, which may be NULL, has
 * counted the matches that got no attach point. */
void share_wildcard(struct providers *providers, const char *pattern,
                    const struct wildcard *unserved, attach_point_list *points, size_t first);
/* Cuts `+NUMBER` off a function's name. */
int take_offset(char *name, uint64_t *offset, struct location where, struct kl_error *error);
void wildcard_refuse(struct providers *providers, struct wildcard *wildcard,
                     const struct kl_error *error);
int attach_refusal(struct providers *providers, const struct attach_point *point, int problem,
                   struct kl_error *error);

/* convention.c */
/* By the calling convention, from a probe's registers. */
int place_in_call(const struct kernel *kernel, const struct attach_point *point, int argument,
                  bool is_user, struct place *place, struct kl_error *error);
/* For a register whose value has no known type. */
int fit_untyped(const struct kernel *kernel);
/* -1 if the signature, which may be NULL, does not give the type. */
int fit_in_signature(const struct signature *signature, int argument);

/* perf_events.c. These return 0 or an errno. */
struct perf_target {
    pid_t pid;       /* 0 for every task */
    int cpu;         /* ignored with a pid */
    int *link;       /* if not NULL, gets a link where the kernel has them, and else -1 */
    bool may_linger; /* after the tracer's exit */
};
int perf_attach(struct providers *providers, struct perf_event_attr event, int cpu, int program);
/* For an event whose program runs on every CPU, whichever one it was opened on. */
int perf_attach_once(struct providers *providers, struct perf_event_attr attributes,
                     struct perf_target target, int program);
/* The type of the kernel's `kprobe` or `uprobe` events; -1 if it has none. */
int perf_event_type(const char *name);
enum { PERF_PROBE_RETURN = 1 };

/* tracepoints.c */
struct tracepoint {
    const char *group, *event;
};

typedef VEC(struct tracepoint) tracepoint_list;

/* Without the right to read tracefs, a name with no wildcard is taken on trust, so that a program's
 * own errors are still found. */
int tracepoints_match(struct providers *providers, struct tracepoint pattern, struct location where,
                      tracepoint_list *matches, struct kl_error *error);
/* A user can give an event of their own the name of a tracepoint. */
bool tracepoint_is_user_made(struct providers *providers, struct tracepoint tracepoint);
bool tracepoint_has_raw_form(struct providers *providers, struct tracepoint tracepoint);
int attach_raw_tracepoint(struct providers *providers, const struct attach_point *point,
                          int program, struct kl_error *error);

#endif
