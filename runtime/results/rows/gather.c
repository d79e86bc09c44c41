#include "runtime/results/rows/gather.h"

#include "runtime/model/reducer.h"
#include "runtime/results/rows/order.h"

struct chunk {
    struct chunk *next;
    uint32_t number;
    uint8_t bytes[CHUNK_SIZE];
};

/* One CPU's state. */
struct piece {
    struct piece *next;
    const struct chunk *chunks;
    uint8_t bytes[];
};

struct place_of_row {
    uint32_t hash, number; /* from 1; 0 if the place is free */
};

struct collector {
    struct gathering *all;
    struct map *map;
    const struct bpf_map_spec *spec;
    int copies;
    struct place_of_row *places;
    size_t place_count;
    struct table chunks;
    struct kl_value key[MAX_KEY_PARTS];
    int generation;    /* the only one to read, or -1 */
    struct text taken; /* the BPF map's keys that were read */
};

/* What makes two keys the same is what they print as: trimmed stacks, and names for addresses. */
static uint64_t word_of(const struct kl_value *part)
{
    if (part->kind == KL_VALUE_STRING)
        return part->string.length << 1 | (part->string.cut ? 1 : 0);
    return part->kind == KL_VALUE_STACK ? (uintptr_t)part->stack : (uint64_t)part->integer;
}

static bool same_key(const struct kl_value *a, const struct kl_value *b, size_t length)
{
    for (const struct kl_value *end = a + length; a < end; a++, b++) {
        bool is_string = a->kind == KL_VALUE_STRING;
        if (is_string != (b->kind == KL_VALUE_STRING) || word_of(a) != word_of(b) ||
            (is_string && memcmp(a->string.bytes, b->string.bytes, a->string.length) != 0))
            return false;
    }
    return true;
}

static uint32_t hash_key(const struct kl_value *key, size_t length)
{
    uint64_t words[MAX_KEY_PARTS];
    for (size_t i = 0; i < length; i++)
        words[i] = key[i].kind == KL_VALUE_STRING
                       ? hash_bytes(key[i].string.bytes, key[i].string.length)
                       : word_of(&key[i]);
    return length ? hash_bytes(words, length * sizeof *words) : 0;
}

/* A struct table would copy each key, and take five times the memory. */
static void add_places(struct collector *c)
{
    const struct place_of_row *old = c->places;
    size_t old_count = c->place_count;
    c->place_count = old_count ? 4 * old_count : 16;
    c->places = arena_array(c->all->arena, struct place_of_row, c->place_count);
    for (size_t i = 0; i < old_count; i++) {
        size_t at = old[i].hash & (c->place_count - 1);
        while (old[i].number && c->places[at].number)
            at = (at + 1) & (c->place_count - 1);
        if (old[i].number)
            c->places[at] = old[i];
    }
}

static struct gathered_row *row_for_key(struct collector *c)
{
    struct gathering *all = c->all;
    size_t length = c->map->key_length;
    if (all->rows.count >= c->place_count / 4 * 3)
        add_places(c);
    uint32_t hash = hash_key(c->key, length);
    for (size_t at = hash;; at++) {
        struct place_of_row *place = &c->places[at & (c->place_count - 1)];
        if (!place->number) {
            vec_push(all->arena, &all->rows,
                     (struct gathered_row){
                         .key = arena_copy(all->arena, c->key, length * sizeof *c->key) });
            *place = (struct place_of_row){ hash, (uint32_t)all->rows.count };
        }
        struct gathered_row *row = &all->rows.items[place->number - 1];
        if (place->hash == hash && same_key(row->key, c->key, length))
            return row;
    }
}

static uint64_t generation_of(const struct collector *c, const uint8_t *key)
{
    uint32_t index = 0;
    uint64_t generation = 0;
    if (c->spec->type == BPF_MAP_TYPE_PERCPU_ARRAY)
        memcpy(&index, key, sizeof index);
    else if (c->map->has_generations)
        memcpy(&generation, key + map_key_size(c->map), sizeof generation);
    return generation + index;
}

/* Decodes the key, and notes it for deleting. `rows` has one for each CPU, or is NULL. */
static bool takes(struct collector *c, const uint8_t *key, const uint8_t *rows)
{
    if (c->generation >= 0 && generation_of(c, key) != (uint64_t)c->generation)
        return false;
    decode_key(c->all->decoder, c->all->arena, c->map, key, rows, rows ? c->copies : 0, c->key);
    if (c->all->wanted && !same_key(c->all->wanted, c->key, c->map->key_length))
        return false;
    if (c->all->deletes)
        text_append(&c->taken, (const char *)key, c->spec->key_size);
    return true;
}

