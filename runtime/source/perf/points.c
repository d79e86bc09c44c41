/* The events of a perf.data file. `sample` is all of them, and `sample:NAME` goes by perf's name.
 * The other types of probe stand for the events that perf records in their place. */
#include "runtime/source/counters.h"
#include "runtime/source/perf/replay.h"

#include <fnmatch.h>
#include <inttypes.h>

const char *replay_event_name(struct source *source, const struct perf_event *event)
{
    const struct counter *counter = counter_of(event->type, event->config);
    if (event->tracepoint)
        return arena_printf(source->arena, "%s:%s", event->group, event->tracepoint);
    if (event->name || counter)
        return event->name ? event->name : counter->name;
    return arena_printf(source->arena, "%" PRIu32 "/%" PRIu64, event->type, event->config);
}

static const char *point_name(struct source *source, const struct perf_event *event)
{
    return arena_printf(source->arena, "%s:%s", event->tracepoint ? "tracepoint" : "sample",
                        replay_event_name(source, event));
}

static bool has_field(const struct perf_event *event, const char *declaration)
{
    return event->format && strstr(event->format, declaration);
}

static enum stack_origin origin_of(const struct perf_event *event)
{
    const struct counter *counter = counter_of(event->type, event->config);
    if (has_field(event, " __probe_ret_ip;"))
        return STACK_FROM_RETURN;
    if (has_field(event, " __probe_ip;"))
        return STACK_FROM_ENTRY;
    bool is_fake = counter ? counter->has_fake_regs : event->type == PERF_TYPE_TRACEPOINT;
    return is_fake ? STACK_FROM_FAKE_REGS : STACK_FROM_REAL_REGS;
}

/* `perf probe` names an event after its function. NULL for any other event. */
static const char *function_of(struct source *source, const struct perf_event *event)
{
    enum stack_origin origin = origin_of(event);
    if (origin != STACK_FROM_ENTRY && origin != STACK_FROM_RETURN)
        return NULL;
    size_t suffix = ends_with(event->tracepoint, "__return") ? strlen("__return") : 0;
    return arena_strndup(source->arena, event->tracepoint, strlen(event->tracepoint) - suffix);
}

/* Whether what follows a probe type's name stands for the event. */
typedef bool event_test(struct source *source, const char *pattern, const struct perf_event *event);

static bool matches_sample(struct source *source, const char *pattern,
                           const struct perf_event *event)
{
    return !*pattern || !fnmatch(pattern, replay_event_name(source, event), 0);
}

/* perf adds this event only to hear of mappings. */
static bool is_dummy(const struct perf_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && (uint32_t)event->config == PERF_COUNT_SW_DUMMY;
}

static bool is_clock(const struct perf_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE &&
           (event->config == PERF_COUNT_SW_CPU_CLOCK || event->config == PERF_COUNT_SW_TASK_CLOCK);
}

static bool measures_time(const struct perf_event *event)
{
    const struct counter *counter = counter_of(event->type, event->config);
    if (counter)
        return is_clock(event) || same_string(counter->name, "cpu-cycles");
    return event->name && (strstr(event->name, "-clock") || strstr(event->name, "cycles"));
}

/* The first event that is sampled and is no tracepoint, if none measures time. Otherwise NULL. */
static const struct perf_event *profile_substitute(const struct source *source)
{
    const struct perf_event *first = NULL;
    vec_each (each, &replay_of(source)->file.events) {
        const struct perf_event *event = *each;
        if (measures_time(event))
            return NULL;
        if (!first && !is_dummy(event) && event->type != PERF_TYPE_TRACEPOINT)
            first = event;
    }
    return first;
}

/* A group's member would count its leader's time again. */
static bool matches_profile(struct source *source, const char *pattern,
                            const struct perf_event *event)
{
    (void)pattern;
    struct replay *replay = replay_of(source);
    const struct perf_event *substitute = profile_substitute(source);
    if (!substitute || event != substitute)
        return measures_time(event) && !(event->leader && measures_time(event->leader));
    if (!replay->has_noted_no_clock_event)
        notices_say(source->notices, "%s has no clock or cycles, so `profile` stands for its %s",
                    replay->file.path, replay_event_name(source, event));
    replay->has_noted_no_clock_event = true;
    return true;
}

static bool matches_counter(struct source *source, const char *pattern,
                            const struct perf_event *event)
{
    const struct counter *counter = counter_of(event->type, event->config);
    const char *name = arena_strndup(source->arena, pattern, strcspn(pattern, ":"));
    return counter && (!fnmatch(name, counter->name, 0) || same_string(name, counter->alias));
}

static bool matches_software(struct source *source, const char *pattern,
                             const struct perf_event *event)
{
    return event->type == PERF_TYPE_SOFTWARE && matches_counter(source, pattern, event);
}

