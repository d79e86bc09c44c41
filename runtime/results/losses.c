/* Accounts for everything that a handler attempted and that is not in the output. */
#include "runtime/results/results.h"

#include <inttypes.h>

static const char *place(struct results *results, struct location where)
{
    return location_text(results->view.arena,
                         results->printer.locate(results->printer.context, where));
}

/* The first BPF map of a map's is its main one. NULL if only user space has its rows. */
static const struct bpf_map_spec *main_bpf_map(const struct results *results, const struct map *map)
{
    vec_each (spec, &results->view.source->backend->image->bpf_maps)
        if (spec->map == map && spec->grows_on_use && !spec->holds_chunks)
            return spec;
    return NULL;
}

static const char *describe_limit(const struct results *results, const struct map *map)
{
    struct arena *arena = results->view.arena;
    const struct bpf_map_spec *spec = main_bpf_map(results, map);
    uint64_t max_keys = map->max_keys ? map->max_keys : results->printer.options->max_keys;
    uint64_t capacity = max_keys ? max_keys : DEFAULT_ROWS;
    const char *rows = count_with_noun(arena, spec ? spec->entries : capacity, "row");
    if (spec && spec->has_cpu_in_key)
        return arena_printf(
            arena, "%s, where each CPU that updates a key has its own; raise --max-memory", rows);
    return arena_printf(arena, "%s; raise %s", rows, map->max_keys ? "its max_keys" : "--max-keys");
}

static const char *describe_map(struct results *results, const struct map *map,
                                struct location where)
{
    struct arena *arena = results->view.arena;
    return map->name ? map_label(arena, map)
                     : arena_printf(arena, "the map at %s", place(results, where));
}

static void report(struct results *results, const struct loss *loss, uint64_t count)
{
    const char *where = place(results, loss->where),
               *updates = count_with_noun(results->view.arena, count, "update");
    const char *map = loss->map ? describe_map(results, loss->map, loss->where) : NULL;
    if (loss->kind == LOSS_ERROR) {
        notices_say(
            results->view.source->notices,
            "%s: the handler stopped early for %s: %s; test for that case before this point", where,
            count_with_noun(results->view.arena, count, "event"), loss->cause);
    } else if (loss->kind == LOSS_GUESS) {
        notices_say(results->view.source->notices,
                    "%s: `%s` has no type, and was guessed to be a negative `int` for %s; "
                    "cast it to int32 if it is one, or else to uint64",
                    where, loss->cause, count_with_noun(results->view.arena, count, "event"));
    } else if (loss->kind == LOSS_UNREAD) {
        notices_say(results->view.source->notices,
                    "%s: %s gave zeros, because the address was wrong or its page was not in "
                    "memory; a call's arguments are in memory once it returns",
                    where, count_with_noun(results->view.arena, count, "read"));
    } else if (loss->kind == LOSS_STREAM) {
        notices_say(results->view.source->notices,
                    "%s: lost %s, because they came faster than they could be taken; send fewer, "
                    "gather them in a map, or raise --ring-size",
                    where, count_with_noun(results->view.arena, count, "message"));
    } else if (!map) {
        notices_say(results->view.source->notices,
                    "%s: lost %s, because too many handlers were nested on one CPU; trace fewer "
                    "probes at once",
                    where, count_with_noun(results->view.arena, count, "event"));
    } else if (loss->kind == LOSS_BUSY) {
        notices_say(results->view.source->notices,
                    "%s lost %s, because one handler interrupted another on the same row; give "
                    "each probe its own map",
                    map, updates);
    } else if (loss->kind == LOSS_NO_CHUNK) {
        notices_say(results->view.source->notices,
                    "%s lost %s, because its arrays have no more room; raise --max-memory", map,
                    updates);
    } else if (loss->kind == LOSS_NO_MEMORY) {
        notices_say(
            results->view.source->notices,
            "%s lost %s, because the kernel could not add a row just then; use fewer distinct keys",
            map, updates);
    } else {
        notices_say(results->view.source->notices, "%s lost %s, because it is full at %s", map,
                    updates, describe_limit(results, loss->map));
    }
}

static void report_stacks(struct results *results, const struct kl_summary *summary)
{
    if (summary->stacks.failed)
        notices_say(results->view.source->notices,
                    "%s could not be captured; each row that reads <no stack: ...> says why",
                    count_with_noun(results->view.arena, summary->stacks.failed, "stack"));
    if (summary->stacks.mismatch)
        notices_say(results->view.source->notices,
                    "the cached unwinder differed from the kernel's on %s%s; the stacks shown "
                    "are the kernel's, and --unwinder kernel avoids this",
                    count_with_noun(results->view.arena, summary->stacks.mismatch, "stack"),
                    results->printer.options->unwinder == KL_UNWINDER_AUTO ? " and was turned off"
                                                                           : "");
    else if (results->printer.options->unwinder == KL_UNWINDER_CHECK && summary->stacks.cached)
        notices_say(results->view.source->notices,
                    "the unwinders agree: the cache had %" PRIu64 " of %s", summary->stacks.cached,
                    count_with_noun(results->view.arena,
                                    summary->stacks.cached + summary->stacks.kernel, "stack"));
}

