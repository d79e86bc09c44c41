/* Turns a probe's specs into attach points. */
#include "runtime/base/suggest.h"
#include "runtime/model/probe_spec.h"
#include "runtime/source/source.h"

#include <fnmatch.h>

static void unknown_type(struct source *source, const char *name, struct location where,
                         struct kl_error *error)
{
    struct suggestion nearest = { .wanted = name };
    struct text all = { .arena = source->arena };
    for (size_t id = 0; id < PROBE_TYPE_COUNT; id++) {
        suggestion_offer(&nearest, probe_types[id].name);
        text_printf(&all, "%s%s", all.length ? ", " : "", probe_types[id].name);
    }
    error_usage(error, where, "there is no probe type `%s`", name);
    if (nearest.best)
        error_hint(error, "did you mean `%s`?", nearest.best);
    else
        error_hint(error, "the types are %s", all.bytes);
}

bool point_matches(const struct attach_point *point, const char *pattern)
{
    for (const char *name = point->name; !same_string(pattern, name) && fnmatch(pattern, name, 0);
         name++) {
        name = strchr(name, ':');
        if (!name)
            return false;
    }
    return true;
}

/* The name of a C++ function's attach point also has its parameters. */
static bool is_function_named(const struct attach_point *point, const char *pattern)
{
    return point->type->is_in_user_space && point->type->id != PROBE_USDT &&
           (same_string(pattern, point->function) || !fnmatch(pattern, point->function, 0));
}

static bool is_excluded(const struct source *source, const struct attach_point *point)
{
    const struct table *only = point->probe->only;
    if (only && !(point->function && table_get(only, point->function, strlen(point->function))))
        return true;
    for (char *const *each = source->options->excludes; each && *each; each++) {
        const char *pattern = *each, *colon = strchr(pattern, ':');
        const struct probe_type *type = colon ? probe_type_of_spec(pattern) : NULL;
        if (is_function_named(point, pattern) || point_matches(point, pattern) ||
            (type && point_matches(point, arena_printf(source->arena, "%s%s", type->name, colon))))
            return true;
    }
    return false;
}

/* Takes what --exclude names out of a wildcard's matches, which start at `first`. */
static enum expansion exclude(struct source *source, const char *pattern, attach_point_list *points,
                              size_t first, struct kl_error *error)
{
    if (first == points->count || !has_wildcard(pattern))
        return EXPANDED;
    struct attach_point model = points->items[first];
    size_t kept = first;
    for (size_t i = first; i < points->count; i++)
        if (!is_excluded(source, &points->items[i]))
            points->items[kept++] = points->items[i];
    points->count = kept;
    if (kept > first)
        return EXPANDED;
    error_usage(error, model.probe->where, "%s leaves out every match of %s:%s",
                model.probe->only ? "`only`" : "--exclude", model.type->name, pattern);
    error_hint(error, "exclude less, or widen the probe's pattern");
    return SPEC_MISSING;
}

static enum expansion expand_spec(struct source *source, const struct probe *probe, char *spec,
                                  attach_point_list *points, struct kl_error *error)
{
    spec += strspn(spec, " \t\n");
    for (char *end = spec + strlen(spec); end > spec && strchr(" \t\n", end[-1]);)
        *--end = '\0';
    const char *name = strsep(&spec, ":");
    const char *pattern = spec ? spec : "";
    struct attach_point model = { .probe = probe, .type = probe_type_named(name) };
    if (!model.type) {
        unknown_type(source, name, probe->where, error);
        return SPEC_INVALID;
    }
    if (model.type->trigger != ON_EVENT)
        return timers_expand(source->arena, pattern, model, points, error) ? SPEC_INVALID
                                                                           : EXPANDED;
    size_t first = points->count;
    enum expansion status = source->points->expand(source, pattern, model, points, error);
    return status ? status : exclude(source, pattern, points, first, error);
}

/* To bpftrace, a probe that the kernel refuses is missing too. */
static void make_optional(struct source *source, const char *spec, attach_point_list *points,
                          size_t first)
{
    for (struct attach_point *point = points->items + first; point < points->items + points->count;
         point++)
        if (!point->wildcard && point->type->id == PROBE_KPROBE)
            point->wildcard =
                arena_copy(source->arena,
                           &(struct wildcard){ .spec = spec, .matches = 1, .is_optional = true },
                           sizeof(struct wildcard));
}