static bool matches_hardware(struct source *source, const char *pattern,
                             const struct perf_event *event)
{
    return event->type != PERF_TYPE_SOFTWARE && matches_counter(source, pattern, event);
}

static bool matches_function(struct source *source, const char *pattern,
                             const struct perf_event *event)
{
    return same_string(event->group, "probe") && !fnmatch(pattern, function_of(source, event), 0);
}

static bool matches_kprobe(struct source *source, const char *pattern,
                           const struct perf_event *event)
{
    return origin_of(event) == STACK_FROM_ENTRY && matches_function(source, pattern, event);
}

static bool matches_kretprobe(struct source *source, const char *pattern,
                              const struct perf_event *event)
{
    return origin_of(event) == STACK_FROM_RETURN && matches_function(source, pattern, event);
}

static bool matches_tracepoint(struct source *source, const char *pattern,
                               const struct perf_event *event)
{
    char *with_colon = arena_strdup(source->arena, pattern), *slash = strchr(with_colon, '/');
    if (slash)
        *slash = ':';
    return event->type == PERF_TYPE_TRACEPOINT &&
           !fnmatch(with_colon, replay_event_name(source, event), 0);
}

/* A type without a test matches no event. */
static event_test *const tests_by_type[PROBE_TYPE_COUNT] = {
    [PROBE_SAMPLE] = matches_sample,         [PROBE_PROFILE] = matches_profile,
    [PROBE_SOFTWARE] = matches_software,     [PROBE_HARDWARE] = matches_hardware,
    [PROBE_KPROBE] = matches_kprobe,         [PROBE_KRETPROBE] = matches_kretprobe,
    [PROBE_TRACEPOINT] = matches_tracepoint,
};

/* The period of all its samples, or 0 if they may differ. The kernel turns a clock's frequency into
 * a fixed period. A tracepoint may count more than one at a time. */
static uint64_t fixed_period(const struct perf_event *event)
{
    enum { SECOND = 1000000000 };
    if (event->sample_type & PERF_SAMPLE_READ || !event->period ||
        periods_are_uneven(&event->first_periods))
        return 0;
    if (event->is_frequency)
        return is_clock(event) ? SECOND / event->period : 0;
    return event->type == PERF_TYPE_TRACEPOINT && event->sample_type & PERF_SAMPLE_PERIOD
               ? 0
               : event->period;
}

static bool lacks_periods(const struct perf_event *event)
{
    return event->is_frequency && !(event->sample_type & (PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ));
}

static void compare_periods(struct attach_point *points, size_t count)
{
    uint64_t first = fixed_period(points[0].detail);
    bool vary = false, are_known = true;
    for (size_t i = 0; i < count; i++) {
        vary |= !first || fixed_period(points[i].detail) != first;
        are_known &= !lacks_periods(points[i].detail);
    }
    for (size_t i = 0; i < count; i++)
        points[i].periods_vary = vary && are_known;
}

static void no_match(struct source *source, const char *pattern, const struct attach_point *model,
                     struct kl_error *error)
{
    const struct perf_file *file = &replay_of(source)->file;
    struct text all = { .arena = source->arena };
    vec_each (event, &file->events)
        if (!is_dummy(*event))
            text_printf(&all, "%s, ", point_name(source, *event));
    error_usage(error, model->probe->where, "%s has no event for `%s%s%s`", file->path,
                model->type->name, *pattern ? ":" : "", pattern);
    error_hint(error, "it has %.400sand `sample` stands for all", text_string(&all));
}

static enum expansion expand(struct source *source, const char *pattern, struct attach_point model,
                             attach_point_list *points, struct kl_error *error)
{
    event_test *matches = tests_by_type[model.type->id];
    size_t first = points->count;
    vec_each (each, &replay_of(source)->file.events) {
        struct perf_event *event = *each;
        if (!matches || is_dummy(event) || !matches(source, pattern, event))
            continue;
        model.detail = event;
        model.name = point_name(source, event);
        model.function = function_of(source, event);
        model.address = event->index;
        model.context = event->type == PERF_TYPE_TRACEPOINT ? CONTEXT_RECORD : CONTEXT_SAMPLE;
        model.origin = origin_of(event->leader ? event->leader : event);
        vec_push(source->arena, points, model);
    }
    if (points->count == first) {
        no_match(source, pattern, &model, error);
        return SPEC_INVALID;
    }
    compare_periods(points->items + first, points->count - first);
    return EXPANDED;
}