static void report_user_stacks(struct results *results, const struct counters *counters)
{
    enum { TOLERATED_ONE_IN = 20 };
    struct source *source = results->view.source;
    struct arena *arena = results->view.arena;
    uint64_t cut = counters->user_stacks.truncated, all = cut + counters->user_stacks.complete;
    if (cut > all / TOLERATED_ONE_IN)
        notices_say(source->notices, "%" PRIu64 " of %s did not reach the outermost frame%s", cut,
                    count_with_noun(arena, all, "user stack"),
                    symbolizer_explain_cuts(source->symbolizer, arena));
    jits_report(&symbolizer_processes(source->symbolizer)->jits);
    if (counters->user_stacks.mismatch)
        notices_say(source->notices,
                    "the walks in BPF and in user space differed on %s; please report that",
                    count_with_noun(arena, counters->user_stacks.mismatch, "user stack"));
}

/* Adds all but the source's misses to the summary. Gives the count of each of the image's losses.
 */
static const uint64_t *count_own(struct results *results, struct arena *arena,
                                 struct kl_summary *summary)
{
    const uint32_t key = 0;
    const struct backend *backend = results->view.source->backend;
    const uint64_t *counts =
        backend_map_read(backend, arena, backend_map_named(backend, LOSSES_MAP), &key);
    uint64_t *const totals[] = {
        [LOSS_MAP_FULL] = &summary->lost.map_full, [LOSS_NO_MEMORY] = &summary->lost.map_full,
        [LOSS_NO_CHUNK] = &summary->lost.map_full, [LOSS_BUSY] = &summary->lost.busy,
        [LOSS_STREAM] = &summary->lost.stream,     [LOSS_ERROR] = &summary->lost.error,
        [LOSS_UNREAD] = &summary->lost.error
    };
    for (size_t i = 0; counts && i < backend->image->losses.count; i++) {
        uint64_t *total = totals[backend->image->losses.items[i].kind];
        if (total)
            *total += counts[i];
    }
    vec_each (map, &results->view.script->program.maps)
        summary->lost.map_full += (*map)->lost_in_user_space;
    summary->lost.error += results->messages.undelivered;
    return counts;
}

struct counters losses_so_far(struct results *results, struct arena *arena)
{
    struct counters counters = { 0 };
    struct source *source = results->view.source;
    count_own(results, arena, &counters.summary);
    if (source->run->count_missed)
        source->run->count_missed(source, &counters);
    return counters;
}

void losses_say_if_full(struct results *results)
{
    const struct image *image = results->view.source->backend->image;
    struct arena arena = view_arena(&results->view);
    const uint64_t *counts = count_own(results, &arena, &(struct kl_summary){ 0 });
    for (size_t i = 0; counts && i < image->losses.count; i++) {
        struct map *map = (struct map *)image->losses.items[i].map;
        if (!counts[i] || image->losses.items[i].kind != LOSS_MAP_FULL || !map ||
            map->was_said_full)
            continue;
        map->was_said_full = true;
        notices_say(results->view.source->notices,
                    "%s drops new keys from now on, because it has filled up at %s",
                    describe_map(results, map, map->where), describe_limit(results, map));
    }
    arena_free(&arena);
}

void losses_report(struct results *results)
{
    struct kl_summary *summary = &results->counters.summary;
    struct source *source = results->view.source;
    const uint64_t *counts = count_own(results, results->view.arena, summary);
    for (size_t i = 0; counts && i < results->view.source->backend->image->losses.count; i++)
        if (counts[i])
            report(results, &results->view.source->backend->image->losses.items[i], counts[i]);
    vec_each (map, &results->view.script->program.maps)
        if ((*map)->lost_in_user_space)
            report(results, &(struct loss){ LOSS_MAP_FULL, *map, (*map)->where, "" },
                   (*map)->lost_in_user_space);
    if (results->messages.undelivered)
        notices_say(results->view.source->notices,
                    "the script failed on %s; its first error follows",
                    count_with_noun(results->view.arena, results->messages.undelivered, "message"));

    source->run->report_losses(source, &results->counters);
    report_stacks(results, summary);
    report_user_stacks(results, &results->counters);
}
