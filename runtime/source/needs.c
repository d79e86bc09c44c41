/* Answers what the compiler asks of an attach point, and says why if it has no such thing. */
#include "plugin/arch/arch.h"
#include "runtime/base/suggest.h"
#include "runtime/source/source.h"

int point_lacks(const struct attach_point *point, const char *what, const char *hint,
                struct kl_error *error)
{
    error_usage(error, NOWHERE, "%s has no %s", point->name, what);
    return error_hint(error, "%s", hint);
}

int point_lacks_argument(const struct attach_point *point, int argument, const char *hint,
                         struct kl_error *error)
{
    char name[24] = "`retval`";
    if (argument != RETURN_VALUE)
        snprintf(name, sizeof name, "`arg%d`", argument);
    return point_lacks(point, name, hint, error);
}

int lacks_architecture(const char *machine, struct kl_error *error)
{
    error_refused(error, "the registers of %s are not known", machine);
    return error_hint(error, "tracepoints and fentry have arguments on every architecture");
}

/* BEGIN, END and intervals have no event. */
static int check_timer(const struct attach_point *point, enum point_need need,
                       struct kl_error *error)
{
    static const char sample_instead[] = "`profile:` samples the stack of each CPU";
    switch (need) {
    case NEED_RECORD:
        return point_lacks(point, "named arguments", HINT_NAMED_ARGUMENTS, error);
    case NEED_REGISTERS:
        return point_lacks(point, "registers", HINT_REGISTERS, error);
    case NEED_STACK:
        return point_lacks(point, "stack", sample_instead, error);
    case NEED_USER_STACK:
        return point_lacks(point, "user stack", sample_instead, error);
    default:
        return 0;
    }
}

int source_provide(struct source *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error)
{
    if (need == NEED_NOTHING)
        return 0;
    if (point->trigger != ON_EVENT && check_timer(point, need, error))
        return -1;
    return source->points->provide(source, point, need, error);
}

static int locate_period(struct source *source, struct attach_point *point, struct place *place,
                         struct kl_error *error)
{
    if (point->trigger != ON_EVENT && point->trigger != AT_INTERVALS)
        return point_lacks(point, "`period`", "samples, intervals and other events have one",
                           error);
    if (point->trigger == ON_EVENT && source->points->locate_period)
        return source->points->locate_period(source, point, place, error);
    uint64_t period = point->trigger == ON_EVENT ? point->sample_period : point->period_ns;
    *place = (struct place){ .kind = PLACE_CONSTANT,
                             .number = period ? (int64_t)period : 1,
                             .fit = fit_of(8, true) };
    return 0;
}

static bool has_field(struct source *source, struct attach_point *point, const char *name)
{
    struct kl_error ignored;
    if (point->type->id != PROBE_TRACEPOINT || source_provide(source, point, NEED_RECORD, &ignored))
        return false;
    vec_each (field, &point->record->fields)
        if (same_string(field->name, name))
            return true;
    return false;
}

int source_locate_argument(struct source *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error)
{
    if (argument == SAMPLE_PERIOD)
        return locate_period(source, point, place, error);
    if (point->trigger != ON_EVENT)
        return point_lacks_argument(point, argument,
                                    argument == RETURN_VALUE ? HINT_RETURN_VALUE : "", error);
    if (!source->points->locate_argument(source, point, argument, place, error))
        return 0;
    if (argument == RETURN_VALUE && has_field(source, point, "ret"))
        error_hint(error, "read its field `ret`: e.args.ret in Lua, and args.ret in a one-liner");
    return -1;
}

const struct kl_register *source_register(const struct source *source, const char *name,
                                          struct kl_error *error)
{
    const struct kl_arch *arch = source->arch;
    if (!arch) {
        lacks_architecture(source->machine, error);
        return NULL;
    }
    const struct kl_register *reg = arch_register(arch, name);
    if (reg)
        return reg;

    struct suggestion nearest = { .wanted = name };
    for (size_t i = 0; i < arch->register_count; i++)
        suggestion_offer(&nearest, arch->registers[i].name);
    error_usage(error, NOWHERE, "%s has no register `%s`", arch->name, name);
    if (nearest.best)
        error_hint(error, "did you mean `%s`? `kprobe-lua arch` lists them", nearest.best);
    else
        error_hint(error, "`kprobe-lua arch` lists them");
    return NULL;
}
