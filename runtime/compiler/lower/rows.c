/* A reducer's state for one key and one CPU lies in the first of these that had room for it, and
 * user space merges them:
 *
 * - The main map grows on use. It is a per-CPU hash, or else has the CPU in its key.
 * - The overflow serves a per-CPU hash. The kernel adds memory for per-CPU values from a worker,
 * and a burst of new rows outruns that.
 * - The reserve is small and preallocated. A map that grows takes its rows from a short list on
 * each CPU, which the kernel refills only once interrupts are on again. */
#include "runtime/compiler/lower/rows.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/buffers.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/types/btf.h"

#include <errno.h>

enum { RESERVE_ROWS = 256, RESERVE_BYTES = 64 * 1024 };
enum { LARGE_STATE = 256, LARGEST_PER_CPU_ROW = 2048 }; /* bytes */

static bool can_evict(const struct map *map)
{
    return map->evicts && map->key_length > 0;
}

/* A per-CPU hash pays for every CPU that could exist. It is kept where the kernel must count the
 * keys, where a state is so small that a hash entry for each CPU would cost more, and on a 32-bit
 * kernel, which would have to preallocate the other kind. */
static bool main_has_cpu_in_key(const struct eval *ev, const struct map *map)
{
    const struct compilation *job = ev->cc->job;
    unsigned size = map_row_size(map), cpus = job->target->possible_cpus;
    bool counts_keys = map->evicts || map->max_keys || job->has_max_keys;
    if (!map->reducer || !map->key_length || counts_keys || job->target->types->word_size < 8)
        return false;
    return cpus > 1 && size >= LARGE_STATE && size * cpus > LARGEST_PER_CPU_ROW;
}

static struct bpf_map_spec hash_spec(struct eval *ev, const struct map *map, const char *suffix,
                                     bool has_cpu_in_key)
{
    return (struct bpf_map_spec){
        .name = arena_printf(ev->arena, "@%s%s", map->name ? map->name : "", suffix),
        .type = BPF_MAP_TYPE_HASH,
        .key_size = marshal_key_size(map) + (has_cpu_in_key ? KEY_CPU_SIZE : 0),
        .value_size = map_row_size(map),
        .map = map,
        .has_cpu_in_key = has_cpu_in_key,
    };
}

int rows_bpf_map(struct eval *ev, const struct map *map)
{
    struct bpf_map_spec spec = hash_spec(ev, map, "", main_has_cpu_in_key(ev, map));
    bool is_per_cpu = map->reducer && !spec.has_cpu_in_key;
    if (!map->key_length) {
        spec.key_size = sizeof(uint32_t);
        spec.entries = map->has_generations ? 2 : 1;
        if (is_per_cpu)
            spec.type = BPF_MAP_TYPE_PERCPU_ARRAY;
    } else if (can_evict(map)) {
        spec.type = is_per_cpu ? BPF_MAP_TYPE_LRU_PERCPU_HASH : BPF_MAP_TYPE_LRU_HASH;
    } else {
        spec.grows_on_use = true;
        if (is_per_cpu)
            spec.type = BPF_MAP_TYPE_PERCPU_HASH;
    }
    return bpf_map_for(ev, map, spec);
}

/* Here and for the reserve, any address that belongs to the map will do as an identity. */
static int overflow_bpf_map(struct eval *ev, const struct map *map)
{
    struct bpf_map_spec spec = hash_spec(ev, map, ".overflow", true);
    spec.grows_on_use = spec.is_overflow = true;
    return bpf_map_for(ev, &map->max_keys, spec);
}

static int reserve_bpf_map(struct eval *ev, const struct map *map)
{
    struct bpf_map_spec spec = hash_spec(ev, map, ".reserve", true);
    unsigned fitting = RESERVE_BYTES / spec.value_size;
    spec.entries = fitting < RESERVE_ROWS ? fitting : RESERVE_ROWS;
    return bpf_map_for(ev, &map->reducer, spec);
}

