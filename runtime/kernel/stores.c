/* Creates an image's stores as BPF maps, and reads them back. */
#include "runtime/kernel/loaded.h"

#include <bpf/bpf.h>
#include <errno.h>

enum {
    ROW_OVERHEAD = 64,         /* the kernel's own links and bucket */
    MOST_PREALLOCATED = 16384, /* of a store that is not a map's, where it cannot grow on use */
    BATCH_BYTES = 256 << 10,
    SMALLEST_BATCH = 64, /* more than any hash bucket holds */
};

int store_copies(const struct loaded *loaded, int store)
{
    enum bpf_map_type type = loaded->image->stores.items[store].type;
    return type == BPF_MAP_TYPE_PERCPU_HASH || type == BPF_MAP_TYPE_LRU_PERCPU_HASH ||
                   type == BPF_MAP_TYPE_PERCPU_ARRAY
               ? loaded->cpus
               : 1;
}

static size_t values_size(const struct loaded *loaded, int store)
{
    return round_up(loaded->image->stores.items[store].value_size, 8) *
           (size_t)store_copies(loaded, store);
}

static uint32_t rows_allowed(const struct loaded *loaded, int index, struct map_limits limits)
{
    const struct store *store = &loaded->image->stores.items[index];
    if (!store->holds_chunks && (store->map->max_keys || limits.rows))
        return store->map->max_keys ? store->map->max_keys : (uint32_t)limits.rows;
    uint64_t budget = limits.bytes ? limits.bytes : DEFAULT_MEMORY,
             most = store->holds_chunks ? MAX_ROWS : DEFAULT_ROWS;
    /* Where arrays lie in chunks, those get most of the memory. */
    if (store->map->state.has_chunks)
        budget = store->holds_chunks ? budget - budget / 8 : budget / 8;
    uint64_t fitting = budget / (ROW_OVERHEAD + store->key_size + values_size(loaded, index));
    return (uint32_t)(fitting > most ? most : fitting ? fitting : 1);
}

static int fill(const struct loaded *loaded, int index)
{
    const struct store *store = &loaded->image->stores.items[index];
    const char *value = store->contents;
    for (uint32_t key = 0; value && key < store->entries; key++, value += store->value_size)
        if (bpf_map_update_elem(loaded->stores[index], &key, value, BPF_ANY))
            return -1;
    return 0;
}

/* A 32-bit kernel puts a value that it allocates on use 4 bytes off an 8-byte boundary. An atomic
 * add to it is then an oops on arm. Values for each CPU lie elsewhere. */
static bool can_grow(struct kernel *kernel, const struct store *store)
{
    bool adds_in_place = store->holds_chunks || (store->map && store->map->is_counter);
    return kernel_has(kernel, FEATURE_GROWING_MAPS) &&
           (kernel_word_size(kernel) == 8 || !adds_in_place);
}

static void create_on_machine(struct loaded *loaded, struct map_limits limits)
{
    for (int i = 0; i < (int)loaded->image->stores.count; i++)
        if (!loaded->image->stores.items[i].entries)
            loaded->image->stores.items[i].entries = rows_allowed(loaded, i, limits);
    machine_open(loaded->machine, loaded->kernel->arena, loaded->image);
}

int stores_create(struct loaded *loaded, struct map_limits limits, struct kl_error *error)
{
    struct kernel *kernel = loaded->kernel;
    if (loaded->machine) {
        create_on_machine(loaded, limits);
        return 0;
    }
    for (int i = 0; i < (int)loaded->image->stores.count; i++) {
        struct store *store = &loaded->image->stores.items[i];
        struct bpf_map_create_opts options = { .sz = sizeof options };
        if (store->grows_on_use && can_grow(kernel, store))
            options.map_flags = BPF_F_NO_PREALLOC;
        else if (store->grows_on_use && store->entries > MOST_PREALLOCATED)
            store->entries = MOST_PREALLOCATED;
        if (!store->entries)
            store->entries = rows_allowed(loaded, i, limits);

        loaded->stores[i] = kernel_hold(
            kernel, bpf_map_create(store->type, store->map ? "rows" : store->name, store->key_size,
                                   store->value_size, store->entries, &options));
        if (loaded->stores[i] >= 0 && fill(loaded, i))
            return kernel_refusal(error, errno, "fill a map");
        if (loaded->stores[i] >= 0)
            continue;
        const char *label = store->map ? map_label(kernel->arena, store->map) : store->name;
        if (loaded->stores[i] != -E2BIG)
            return kernel_refusal(error, -loaded->stores[i],
                                  arena_printf(kernel->arena, "create %s", label));
        error_refused(error, "%s is larger than this kernel allows: %u rows with keys of %u bytes",
                      label, store->entries, store->key_size);
        return error_hint(error, "lower --max-keys, or read shorter strings");
    }
    return 0;
}

