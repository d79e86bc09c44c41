/* BEGIN, END, interval and self:signal. They attach to nothing: the tracer runs their programs
 * itself. */
#include "runtime/source/period.h"
#include "runtime/source/source.h"

static int read_interval(struct arena *arena, const char *pattern, struct attach_point *point,
                         struct kl_error *error)
{
    enum { SHORTEST = 10000 };
    struct period period;
    if (period_parse(arena, point, pattern, &period, error))
        return -1;
    if (period.nanoseconds < SHORTEST) {
        error_usage(error, point->probe->where, "`%s` fires too often", period.spec);
        return error_hint(error, "an interval is at least 10 microseconds");
    }
    point->name = period.spec;
    point->period_ns = period.nanoseconds;
    return 0;
}

static int read_nothing(const char *pattern, struct attach_point *point, struct kl_error *error)
{
    point->name = point->type->name;
    if (!*pattern)
        return 0;
    error_usage(error, point->probe->where, "nothing may follow `%s`", point->name);
    return error_hint(error, "leave out `:%s`", pattern);
}

static int read_signal(const char *pattern, struct attach_point *point, struct kl_error *error)
{
    point->name = "self:signal:SIGUSR1";
    if (same_string(pattern, "signal:SIGUSR1"))
        return 0;
    error_usage(error, point->probe->where, "there is no probe `self:%s`", pattern);
    return error_hint(error, "write %s", point->name);
}

static int read_pattern(struct arena *arena, const char *pattern, struct attach_point *point,
                        struct kl_error *error)
{
    if (point->trigger == AT_SIGNAL)
        return read_signal(pattern, point, error);
    return point->type->is_timer ? read_interval(arena, pattern, point, error)
                                 : read_nothing(pattern, point, error);
}

int timers_expand(struct arena *arena, const char *pattern, struct attach_point model,
                  attach_point_list *points, struct kl_error *error)
{
    model.context = CONTEXT_NONE;
    model.trigger = model.type->trigger;
    if (read_pattern(arena, pattern, &model, error))
        return -1;
    vec_push(arena, points, model);
    return 0;
}
