/* Garbage collection of stacks. A long run meets ever new processes and stacks. Whenever those have
 * grown enough, the ones that are still held move to new memory, and the rest is freed.
 *
 * Handlers go on meanwhile. One can get an id in four ways: from the kernel's table, which is
 * swept into ours and so counts as used; from the cache of recent ids, which is emptied first; from
 * a map, which is searched; and as an alias, which lasts only while a map holds it. An id that
 * handlers move between rows could slip past a search, so an unused one stays until the next time.
 */
#include "runtime/base/clock.h"
#include "runtime/kernel/kernel.h"
#include "runtime/model/layouts.h"
#include "runtime/source/live/stack_table.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>

enum { LEAST_GARBAGE = 2 << 20 };

struct search {
    struct stack_table *table;
    const struct map *map;
    struct table *held;
    int copies; /* of each row, one for each CPU */
};

static void note_id(void *held, uint64_t id)
{
    *table_slot(held, &id, sizeof id) = held;
}

static int search_row(void *context, const uint8_t *key, const uint8_t *value,
                      struct kl_error *error)
{
    (void)error;
    const struct search *search = context;
    for (int i = 0; i < search->copies; i++, value += map_row_size(search->map))
        map_each_stack_id(search->map, key, value, note_id, search->held);
    return 0;
}

static int search_maps(struct stack_table *table, struct table *held, struct kl_error *error)
{
    const struct backend *backend = table->source->backend;
    for (int i = 0; i < (int)backend->image->bpf_maps.count; i++) {
        const struct map *map = backend->image->bpf_maps.items[i].map;
        bool may_hold =
            map && map_has_stacks(map) && !backend->image->bpf_maps.items[i].holds_chunks;
        int copies = backend_map_copies(backend, i);
        if (may_hold && backend_map_each(backend, held->arena, i, search_row,
                                         &(struct search){ table, map, held, copies }, error))
            return -1;
    }
    return 0;
}

static int find_held(struct stack_table *table, struct table *held, struct kl_error *error)
{
    struct backend *backend = table->source->backend;
    int recent = backend_map_named(backend, RECENT_STACKS_MAP);
    if (recent < 0)
        return 0;
    const void *zeros = arena_alloc(held->arena, 1, backend_map_values_size(backend, recent));
    int problem = backend_map_write(backend, recent, &(uint32_t){ 0 }, zeros);
    if (problem)
        return kernel_refusal(error, problem, "empty the cache of stacks");
    backend->ops->wait_for_handlers(backend);
    if (stack_table_sweep(table, true, error))
        return -1;
    return search_maps(table, held, error);
}

struct collection {
    struct stack_table *table;
    const struct stack_holders *holders;
    struct table held; /* the ids that are in maps */
};

/* A hook's `usym` asks about the traced process even after its end. */
static bool needs_process(void *context, uint32_t pid)
{
    const struct collection *collection = context;
    return (pid_t)pid == collection->table->source->traced_pid || !kill((pid_t)pid, 0) ||
           errno != ESRCH;
}

/* The mappings of a program that has ended are about to be freed. Other stacks are better named
 * late: that holds up no walk, and a JIT may not have written its map yet. */
static bool must_be_named(struct collection *collection, const struct stack_entry *entry)
{
    if (!stack_entry_is_unnamed_user_stack(entry))
        return false;
    const struct raw_stack *raw = entry->raw;
    return !needs_process(collection, raw->pid) ||
           !processes_is_latest(symbolizer_processes(collection->table->source->symbolizer),
                                raw->pid, raw->time);
}

static void carry(struct collection *collection, const struct table *from, bool keeps_unheld)
{
    struct stack_table *table = collection->table;
    table_each (old, from) {
        struct stack_entry entry = *(const struct stack_entry *)old->value;
        bool is_held = table_get(&collection->held, old->key, old->size) != NULL;
        struct table *to = is_held ? &table->by_id : &table->idle;
        if ((!is_held && !keeps_unheld) || table_get(to, old->key, old->size))
            continue;
        if (!is_held && entry.alias_of) {
            table->sent.remove_alias(table->sent.context, entry.alias_of);
            entry.alias_of = 0;
        }
        if (entry.stack)
            entry.stack = symbolizer_keep(table->source->symbolizer, entry.stack);
        else if (must_be_named(collection, &entry))
            stack_entry_name(table, &entry);
        stack_table_add(table, to, *(const uint64_t *)old->key, entry);
    }
}

static void mark(void *context)
{
    struct collection *collection = context;
    struct stack_table old = *collection->table;
    stack_table_renew(collection->table);
    carry(collection, &old.by_id, true);
    carry(collection, &old.idle, false);
    collection->holders->mark(collection->holders->context);
    arena_free(&old.memory);
}

static size_t bytes_in_use(const struct stack_table *table)
{
    return table->memory.total + symbolizer_bytes(table->source->symbolizer);
}

/* Idle stacks earn no room to grow. They are what the last period left, so each period would be
 * longer than the one before. */
static size_t next_threshold(const struct stack_table *table)
{
    size_t bytes = bytes_in_use(table), held = table->by_id.count;
    return bytes + bytes / (held + table->idle.count + 1) * held / 2;
}

int stack_table_collect(struct stack_table *table, const struct stack_holders *holders,
                        struct kl_error *error)
{
    if (bytes_in_use(table) < table->collect_at + LEAST_GARBAGE)
        return stack_table_sweep(table, false, error);
    struct arena arena = { .escape = table->memory.escape };
    struct collection collection = { table, holders, { .arena = &arena } };
    int status = find_held(table, &collection.held, error);
    if (!status) {
        holders->settle(holders->context);
        symbolizer_collect(table->source->symbolizer, clock_ns(CLOCK_MONOTONIC),
                           (struct symbolizer_roots){ mark, needs_process, &collection });
        table->collect_at = next_threshold(table);
    }
    arena_free(&arena);
#ifdef __GLIBC__
    /* Otherwise it keeps the holes in its heap resident. */
    malloc_trim(0);
#endif
    return status;
}