/* A list often names one function as several kernels spell it, so any one of them will do. */
static int expand_list(struct source *source, const struct probe *probe, attach_point_list *points,
                       const char **left_out, struct kl_error *error)
{
    struct text missing = { .arena = source->arena };
    struct kl_error first, latest;
    bool is_as_bpftrace = source->options->dialect == KL_DIALECT_BPFTRACE;
    bool may_lack_all = is_as_bpftrace && probe->missing != MISSING_ERROR;
    vec_each (list, &probe->specs) {
        for (char *rest = arena_strdup(source->arena, *list), *spec;
             (spec = spec_list_next(&rest));) {
            const char *whole = arena_strdup(source->arena, spec + strspn(spec, " \t\n"));
            latest = (struct kl_error){ 0 };
            size_t known = points->count;
            enum expansion status = expand_spec(source, probe, spec, points, &latest);
            bool is_needed = probe->missing == MISSING_ERROR &&
                             !(is_as_bpftrace && has_wildcard(whole) && probe->specs.count > 1);
            if (may_lack_all && !status)
                make_optional(source, whole, points, known);
            if (status == SPEC_INVALID || (status && is_needed)) {
                *error = latest;
                return -1;
            }
            if (status && !missing.length)
                first = latest;
            if (status)
                text_printf(&missing, "%s%s", missing.length ? ", " : "", whole);
        }
    }
    if (missing.length && probe->missing == MISSING_WARN && left_out)
        *left_out = arena_printf(source->arena, "left out %s: %s%s%s", missing.bytes, first.message,
                                 *first.hint ? "; " : "", first.hint);
    if (!missing.length || points->count)
        return 0;
    *error = first;
    return may_lack_all || strchr(missing.bytes, ',') ? PROBE_ALL_MISSING : -1;
}

static attach_point_list without_repeats(struct source *source, const attach_point_list *found)
{
    struct table seen = { .arena = source->arena };
    struct text identity = { .arena = source->arena };
    attach_point_list distinct = { 0 };
    vec_each (point, found) {
        identity.length = 0;
        text_append(&identity, (const char *)&point->address, sizeof point->address);
        text_printf(&identity, "%p %d %u %s", point->file, point->duty, (unsigned)point->call_id,
                    point->name);
        void **slot = table_slot(&seen, identity.bytes, identity.length);
        if (*slot)
            continue;
        *slot = point;
        vec_push(source->arena, &distinct, *point);
        if (point->wildcard && !point->is_companion)
            point->wildcard->matches++;
    }
    return distinct;
}

/* Each attach point takes the kernel tens of milliseconds to attach and as long to detach. */
static int check_count(const struct attach_point *first, size_t count, struct kl_error *error)
{
    enum { MOST_SEPARATE_POINTS = 8192 };
    if (count <= MOST_SEPARATE_POINTS || first->probe->is_query)
        return 0;
    error_usage(error, first->probe->where,
                "%s has %zu matches, which this kernel must attach one by one; the limit is %d",
                first->wildcard ? first->wildcard->spec : first->name, count, MOST_SEPARATE_POINTS);
    return error_hint(error, "narrow the pattern; only kprobes with CONFIG_FPROBE, and uprobes "
                             "from Linux 6.6 on, attach all at once");
}

/* Those of one wildcard, or the places in a program that share one name. */
static size_t count_related(const struct attach_point *first, size_t most)
{
    size_t count = 1;
    if (!first->wildcard && !first->type->is_in_user_space)
        return count;
    while (count < most && first[count].wildcard == first->wildcard &&
           (first->wildcard || same_string(first[count].name, first->name)))
        count++;
    return count;
}

int source_expand(struct source *source, const struct probe *probe, attach_point_list *points,
                  const char **left_out, struct kl_error *error)
{
    attach_point_list found = { 0 };
    int status = expand_list(source, probe, &found, left_out, error);
    if (status)
        return status;

    found = without_repeats(source, &found);
    for (size_t at = 0, count; at < found.count; at += count) {
        struct attach_point *first = &found.items[at], group = *first;
        group.members = first;
        group.member_count = count_related(first, found.count - at);
        bool is_merged = group.member_count > 1 && !probe->is_query && source->points->merge &&
                         source->points->merge(source, &group);
        count = group.member_count;
        if (is_merged) {
            vec_push(source->arena, points, group);
            continue;
        }
        if (check_count(first, count, error))
            return -1;
        for (size_t i = 0; i < count; i++)
            vec_push(source->arena, points, first[i]);
    }
    return 0;
}

int source_query(struct source *source, const char *spec, struct location where,
                 attach_point_list *points, struct kl_error *error)
{
    struct probe *probe = arena_new(source->arena, struct probe);
    *probe = (struct probe){ .where = where, .is_query = true };
    vec_push(source->arena, &probe->specs, spec);
    return source_expand(source, probe, points, NULL, error) ? -1 : 0;
}
