/* watchpoint:ADDRESS:LENGTH:MODE, by each CPU's debug registers. */
#include "runtime/source/live/provider/internal.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <stdlib.h>

/* False unless it is a pattern that some CPU could watch. */
static bool read_pattern(const char *pattern, struct perf_event_attr *event)
{
    char *end;
    event->bp_addr = strtoull(pattern, &end, 0);
    if (!isdigit((unsigned char)*pattern) || *end != ':')
        return false;
    event->bp_len = strtoull(end + 1, &end, 10);
    const char *mode = *end == ':' ? end + 1 : "";
    if (same_string(mode, "x")) {
        event->bp_type = HW_BREAKPOINT_X;
        event->bp_len = sizeof(long);
        return true;
    }
    event->bp_type =
        (strchr(mode, 'r') ? HW_BREAKPOINT_R : 0) | (strchr(mode, 'w') ? HW_BREAKPOINT_W : 0);
    return event->bp_type && !mode[strspn(mode, "rw")] && event->bp_len <= 8 &&
           __builtin_popcountll(event->bp_len) == 1;
}

static int expand(struct providers *providers, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error)
{
    struct perf_event_attr event = { .type = PERF_TYPE_BREAKPOINT, .sample_period = 1 };
    if (!read_pattern(pattern, &event)) {
        error_usage(error, model.probe->where, "`%s` is not an address, a length and a mode",
                    pattern);
        return error_hint(error, "write watchpoint:0x404040:8:w; the length is 1, 2, 4 or 8, and "
                                 "the mode r, w, rw or x");
    }
    model.name = arena_printf(providers->arena, "watchpoint:%s", pattern);
    model.detail = arena_copy(providers->arena, &event, sizeof event);
    model.sample_period = 1;
    model.context = CONTEXT_SAMPLE;
    model.origin = STACK_FROM_REAL_REGS;
    vec_push(providers->arena, points, model);
    return 0;
}

static int attach(struct providers *providers, const struct attach_point *point, int program,
                  struct kl_error *error)
{
    int problem =
        perf_attach(providers, *(const struct perf_event_attr *)point->detail, EVERY_CPU, program);
    if (problem == ENOSPC) {
        error_refused(error, "no debug register is free for %s", point->name);
        return error_hint(error, "a CPU has about four, and a debugger may hold some");
    }
    if (problem == EINVAL || problem == EOPNOTSUPP || problem == ENOENT) {
        error_refused(error, "this machine cannot watch for %s", point->name);
        return error_hint(
            error, "the address must be a multiple of the length, and x86 has `rw` but no `r`");
    }
    return problem ? attach_refusal(providers, point, problem, error) : 0;
}

const struct provider provider_watchpoint = {
    .expand = expand,
    .attach = attach,
};