static int add_plain_row(void *context, const uint8_t *key, const uint8_t *bytes,
                         struct kl_error *error)
{
    (void)error;
    struct collector *c = context;
    if (!takes(c, key, bytes))
        return 0;
    struct kl_value value = decode_value(c->all->decoder, c->all->arena, c->map->value, bytes);
    struct gathered_row *row = row_for_key(c);
    if (c->map->is_counter && row->value && value_is_number(row->value) && value_is_number(&value))
        value.integer = (int64_t)((uint64_t)value.integer + (uint64_t)row->value->integer);
    row->value = arena_copy(c->all->arena, &value, sizeof value);
    return 0;
}

/* The chunks of one key, in one generation, on one CPU. */
static struct chunk **chunks_of(struct collector *c, const uint8_t *key, uint32_t cpu)
{
    struct text owner = { .arena = c->all->arena };
    uint64_t suffix[] = { generation_of(c, key), cpu };
    text_append(&owner, (const char *)key, map_key_size(c->map));
    text_append(&owner, (const char *)suffix, sizeof suffix);
    return (struct chunk **)table_slot(&c->chunks, owner.bytes, owner.length);
}

static int add_chunk(void *context, const uint8_t *key, const uint8_t *bytes,
                     struct kl_error *error)
{
    (void)error;
    struct collector *c = context;
    uint32_t suffix[2];
    if (!takes(c, key, NULL))
        return 0;
    memcpy(suffix, key + c->spec->key_size - sizeof suffix, sizeof suffix);
    struct chunk *chunk = arena_new(c->all->arena, struct chunk),
                 **list = chunks_of(c, key, suffix[0]);
    chunk->number = suffix[1];
    chunk->next = *list;
    memcpy(chunk->bytes, bytes, CHUNK_SIZE);
    *list = chunk;
    return 0;
}

static uint32_t cpu_of_copy(const struct collector *c, const uint8_t *key, int copy)
{
    uint64_t cpu;
    if (!c->spec->has_cpu_in_key)
        return (uint32_t)c->all->backend->cpu_numbers[copy];
    memcpy(&cpu, key + c->spec->key_size - KEY_CPU_SIZE, sizeof cpu);
    return (uint32_t)cpu;
}

static int add_reducer_row(void *context, const uint8_t *key, const uint8_t *bytes,
                           struct kl_error *error)
{
    (void)error;
    struct collector *c = context;
    const struct state_layout *layout = &c->map->state;
    struct gathered_row *row = NULL;
    if (!takes(c, key, bytes))
        return 0;
    for (int copy = 0; copy < c->copies; copy++, bytes += map_row_size(c->map)) {
        uint32_t is_live;
        memcpy(&is_live, bytes + ROW_LIVE, sizeof is_live);
        if (!is_live)
            continue;
        struct piece *piece = arena_alloc(c->all->arena, 1, sizeof *piece + layout->row_size);
        memcpy(piece->bytes, bytes, layout->row_size);
        if (layout->has_chunks) {
            struct chunk **list = chunks_of(c, key, cpu_of_copy(c, key, copy));
            piece->chunks = *list;
            *list = NULL;
        }
        row = row ? row : row_for_key(c);
        piece->next = row->pieces;
        row->pieces = piece;
    }
    return 0;
}

/* Looks the wanted key up in each generation, and for each CPU if that is in the key. */
static int visit_stored_key(struct collector *c, int index, row_visitor *visit,
                            struct kl_error *error)
{
    const struct backend *backend = c->all->backend;
    uint8_t *key = arena_alloc(c->all->arena, 1, c->spec->key_size),
            *values = arena_alloc(c->all->arena, 1, backend_map_values_size(backend, index));
    uint64_t generations = c->map->has_generations ? 2 : 1;
    int cpus = c->spec->has_cpu_in_key ? backend->cpus : 1;
    memcpy(key, c->all->stored_key, map_key_size(c->map));
    for (uint64_t generation = 0; generation < generations; generation++) {
        if (c->map->has_generations)
            memcpy(key + map_key_size(c->map), &generation, sizeof generation);
        for (int i = 0; i < cpus; i++) {
            uint64_t cpu = (uint64_t)backend->cpu_numbers[i];
            if (c->spec->has_cpu_in_key)
                memcpy(key + c->spec->key_size - KEY_CPU_SIZE, &cpu, sizeof cpu);
            if (!backend->ops->look_up(backend, index, key, values) && visit(c, key, values, error))
                return -1;
        }
    }
    return 0;
}

