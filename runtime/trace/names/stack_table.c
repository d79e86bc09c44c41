/* Reads the stacks that lua/kprobe/support/stack_store.lua stored, which also describes their
 * layout. */
#include "runtime/trace/trace.h"

#include <errno.h>

enum { FAILED, CACHED, KERNEL, MISMATCH, ADDED, COUNTERS };
enum { DEPTH_MASK = 0x7f, HEADER_WORDS = 3 };

static const char *const store_names[] = { "stacks", "stacks.reserve" };

void stack_table_add(struct kl_tracer *tracer, struct table *table, uint64_t id,
                     struct stored_stack stack)
{
    struct arena *memory = &tracer->stacks.memory;
    if (stack.words)
        stack.words =
            arena_copy(memory, stack.words,
                       (HEADER_WORDS + (stack.words[0] & DEPTH_MASK)) * sizeof *stack.words);
    *table_slot(table, &id, sizeof id) = arena_copy(memory, &stack, sizeof stack);
}

/* An idle one is in use again. */
static struct stored_stack *find_here(struct kl_tracer *tracer, uint64_t id)
{
    struct stacks *stacks = &tracer->stacks;
    struct stored_stack *stack = table_get(&stacks->by_id, &id, sizeof id);
    if (!stack && (stack = table_get(&stacks->idle, &id, sizeof id)))
        *table_slot(&stacks->by_id, &id, sizeof id) = stack;
    return stack;
}

static void fetch(struct kl_tracer *tracer, uint64_t id)
{
    const struct loaded *loaded = &tracer->loaded;
    struct arena arena = { .escape = &tracer->out_of_memory };
    struct stored_stack stack = { 0 };
    bool is_errno = (int64_t)id >= 0;
    for (size_t i = 0; !is_errno && !stack.words && i < ARRAY_LENGTH(store_names); i++)
        stack.words = store_read(loaded, &arena, store_named(loaded, store_names[i]), &id);
    if (!stack.words)
        stack.known = stacks_resolve(tracer, &(struct raw_stack){ .error = !is_errno ? ENOMEM
                                                                           : id      ? (int)id
                                                                                     : EINVAL });
    stack_table_add(tracer, &tracer->stacks.by_id, id, stack);
    arena_free(&arena);
}

static struct raw_stack unpack(const uint64_t *words)
{
    return (struct raw_stack){ .depth = words[0] & DEPTH_MASK,
                               .origin = words[0] >> 8 & 0xff,
                               .truncated = words[0] >> 16 & 1,
                               .pid = (uint32_t)(words[0] >> 32),
                               .link = words[1],
                               .time = words[2],
                               .addrs = words + HEADER_WORDS };
}

bool stack_table_is_of_user(const struct stored_stack *stack)
{
    return stack->words && unpack(stack->words).origin >= STACK_IN_USER_SPACE;
}

void stack_table_name(struct kl_tracer *tracer, struct stored_stack *stack)
{
    if (stack->known)
        return;
    struct raw_stack raw = unpack(stack->words);
    *stack = (struct stored_stack){ .known = stacks_resolve(tracer, &raw) };
}

const struct known_stack *stack_table_get(struct kl_tracer *tracer, uint64_t id)
{
    if (!find_here(tracer, id))
        fetch(tracer, id);
    struct stored_stack *stack = find_here(tracer, id);
    stack_table_name(tracer, stack);
    return stack->known;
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
    uint64_t number = *(const uint64_t *)id;
    if (!find_here(sweep->tracer, number))
        stack_table_add(sweep->tracer, &sweep->tracer->stacks.by_id, number,
                        (struct stored_stack){ .words = (const uint64_t *)words });
    text_append(&sweep->ids, (const char *)id, sizeof(uint64_t));
    return 0;
}

/* Rows and messages may still hold the ids, so the frames are kept here. A handler that meets one
 * of the stacks again just stores it again. */
int stack_table_sweep(struct kl_tracer *tracer, bool always, struct kl_error *error)
{
    enum { WORTH_SWEEPING = 1024 };
    const struct loaded *loaded = &tracer->loaded;
    uint64_t totals[COUNTERS] = { 0 };
    add_counters(tracer, totals);
    if (!always && totals[ADDED] - tracer->stacks.swept < WORTH_SWEEPING)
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