void rows_count_failed_insert(struct eval *ev, struct state *s, const struct map *map,
                              struct ir_inst *status)
{
    struct builder *b = at(ev, s);
    s->block->is_cold = true;
    struct ir_block *no_memory = build_if(b, IR_EQ, status, build_const(b, -E2BIG));
    eval_count_loss(ev, s, LOSS_MAP_FULL, map);
    struct ir_block *full = s->block;
    s->block = no_memory;
    eval_count_loss(ev, s, LOSS_NO_MEMORY, map);
    build_join(b, full);
}

static struct ir_inst *word_for(struct eval *ev, const char *bpf_map, const struct map *map)
{
    return bpf_map_data(ev, bpf_map, map->word_offset + 8, (int)map->word_offset);
}

/* The kernel does not say how many rows a map has, so the rows that come and go are counted. */
void rows_count_change(struct eval *ev, struct state *s, const struct map *map,
                       struct ir_inst *status, int change)
{
    if (!map->is_measured)
        return;
    struct builder *b = at(ev, s);
    struct ir_block *failed = build_if(b, IR_EQ, status, build_const(b, 0));
    build_write(b, IR_ATOMIC_ADD, word_for(ev, ROWS_MAP, map), 0, 8, build_const(b, change));
    build_join(b, failed);
}

struct ir_inst *rows_count(struct eval *ev, struct state *s, const struct map *map)
{
    struct builder *b = at(ev, s);
    struct ir_inst *own = build_load(b, word_for(ev, ROWS_MAP, map), 0, 8);
    struct ir_inst *others = build_load(b, word_for(ev, USER_ROWS_MAP, map), 0, 8);
    return build_op(b, IR_ADD, own, others);
}

/* Zeros, but for the first word. */
static struct ir_inst *initial_row(struct eval *ev, struct state *s, unsigned size, int64_t first)
{
    if (first == 0)
        return bpf_map_zeros(ev, size);
    struct ir_inst *row = buffer_spare(ev, s, size);
    build_copy(at(ev, s), row, size, NULL, 0);
    build_write(at(ev, s), IR_STORE, row, 0, REPR_WORD, build_const(&ev->b, first));
    return row;
}

static struct ir_inst *key_on_cpu(struct eval *ev, struct state *s, const struct map *map,
                                  const struct value *parts, struct ir_inst *cpu)
{
    struct ir_inst *key = marshal_key(ev, s, map, parts, KEY_CPU_SIZE);
    build_write(at(ev, s), IR_STORE, key, (int)marshal_key_size(map), KEY_CPU_SIZE, cpu);
    return key;
}

static struct ir_inst *key_with_cpu(struct eval *ev, struct state *s, const struct map *map,
                                    const struct value *parts)
{
    return key_on_cpu(ev, s, map, parts, build_this_cpu(at(ev, s)));
}

void rows_load_generation(struct eval *ev, struct state *s, const struct map *map)
{
    if (map->has_generations)
        ev->generation = build_load(at(ev, s), word_for(ev, GENERATIONS_MAP, map), 0, 8);
}

/* -1 if the map has no such home. */
static int home_bpf_map(struct eval *ev, const struct map *map, enum state_home home)
{
    if (home == HOME_MAIN)
        return rows_bpf_map(ev, map);
    if (!map->key_length)
        return -1;
    if (home == HOME_RESERVE)
        return reserve_bpf_map(ev, map);
    return can_evict(map) || main_has_cpu_in_key(ev, map) ? -1 : overflow_bpf_map(ev, map);
}

