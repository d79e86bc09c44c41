/* Creates an image's BPF maps. */
#include "runtime/backend/kernel/backend.h"

#include <bpf/bpf.h>
#include <errno.h>

enum {
    /* Of a BPF map that holds no rows of a script's: where it cannot grow on use, and where we
     * only choose that it does not. */
    MOST_PREALLOCATED = 16384,
    MOST_PREALLOCATED_BY_CHOICE = 65536,
};

static int fill(const struct kernel_backend *backend, int index)
{
    const struct bpf_map_spec *spec = &backend->base.image->bpf_maps.items[index];
    const char *value = spec->contents;
    for (uint32_t key = 0; value && key < spec->entries; key++, value += spec->value_size)
        if (bpf_map_update_elem(backend->objects.maps[index], &key, value, BPF_ANY))
            return -1;
    return spec->is_constant ? bpf_map_freeze(backend->objects.maps[index]) : 0;
}

/* A 32-bit kernel puts a value that it allocates on use 4 bytes off an 8-byte boundary. An atomic
 * add to it is then an oops on arm. Values for each CPU lie elsewhere. */
static bool can_grow(struct kernel *kernel, const struct bpf_map_spec *spec)
{
    bool adds_in_place =
        spec->holds_chunks || spec->has_cpu_in_key || (spec->map && spec->map->is_added_to);
    return kernel_has(kernel, FEATURE_GROWING_MAPS) &&
           (kernel_word_size(kernel) == 8 || !adds_in_place);
}

/* Gives the flags of a map that would like to grow on use. If it will not, it may get fewer rows.
 */
static unsigned choose_allocation(struct kernel *kernel, struct bpf_map_spec *spec,
                                  bool must_not_grow)
{
    bool could_grow = can_grow(kernel, spec);
    if (could_grow && !must_not_grow)
        return BPF_F_NO_PREALLOC;
    if (spec->is_overflow)
        spec->entries = 1;
    uint32_t most = could_grow ? MOST_PREALLOCATED_BY_CHOICE : MOST_PREALLOCATED;
    if (spec->entries > most)
        spec->entries = most;
    return 0;
}

struct creation {
    const struct bpf_map_spec *spec;
    unsigned flags;
};

static int create(void *all, size_t index)
{
    const struct creation *creation = (const struct creation *)all + index;
    const struct bpf_map_spec *spec = creation->spec;
    struct bpf_map_create_opts options = { .sz = sizeof options, .map_flags = creation->flags };
    return bpf_map_create(spec->type, spec->map ? "rows" : spec->name, spec->key_size,
                          spec->value_size, spec->entries, &options);
}

static int refuse(struct kernel *kernel, const struct bpf_map_spec *spec, int problem,
                  struct kl_error *error)
{
    const char *label = spec->map ? map_label(kernel->arena, spec->map) : spec->name;
    if (problem != E2BIG)
        return kernel_refusal_to_create(error, problem,
                                        arena_printf(kernel->arena, "create %s", label));
    error_refused(error, "%s is larger than this kernel allows: %u rows with keys of %u bytes",
                  label, spec->entries, spec->key_size);
    return error_hint(error, "lower --max-keys, or read shorter strings");
}

int kernel_backend_create_maps(struct kernel_backend *backend, struct map_limits limits,
                               struct kl_error *error)
{
    struct kernel *kernel = backend->kernel;
    int count = (int)backend->base.image->bpf_maps.count;
    struct creation *all = arena_array(kernel->arena, struct creation, (size_t)count);
    bool must_not_grow = kernel_backend_misses_own_allocations(backend);
    for (int i = 0; i < count; i++) {
        struct bpf_map_spec *spec = &backend->base.image->bpf_maps.items[i];
        all[i].spec = spec;
        if (spec->grows_on_use)
            all[i].flags = choose_allocation(kernel, spec, must_not_grow);
        if (spec->is_shared)
            all[i].flags = BPF_F_MMAPABLE;
        if (spec->is_constant)
            all[i].flags = BPF_F_RDONLY_PROG;
        if (!spec->entries)
            spec->entries = backend_map_allowance(&backend->base, i, limits);
    }
    kernel_hold_many(kernel, (size_t)count, create, all, backend->objects.maps);
    for (int i = 0; i < count; i++) {
        if (backend->objects.maps[i] < 0)
            return refuse(kernel, all[i].spec, -backend->objects.maps[i], error);
        if (fill(backend, i))
            return kernel_refusal(error, errno, "fill a map");
    }
    return 0;
}