static int read_record(struct source *source, struct attach_point *point, struct kl_error *error)
{
    const struct perf_event *event = point->detail;
    if (event->leader)
        return point_lacks(point, "named arguments",
                           "with `:S`, perf records only the leader's; record without that", error);
    if (!event->format || !(event->sample_type & PERF_SAMPLE_RAW))
        return point_lacks(point, "named arguments",
                           event->type == PERF_TYPE_TRACEPOINT
                               ? "the file lacks its format or its data; record it again"
                               : "tracepoints have them; choose one with --on",
                           error);
    struct record *record = arena_new(source->arena, struct record);
    if (record_parse(source->arena, event->format, same_string(event->group, "syscalls"), record,
                     error))
        return -1;
    vec_each (field, &record->fields)
        if (field->offset + field_size(field) > INT16_MAX)
            field->kind = FIELD_OPAQUE;
    point->record = record;
    return 0;
}

static int lacks_in_file(const struct source *source, const char *what, const char *option,
                         struct kl_error *error)
{
    error_usage(error, NOWHERE, "%s was recorded without %s", replay_of(source)->file.path, what);
    return error_hint(error, "record with `perf record %s`", option);
}

static int provide(struct source *source, struct attach_point *point, enum point_need need,
                   struct kl_error *error)
{
    const struct perf_event *event = sample_event(point);
    uint64_t has = event ? event->sample_type : UINT64_MAX;
    if (need == NEED_LIVE_KERNEL) {
        error_usage(error, NOWHERE,
                    "this needs the running kernel: a perf.data file holds no "
                    "memory, and no task's user or cgroup");
        return error_hint(error, "it has pid, tid, comm, cpu, nsecs, stacks, regs and `args`");
    }
    if (need == NEED_RECORD && !point->record)
        return read_record(source, point, error);
    if ((need == NEED_TASK_IDS || need == NEED_USER_STACK) && !(has & PERF_SAMPLE_TID))
        return lacks_in_file(source, "its tasks", "-a", error);
    if (need == NEED_TIME && !(has & PERF_SAMPLE_TIME))
        return lacks_in_file(source, "times", "-T", error);
    if (need == NEED_CPU && !(has & PERF_SAMPLE_CPU))
        return lacks_in_file(source, "CPUs", "--sample-cpu", error);
    return 0;
}

static int locate_register(struct source *source, struct attach_point *point, const char *name,
                           struct place *place, struct kl_error *error)
{
    const struct perf_event *event = point->detail;
    const struct kl_register *reg = NULL;
    /* Every sample has a pc, even on an architecture without a table. */
    if (!same_string(name, "pc") && !(reg = source_register(source, name, error)))
        return -1;
    bool is_pc = !reg || same_string(reg->name, source->arch->pc);
    if (!is_pc && !(event->sample_type & PERF_SAMPLE_REGS_INTR))
        return lacks_in_file(source, "registers", "--intr-regs", error);
    if (!is_pc)
        point->reads_registers = true;
    *place = (struct place){
        .kind = PLACE_CONTEXT,
        .offset = sample_register_offset(is_pc ? 0 : 1 + (size_t)(reg - source->arch->registers)),
        .word_size = 8,
        .may_be_absent = !is_pc,
        .index_offset = NO_INDEX,
        .fit = fit_of(8, false),
    };
    return 0;
}

static int locate_period(struct source *source, struct attach_point *point, struct place *place,
                         struct kl_error *error)
{
    if (lacks_periods(point->detail))
        return lacks_in_file(source, "periods", "--period", error);
    point->reads_period = true;
    *place = (struct place){ .kind = PLACE_CONTEXT,
                             .offset = SAMPLE_PERIOD_OFFSET,
                             .word_size = 8,
                             .index_offset = NO_INDEX,
                             .fit = fit_of(8, true) };
    return 0;
}

static void describe(struct source *source, struct attach_point *point, struct text *lines)
{
    struct kl_error ignored;
    if (!read_record(source, point, &ignored))
        describe_fields(point->record, lines);
}

static int list(struct source *source, const char *pattern, attach_point_list *points,
                struct kl_error *error)
{
    const struct probe_type *type = probe_type_of_spec(pattern);
    const char *colon = strchr(pattern, ':');
    if (type && type->takes_group && colon && same_string(colon, ":*"))
        pattern = arena_printf(source->arena, "%s:*:*", type->name);
    else if (!type)
        pattern = arena_printf(source->arena, "sample:%s", pattern);
    return source_query(source, pattern, NOWHERE, points, error);
}

static int locate_argument(struct source *source, struct attach_point *point, int argument,
                           struct place *place, struct kl_error *error)
{
    (void)source, (void)place;
    return point_lacks_argument(
        point, argument, "a file has only what `perf probe` was told to fetch, in `args`", error);
}

const struct source_points replay_points = {
    .expand = expand,
    .list = list,
    .describe = describe,
    .provide = provide,
    .locate_argument = locate_argument,
    .locate_period = locate_period,
    .locate_register = locate_register,
};
