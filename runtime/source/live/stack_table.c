/* Reads the stack records that handlers store. runtime/model/layouts.def gives their layout. */
#include "runtime/source/live/stack_table.h"

#include "runtime/model/layouts.h"

static const char *const stack_maps[] = { STACKS_MAP, STACKS_RESERVE_MAP };

void stack_table_renew(struct stack_table *table)
{
    table->memory = (struct arena){ .escape = table->source->arena->escape };
    table->by_id = table->idle = (struct table){ .arena = &table->memory };
}

void stack_table_open(struct stack_table *table, struct source *source)
{
    *table = (struct stack_table){ .source = source };
    stack_table_renew(table);
}

void stack_table_close(struct stack_table *table)
{
    arena_free(&table->memory);
}

struct raw_stack stack_header_read(uint64_t header)
{
    return (struct raw_stack){ .depth = header & STACK_HEADER_DEPTH_MASK,
                               .origin = header >> STACK_HEADER_ORIGIN_SHIFT & 0xff,
                               .truncated = header >> STACK_HEADER_TRUNCATED_SHIFT & 1,
                               .ending = header >> STACK_HEADER_ENDING_SHIFT & 0xf,
                               .pid = (uint32_t)(header >> STACK_HEADER_PID_SHIFT) };
}

void stack_table_add(struct stack_table *table, struct table *to, uint64_t id,
                     struct stack_entry entry)
{
    if (entry.raw) {
        struct raw_stack raw = *entry.raw;
        raw.addrs = arena_copy(&table->memory, raw.addrs, raw.depth * sizeof *raw.addrs);
        raw.gaps = arena_copy(&table->memory, raw.gaps, raw.gap_count * sizeof *raw.gaps);
        raw.interpreted = arena_copy(&table->memory, raw.interpreted,
                                     raw.interpreted_count * sizeof *raw.interpreted);
        entry.raw = arena_copy(&table->memory, &raw, sizeof raw);
    }
    *table_slot(to, &id, sizeof id) = arena_copy(&table->memory, &entry, sizeof entry);
}

struct stack_entry *stack_table_find(struct stack_table *table, uint64_t id)
{
    struct stack_entry *entry = table_get(&table->by_id, &id, sizeof id);
    if (entry)
        return entry;
    entry = table_get(&table->idle, &id, sizeof id);
    if (entry)
        *table_slot(&table->by_id, &id, sizeof id) = entry;
    return entry;
}

void stack_table_put(struct stack_table *table, uint64_t id, const struct raw_stack *stack)
{
    if (stack_table_find(table, id))
        return;
    struct stack_entry entry = { .raw = stack, .ending = stack->ending };
    if (stack->depth)
        entry.last_frame = stack->addrs[stack->depth - 1];
    stack_table_add(table, &table->by_id, id, entry);
}

static void put_record(struct stack_table *table, uint64_t id, const uint64_t *record)
{
    uint64_t header = record[STACK_RECORD_HEADER / 8];
    if (header >> STACK_HEADER_SENT_SHIFT & 1)
        return;
    struct raw_stack stack = stack_header_read(header);
    stack.link = record[STACK_RECORD_LINK / 8];
    stack.time = record[STACK_RECORD_TIME / 8];
    stack.addrs = record + STACK_RECORD_FRAMES / 8;
    stack.gaps = (const struct stack_gap *)(stack.addrs + stack.depth);
    stack.gap_count = header >> STACK_HEADER_GAPS_SHIFT & 0x3f;
    stack_table_put(table, id, &stack);
}

void stack_table_take_sent(struct stack_table *table)
{
    if (table->sent.take)
        table->sent.take(table->sent.context);
}

