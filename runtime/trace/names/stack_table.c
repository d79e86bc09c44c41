/* Reads the stacks that lua/kprobe/support/stack_store.lua stored, which also describes their
 * layout. */
#include "runtime/trace/trace.h"

#include <errno.h>

enum { FAILED, CACHED, KERNEL, MISMATCH, ADDED, COUNTERS };
enum { DEPTH_MASK = 0x7f, HEADER_WORDS = 3 };

static const char *const store_names[] = { "stacks", "stacks.reserve" };

static const uint64_t *keep_words(struct kl_tracer *tracer, const void *id, const uint64_t *words)
{
    void **slot = table_slot(&tracer->stacks.raw, id, sizeof(uint64_t));
    if (!*slot)
        *slot = arena_copy(&tracer->arena, words,
                           (HEADER_WORDS + (words[0] & DEPTH_MASK)) * sizeof *words);
    return *slot;
}

static const uint64_t *find_words(struct kl_tracer *tracer, uint64_t id)
{
    const struct loaded *loaded = &tracer->loaded;
    struct arena arena = { .escape = &tracer->out_of_memory };
    const uint64_t *words = table_get(&tracer->stacks.raw, &id, sizeof id);
    for (size_t i = 0; !words && i < ARRAY_LENGTH(store_names); i++)
        if ((words = store_read(loaded, &arena, store_named(loaded, store_names[i]), &id)))
            words = keep_words(tracer, &id, words);
    arena_free(&arena);
    return words;
}

static struct raw_stack read_raw_stack(struct kl_tracer *tracer, uint64_t id)
{
    if ((int64_t)id >= 0)
        return (struct raw_stack){ .error = id ? (int)id : EINVAL };
    const uint64_t *words = find_words(tracer, id);
    if (!words)
        return (struct raw_stack){ .error = ENOMEM };
    return (struct raw_stack){ .depth = words[0] & DEPTH_MASK,
                               .origin = words[0] >> 8 & 0xff,
                               .truncated = words[0] >> 16 & 1,
                               .pid = (uint32_t)(words[0] >> 32),
                               .link = words[1],
                               .time = words[2],
                               .addrs = words + HEADER_WORDS };
}

const struct known_stack *stack_table_get(struct kl_tracer *tracer, uint64_t id)
{
    void **slot = table_slot(&tracer->stacks.by_id, &id, sizeof id);
    if (!*slot) {
        struct raw_stack raw = read_raw_stack(tracer, id);
        *slot = stacks_resolve(tracer, &raw);
    }
    return *slot;
}

static void add_counters(struct kl_tracer *tracer, uint64_t totals[COUNTERS])
{
    const struct loaded *loaded = &tracer->loaded;
    struct arena arena = { .escape = &tracer->out_of_memory };
    const uint32_t key = 0;
    const uint64_t *counts = store_read(loaded, &arena, store_named(loaded, "stack_counts"), &key);
    for (int i = 0; counts && i < loaded->cpus * COUNTERS; i++)
        totals[i % COUNTERS] += counts[i];
    arena_free(&arena);
}

void stack_table_count(struct kl_tracer *tracer, struct kl_summary *summary)
{
    uint64_t totals[COUNTERS] = { 0 };
    add_counters(tracer, totals);
    summary->stacks.failed += totals[FAILED];
    summary->stacks.cached += totals[CACHED];
    summary->stacks.kernel += totals[KERNEL];
    summary->stacks.mismatch += totals[MISMATCH];
}

struct sweep {
    struct kl_tracer *tracer;
    struct text ids;
};

static int take_stack(void *context, const uint8_t *id, const uint8_t *words,
                      struct kl_error *error)
{
    (void)error;
    struct sweep *sweep = context;
    keep_words(sweep->tracer, id, (const uint64_t *)words);
    text_append(&sweep->ids, (const char *)id, sizeof(uint64_t));
    return 0;
}

/* Rows and messages may still hold the ids, so the frames are kept here. A handler that meets one
 * of the stacks again just stores it again. */
int stack_table_sweep(struct kl_tracer *tracer, struct kl_error *error)
{
    enum { WORTH_SWEEPING = 1024 };
    const struct loaded *loaded = &tracer->loaded;
    uint64_t totals[COUNTERS] = { 0 };
    add_counters(tracer, totals);
    if (totals[ADDED] - tracer->stacks.swept < WORTH_SWEEPING)
        return 0;
    tracer->stacks.swept = totals[ADDED];

    struct arena arena = { .escape = &tracer->out_of_memory };
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_LENGTH(store_names); i++) {
        struct sweep sweep = { tracer, { .arena = &arena } };
        int store = store_named(loaded, store_names[i]);
        status = store_each(loaded, &arena, store, take_stack, &sweep, error) ||
                 store_delete(loaded, &arena, store, sweep.ids.bytes,
                              sweep.ids.length / sizeof(uint64_t), error);
    }
    arena_free(&arena);
    return -status;
}