static int read_bpf_map(struct collector *c, int index, struct kl_error *error)
{
    const struct backend *backend = c->all->backend;
    row_visitor *visit = c->map->reducer ? add_reducer_row : add_plain_row;
    if (c->spec->holds_chunks)
        visit = add_chunk;
    c->copies = backend_map_copies(backend, index);
    c->taken.length = 0;
    bool is_direct = c->all->stored_key && c->map->key_length && !c->spec->holds_chunks;
    if (is_direct ? visit_stored_key(c, index, visit, error)
                  : backend_map_each(backend, c->all->arena, index, visit, c, error))
        return -1;
    return c->all->deletes ? backend_map_delete(backend, c->all->arena, index, c->taken.bytes,
                                                c->taken.length / c->spec->key_size, error)
                           : 0;
}

static int read_bpf_maps(struct collector *c, bool of_chunks, struct kl_error *error)
{
    const struct image *image = c->all->backend->image;
    for (int i = 0; i < (int)image->bpf_maps.count; i++) {
        c->spec = &image->bpf_maps.items[i];
        if (c->spec->map == c->map && c->spec->holds_chunks == of_chunks &&
            read_bpf_map(c, i, error))
            return -1;
    }
    return 0;
}

int gather_rows(struct gathering *gathering, struct kl_error *error)
{
    struct backend *backend = gathering->backend;
    struct collector c = { .all = gathering,
                           .map = gathering->map,
                           .generation = -1,
                           .chunks.arena = gathering->arena,
                           .taken.arena = gathering->arena };
    if (!backend)
        return 0;
    if (gathering->deletes && !gathering->wanted && c.map->has_generations &&
        gathering->is_tracing && backend_next_generation(backend, c.map, &c.generation, error))
        return -1;
    /* A row takes its chunks with it, so the chunks are read first. */
    if (read_bpf_maps(&c, true, error) || read_bpf_maps(&c, false, error))
        return -1;
    if (gathering->rows.count)
        c.map->has_had_rows = true;
    return 0;
}

bool gather_state_word(const struct map *map, const struct gathered_row *row, uint64_t *word)
{
    if (row->pieces->next || map->state.has_chunks ||
        map->state.row_size != ROW_HEADER + sizeof *word)
        return false;
    memcpy(word, row->pieces->bytes + ROW_HEADER, sizeof *word);
    return true;
}

static bool is_all_zeros(const uint8_t *bytes, size_t size)
{
    return !bytes[0] && !memcmp(bytes, bytes + 1, size - 1);
}

/* Of the state on top of the stack. No stack has the id 0, so such an element was never set. */
static void fill_values(lua_State *L, const struct gathering *all, const struct state_field *field,
                        const uint8_t *row)
{
    lua_getfield(L, -1, field->name);
    const uint8_t *bytes = row + field->offset;
    for (unsigned i = 1; i <= field->count; i++, bytes += field->width) {
        if (repr_has_stacks(field->repr) && is_all_zeros(bytes, field->width))
            continue;
        struct kl_value value = decode_value(all->decoder, all->arena, field->repr, bytes);
        all->push_item(L, &value);
        lua_rawseti(L, -2, i);
    }
    lua_pop(L, 1);
}

void gather_push_state(lua_State *L, const struct gathering *gathering,
                       const struct gathered_row *row)
{
    const struct map *map = gathering->map;
    for (const struct piece *piece = row->pieces; piece; piece = piece->next) {
        if (piece != row->pieces)
            lua_pushvalue(L, -1);
        reducer_push_state(L, &map->state, piece->bytes);
        vec_each (field, &map->state.fields)
            if (field->repr)
                fill_values(L, gathering, field, piece->bytes);
        for (const struct chunk *chunk = piece->chunks; chunk; chunk = chunk->next)
            reducer_fill_chunk(L, &map->state, chunk->number, chunk->bytes);
        if (piece == row->pieces)
            continue;
        lua_call(L, reducer_prepare_call(L, map, "merge", 2), 1);
        /* Ignoring a merge that returns a new state would give a wrong answer without a word. */
        lua_remove(L, lua_istable(L, -1) ? -2 : -1);
    }
}