static void fetch(struct stack_table *table, uint64_t id)
{
    const struct backend *backend = table->source->backend;
    struct arena arena = { .escape = table->memory.escape };
    bool is_error = !(id >> STACK_ID_BIT);
    stack_table_take_sent(table);
    for (size_t i = 0; !is_error && !stack_table_find(table, id) && i < ARRAY_LENGTH(stack_maps);
         i++) {
        const uint64_t *record =
            backend_map_read(backend, &arena, backend_map_named(backend, stack_maps[i]), &id);
        if (record)
            put_record(table, id, record);
    }
    if (!stack_table_find(table, id))
        stack_table_add(table, &table->by_id, id,
                        (struct stack_entry){ .stack = source_failed_stack(table->source, id) });
    arena_free(&arena);
}

bool stack_entry_is_unnamed_user_stack(const struct stack_entry *entry)
{
    return entry->raw && stack_origin_is_user(entry->raw->origin);
}

void stack_entry_name(struct stack_table *table, struct stack_entry *entry)
{
    if (entry->stack)
        return;
    entry->stack = symbolizer_resolve(table->source->symbolizer, entry->raw);
    entry->raw = NULL;
}

const struct kl_stack *stack_table_get(struct stack_table *table, uint64_t id)
{
    if (!stack_table_find(table, id))
        fetch(table, id);
    struct stack_entry *entry = stack_table_find(table, id);
    stack_entry_name(table, entry);
    table->has_split_stack |= entry->has_alias;
    return entry->stack;
}

static void add_counts(struct stack_table *table, uint64_t totals[STACK_COUNTS])
{
    const struct backend *backend = table->source->backend;
    struct arena arena = { .escape = table->memory.escape };
    const uint32_t key = 0;
    const uint64_t *counts =
        backend_map_read(backend, &arena, backend_map_named(backend, STACK_COUNTS_MAP), &key);
    for (int i = 0; counts && i < backend->cpus * STACK_COUNTS; i++)
        totals[i % STACK_COUNTS] += counts[i];
    arena_free(&arena);
}

void stack_table_count(struct stack_table *table, struct kl_summary *summary)
{
    uint64_t totals[STACK_COUNTS] = { 0 };
    add_counts(table, totals);
    summary->stacks.failed += totals[STACK_COUNT_FAILED];
    summary->stacks.cached += totals[STACK_COUNT_CACHED];
    summary->stacks.kernel += totals[STACK_COUNT_KERNEL];
    summary->stacks.mismatch += totals[STACK_COUNT_MISMATCH];
}

struct sweep {
    struct stack_table *table;
    struct text ids;
};

static int take_stack(void *context, const uint8_t *key, const uint8_t *record,
                      struct kl_error *error)
{
    (void)error;
    struct sweep *sweep = context;
    uint64_t id = *(const uint64_t *)key;
    stack_table_take_sent(sweep->table);
    put_record(sweep->table, id, (const uint64_t *)record);
    text_append(&sweep->ids, (const char *)key, sizeof id);
    return 0;
}

static int sweep_map(struct stack_table *table, struct arena *arena, const char *name,
                     struct kl_error *error)
{
    const struct backend *backend = table->source->backend;
    struct sweep sweep = { table, { .arena = arena } };
    int map = backend_map_named(backend, name);
    if (backend_map_each(backend, arena, map, take_stack, &sweep, error))
        return -1;
    return backend_map_delete(backend, arena, map, sweep.ids.bytes,
                              sweep.ids.length / sizeof(uint64_t), error);
}

/* Rows and messages may still hold the ids, so the frames are kept here. A handler that meets one
 * of the stacks again just stores it again. */
int stack_table_sweep(struct stack_table *table, bool always, struct kl_error *error)
{
    enum { WORTH_SWEEPING = 1024 };
    uint64_t totals[STACK_COUNTS] = { 0 };
    add_counts(table, totals);
    if (!always && totals[STACK_COUNT_ADDED] - table->swept < WORTH_SWEEPING)
        return 0;
    table->swept = totals[STACK_COUNT_ADDED];

    struct arena arena = { .escape = table->memory.escape };
    int status = 0;
    for (size_t i = 0; !status && i < ARRAY_LENGTH(stack_maps); i++)
        status = sweep_map(table, &arena, stack_maps[i], error);
    stack_table_take_sent(table);
    arena_free(&arena);
    return status;
}