struct ir_inst *rows_state_on_cpu(struct eval *ev, struct state *s, const struct map *map,
                                  const struct value *parts, struct state_place place, bool deletes)
{
    int bpf_map = home_bpf_map(ev, map, place.home);
    if (bpf_map < 0)
        return NULL;
    rows_load_generation(ev, s, map);
    bool is_per_cpu = place.home == HOME_MAIN && !main_has_cpu_in_key(ev, map);
    struct ir_inst *key =
        is_per_cpu ? marshal_key(ev, s, map, parts, 0) : key_on_cpu(ev, s, map, parts, place.cpu);
    struct builder *b = at(ev, s);
    if (deletes)
        return build_helper(b, map_delete_elem, IR_WRITES, IR_INT, build_map_ref(b, bpf_map), key);
    if (is_per_cpu && ev->cc->job->target->possible_cpus > 1)
        return build_helper(b, map_lookup_percpu_elem, IR_READS, IR_PTR, build_map_ref(b, bpf_map),
                            key, place.cpu);
    return bpf_map_look_up(b, bpf_map, key);
}

/* Gives NULL at run time if there was no room. */
static struct ir_inst *add_elsewhere(struct eval *ev, struct state *s, const struct map *map,
                                     const struct value *parts, struct ir_inst *fresh)
{
    struct ir_inst *key = key_with_cpu(ev, s, map, parts), *in_overflow = NULL;
    struct builder *b = at(ev, s);
    struct ir_block *has_row = NULL;
    if (!can_evict(map) && !main_has_cpu_in_key(ev, map)) {
        int overflow = overflow_bpf_map(ev, map);
        bpf_map_insert(b, overflow, key, fresh, BPF_NOEXIST);
        in_overflow = bpf_map_look_up(b, overflow, key);
        has_row = build_if(b, IR_EQ, in_overflow, build_const(b, 0));
    }
    int reserve = reserve_bpf_map(ev, map);
    bpf_map_insert(b, reserve, key, fresh, BPF_NOEXIST);
    struct ir_inst *in_reserve = bpf_map_look_up(b, reserve, key);
    if (!has_row)
        return in_reserve;
    build_join(b, has_row);
    return build_phi(b, in_reserve, in_overflow);
}

struct ir_inst *rows_find_or_add(struct eval *ev, struct state *s, const struct map *map,
                                 const struct value *parts, int64_t initial, struct state **lost)
{
    int bpf_map = rows_bpf_map(ev, map);
    struct ir_inst *key = main_has_cpu_in_key(ev, map) ? key_with_cpu(ev, s, map, parts)
                                                       : marshal_key(ev, s, map, parts, 0);
    struct builder *b = at(ev, s);
    struct ir_inst *null = build_const(b, 0), *found = bpf_map_look_up(b, bpf_map, key);
    *lost = state_copy(ev, s);
    if (map->reducer && !map->key_length) {
        /* An array always has its row, but the verifier wants the test. */
        (*lost)->block = build_if(b, IR_NE, found, null);
        (*lost)->block->is_cold = true;
        return found;
    }

    struct ir_block *had_row = build_if(b, IR_EQ, found, null);
    s->block->is_cold = true;
    struct ir_inst *fresh = initial_row(ev, s, map_row_size(map), initial);
    struct ir_inst *status = bpf_map_insert(b, bpf_map, key, fresh, BPF_NOEXIST);
    rows_count_change(ev, s, map, status, 1);
    struct ir_inst *added = bpf_map_look_up(b, bpf_map, key);
    struct ir_block *has_row = build_if(b, IR_EQ, added, null);
    if (map->reducer) {
        struct ir_block *full = build_if(b, IR_NE, status, build_const(b, -E2BIG));
        struct ir_inst *spare = add_elsewhere(ev, s, map, parts, fresh);
        (*lost)->block = build_if(b, IR_NE, spare, null);
        build_join(b, has_row);
        added = build_phi(b, spare, added);
        build_join(at(ev, *lost), full);
    } else {
        (*lost)->block = s->block;
        s->block = has_row;
    }
    rows_count_failed_insert(ev, *lost, map, status);
    build_join(at(ev, s), had_row);
    return build_phi(b, added, found);
}