int store_named(const struct loaded *loaded, const char *name)
{
    for (size_t i = 0; loaded->image && i < loaded->image->stores.count; i++)
        if (same_string(loaded->image->stores.items[i].name, name))
            return (int)i;
    return -1;
}

int store_fetch(const struct loaded *loaded, int store, const void *key, void *values)
{
    if (!loaded->machine)
        return -bpf_map_lookup_elem(loaded->stores[store], key, values);
    const void *value = machine_look_up(loaded->machine, store, key);
    if (value)
        memcpy(values, value, loaded->image->stores.items[store].value_size);
    return value ? 0 : ENOENT;
}

const void *store_read(const struct loaded *loaded, struct arena *arena, int store, const void *key)
{
    if (store < 0)
        return NULL;
    void *values = arena_alloc(arena, 1, values_size(loaded, store));
    return store_fetch(loaded, store, key, values) ? NULL : values;
}

int store_each(const struct loaded *loaded, struct arena *arena, int store, store_visitor *visit,
               void *context, struct kl_error *error)
{
    const struct store *layout = &loaded->image->stores.items[store];
    if (layout->type == BPF_MAP_TYPE_PERCPU_ARRAY) {
        for (uint32_t key = 0; key < layout->entries; key++) {
            const uint8_t *values = store_read(loaded, arena, store, &key);
            if (values ? visit(context, (const uint8_t *)&key, values, error)
                       : kernel_refusal(error, errno, "read a map"))
                return -1;
        }
        return 0;
    }
    if (loaded->machine) {
        for (const void *key = NULL, *value;
             (key = machine_next_key(loaded->machine, store, key, &value));)
            if (visit(context, key, value, error))
                return -1;
        return 0;
    }

    size_t row_size = values_size(loaded, store),
           batch = BATCH_BYTES / (row_size + layout->key_size);
    batch = batch < SMALLEST_BATCH ? SMALLEST_BATCH : batch;
    uint8_t *keys = arena_alloc(arena, batch, layout->key_size);
    uint8_t *values = arena_alloc(arena, batch, row_size);
    uint32_t position = 0;
    for (int status = 0, first = 1; status != -ENOENT; first = 0) {
        __u32 count = (__u32)batch;
        status = bpf_map_lookup_batch(loaded->stores[store], first ? NULL : &position, &position,
                                      keys, values, &count, NULL);
        if (status && status != -ENOENT)
            return kernel_refusal(error, -status, "read a map");
        for (size_t i = 0; i < count; i++)
            if (visit(context, keys + i * layout->key_size, values + i * row_size, error))
                return -1;
    }
    return 0;
}

static int update(const struct loaded *loaded, int store, const void *key, const void *value,
                  unsigned flags)
{
    return loaded->machine ? machine_update(loaded->machine, store, key, value, flags)
                           : -bpf_map_update_elem(loaded->stores[store], key, value, flags);
}

int store_write(const struct loaded *loaded, int store, const void *key, const void *value)
{
    const struct map *map = loaded->image->stores.items[store].map;
    if (!map || !map->is_measured)
        return update(loaded, store, key, value, BPF_ANY);
    int problem = update(loaded, store, key, value, BPF_NOEXIST);
    if (!problem)
        return loaded_count_rows(loaded, map, 1);
    problem = problem == EEXIST ? update(loaded, store, key, value, BPF_EXIST) : problem;
    return problem == ENOENT ? 0 : problem;
}

/* A handler may have deleted a plain map's row meanwhile, which ends a batch. */
int store_delete(const struct loaded *loaded, struct arena *arena, int store, const char *keys,
                 size_t count, struct kl_error *error)
{
    const struct store *layout = &loaded->image->stores.items[store];
    bool is_array = layout->type == BPF_MAP_TYPE_PERCPU_ARRAY;
    const void *zeros = is_array ? arena_alloc(arena, 1, values_size(loaded, store)) : NULL;
    int64_t removed = 0;
    for (size_t done = 0; done < count;) {
        const char *next = keys + done * layout->key_size;
        __u32 deleted = is_array || loaded->machine ? 1 : (__u32)(count - done);
        int problem = is_array ? store_write(loaded, store, next, zeros)
                      : loaded->machine
                          ? machine_delete(loaded->machine, store, next)
                          : -bpf_map_delete_batch(loaded->stores[store], next, &deleted, NULL);
        if (problem && problem != ENOENT)
            return kernel_refusal(error, problem, "empty a map");
        done += deleted + (problem == ENOENT);
        removed += deleted;
    }
    int problem = loaded_count_rows(loaded, layout->map, -removed);
    return problem ? kernel_refusal(error, problem, "empty a map") : 0;
}
