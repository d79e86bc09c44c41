/* Reads recordings one after another, and prints their maps. */
#include "runtime/results/recording/reading.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

/* A plain file is opened again, so that thousands need not be open at once. */
static int read_once(struct reading *reading, bool scans, struct kl_error *error)
{
    struct stat status;
    int result = recording_read(reading, scans, error);
    if (reading->fd >= 0 &&
        (result || !scans || (!stat(reading->path, &status) && S_ISREG(status.st_mode)))) {
        close(reading->fd);
        reading->fd = -1;
    }
    return result;
}

static void add_summary(struct reading *reading, struct counters *counters,
                        struct kl_outcome *outcome)
{
    const struct kl_summary *own = &reading->counters.summary;
    struct kl_summary *all = &counters->summary;
    const struct {
        uint64_t count, *total;
        const char *what;
    } counts[] = {
        { own->lost.map_full, &all->lost.map_full, "updates that found a map full" },
        { own->lost.stream, &all->lost.stream, "messages that came too fast" },
        { own->lost.busy, &all->lost.busy, "updates that interrupted another" },
        { own->lost.error, &all->lost.error, "events on which a handler stopped early" },
        { own->lost.missed, &all->lost.missed, "events that were skipped" },
        { own->stacks.failed, &all->stacks.failed, "stacks that could not be captured" },
        { own->stacks.cached, &all->stacks.cached, NULL },
        { own->stacks.kernel, &all->stacks.kernel, NULL },
        { own->stacks.mismatch, &all->stacks.mismatch, NULL },
        { reading->counters.user_stacks.complete, &counters->user_stacks.complete, NULL },
        { reading->counters.user_stacks.truncated, &counters->user_stacks.truncated, NULL },
        { reading->counters.user_stacks.mismatch, &counters->user_stacks.mismatch, NULL },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(counts); i++) {
        *counts[i].total += counts[i].count;
        if (counts[i].count && counts[i].what)
            notices_say(reading->view->source->notices, "%s lacks %s: %" PRIu64, reading->path,
                        counts[i].what, counts[i].count);
    }
    all->lost.missed_known &= own->lost.missed_known;
    outcome->is_incomplete |= reading->is_incomplete;
    if (reading->is_incomplete)
        notices_say(reading->view->source->notices,
                    "%s was made from only a part of its perf.data file", reading->path);
}

/* What the two do not share is not known of both. */
static void add_run(struct run_facts *all, const struct run_facts *own)
{
    all->command = all->command == own->command ? all->command : NULL;
    all->host = all->host == own->host ? all->host : NULL;
    all->period_ns = all->period_ns == own->period_ns ? all->period_ns : 0;
    all->date_ns = all->date_ns < own->date_ns ? all->date_ns : own->date_ns;
    all->duration_ns =
        all->duration_ns && own->duration_ns ? all->duration_ns + own->duration_ns : 0;
}

static int use_boot(struct symbolizer *symbolizer, const struct reading *reading,
                    struct kl_error *error)
{
    symbolizer_set_target(
        symbolizer, (struct symbolizer_target){
                        .arch = reading->arch,
                        .word_size = reading->arch ? reading->arch->word_size : sizeof(uint64_t),
                        .spans_boots = true });
    if (symbolizer_use_boot(symbolizer, reading->boot, error))
        return error_place(error, (struct location){ .file = reading->path });
    if (symbolizer_has_given_kernel(symbolizer))
        symbolizer_search(symbolizer);
    return 0;
}

static int read_all(struct lua_view *view, struct reading *readings, size_t count,
                    struct counters *counters, struct kl_outcome *outcome, struct kl_error *error)
{
    for (size_t i = 0; i < count; i++)
        if (read_once(&readings[i], true, error))
            return -1;
    counters->summary.lost.missed_known = true;
    for (struct reading *reading = readings; reading < readings + count; reading++) {
        if (use_boot(view->source->symbolizer, reading, error))
            return -1;
        if (read_once(reading, false, error))
            return -1;
        add_summary(reading, counters, outcome);
    }
    counters->summary.lost.missed_known |= counters->summary.lost.missed > 0;
    return 0;
}

const char *report_title(struct arena *arena, char *const *paths, const char *base)
{
    size_t others = 0;
    while (paths[others + 1])
        others++;
    if (base)
        return arena_printf(arena, "%s → %s", base, *paths);
    return others ? arena_printf(arena, "%s and %zu more", *paths, others) : *paths;
}

int report_print(struct lua_view *view, char *const *paths, const char *base,
                 struct counters *counters, struct run_facts *run, struct kl_outcome *outcome,
                 struct kl_error *error)
{
    lua_State *L = view->script->L;
    VEC(struct reading) readings = { 0 };
    struct table builds = { .arena = view->arena };
    struct reading model = { .view = view, .fd = -1, .builds = base || paths[1] ? &builds : NULL };
    for (; (model.path = *paths); paths++)
        vec_push(view->arena, &readings, model);
    model.is_base = true;
    if ((model.path = base))
        vec_push(view->arena, &readings, model);

    if (script_require(view->script, EMBEDDED_PREFIX "report", error) ||
        read_all(view, readings.items, readings.count, counters, outcome, error))
        return -1;
    vec_each (reading, &readings)
        if (reading == readings.items)
            *run = reading->run;
        else if (!reading->is_base)
            add_run(run, &reading->run);
    lua_getfield(L, -1, "print");
    lua_pushboolean(L, base != NULL);
    lua_pushboolean(L, view->printer->options->normalizes);
    if (view_call(view, 2, error))
        return starts_with(error->file, EMBEDDED_PREFIX) ? error_place(error, NOWHERE) : -1;
    return 0;
}
