/* Reads a map's rows out of the kernel: names their keys, and joins those that then read the same.
 * lua/kprobe/maps.lua describes the rows that this makes. */
#include "runtime/model/reducer.h"
#include "runtime/trace/api/api.h"

struct chunk {
    struct chunk *next;
    uint32_t number;
    uint8_t bytes[CHUNK_SIZE];
};

struct collector {
    struct kl_tracer *tracer;
    lua_State *L;
    struct arena *arena;
    struct map *map;
    const struct store *store;
    int copies;
    int rows; /* a list on Lua's stack */
    struct table by_identity, chunks;
    struct text identity, kinds;
    struct kl_value key[MAX_KEY_PARTS];

    struct text *wanted; /* the identity of the only key to read, or NULL */
    int generation;      /* the only one to read, or -1 */
    struct text taken;   /* the store's keys that were read */
};

/* What makes two keys the same is what they print as: trimmed stacks, and names for addresses. */
static void identify(struct text *identity, const struct kl_value *key, size_t length)
{
    identity->length = 0;
    for (const struct kl_value *part = key; part < key + length; part++) {
        bool is_string = part->kind == KL_VALUE_STRING;
        int64_t word = is_string ? (int64_t)(2 * part->string.length + part->string.cut)
                       : part->kind == KL_VALUE_STACK ? (intptr_t)part->stack
                                                      : part->integer;
        text_add(identity, is_string ? "s" : "w");
        text_append(identity, (const char *)&word, sizeof word);
        if (is_string)
            text_append(identity, part->string.bytes, part->string.length);
    }
}

static uint64_t generation_of(const struct collector *c, const uint8_t *key)
{
    uint32_t index = 0;
    uint64_t generation = 0;
    if (c->store->type == BPF_MAP_TYPE_PERCPU_ARRAY)
        memcpy(&index, key, sizeof index);
    else if (c->map->has_generations)
        memcpy(&generation, key + map_key_size(c->map), sizeof generation);
    return generation + index;
}

/* Decodes the key, and notes it for deleting. */
static bool takes(struct collector *c, const uint8_t *key)
{
    if (c->generation >= 0 && generation_of(c, key) != (uint64_t)c->generation)
        return false;
    const uint8_t *part = key;
    for (size_t i = 0; i < c->map->key_length; part += c->map->key[i++].size)
        c->key[i] = value_decode(c->tracer, c->arena, c->map->key[i], part);
    identify(&c->identity, c->key, c->map->key_length);
    if (c->wanted &&
        (c->wanted->length != c->identity.length ||
         memcmp(text_string(c->wanted), text_string(&c->identity), c->identity.length) != 0))
        return false;
    text_append(&c->taken, (const char *)key, c->store->key_size);
    return true;
}

static void set_kinds(struct collector *c, const char *name)
{
    if (text_string(&c->kinds)[strspn(text_string(&c->kinds), "-")] && c->kinds.length) {
        lua_pushstring(c->L, c->kinds.bytes);
        lua_setfield(c->L, -2, name);
    }
    c->kinds.length = 0;
}

static void push_row(struct collector *c)
{
    void **slot = table_slot(&c->by_identity, text_string(&c->identity), c->identity.length);
    if (!*slot) {
        *slot = arena_copy(c->arena, &c->by_identity.count, sizeof c->by_identity.count);
        lua_createtable(c->L, (int)c->map->key_length, 2);
        for (size_t i = 0; i < c->map->key_length; i++) {
            convert_to_lua(c->L, &c->key[i], &c->kinds);
            lua_rawseti(c->L, -2, (lua_Integer)i + 1);
        }
        set_kinds(c, "key_kinds");
        lua_rawseti(c->L, c->rows, (lua_Integer) * (size_t *)*slot);
    }
    lua_rawgeti(c->L, c->rows, (lua_Integer) * (size_t *)*slot);
}

static int add_plain_row(void *context, const uint8_t *key, const uint8_t *bytes,
                         struct kl_error *error)
{
    (void)error;
    struct collector *c = context;
    if (!takes(c, key))
        return 0;
    struct kl_value value = value_decode(c->tracer, c->arena, c->map->value, bytes);
    push_row(c);
    if (lua_getfield(c->L, -1, "value") == LUA_TNUMBER && c->map->is_counter &&
        value_is_number(&value))
        value.integer = (int64_t)((uint64_t)value.integer + (uint64_t)lua_tointeger(c->L, -1));
    lua_pop(c->L, 1);
    convert_to_lua(c->L, &value, &c->kinds);
    lua_setfield(c->L, -2, "value");
    set_kinds(c, "value_kinds");
    lua_pop(c->L, 1);
    return 0;
}

/* The chunks of one key, in one generation, on one CPU. */
static struct chunk **chunks_of(struct collector *c, const uint8_t *key, uint32_t cpu)
{
    struct text owner = { .arena = c->arena };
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
    if (!takes(c, key))
        return 0;
    memcpy(suffix, key + c->store->key_size - sizeof suffix, sizeof suffix);
    struct chunk *chunk = arena_new(c->arena, struct chunk), **list = chunks_of(c, key, suffix[0]);
    chunk->number = suffix[1];
    chunk->next = *list;
    memcpy(chunk->bytes, bytes, CHUNK_SIZE);
    *list = chunk;
    return 0;
}

/* Folds the state on top of the stack into that of the row under it. */
static int merge_state(struct collector *c, struct kl_error *error)
{
    if (lua_getfield(c->L, -2, "state") == LUA_TNIL) {
        lua_pop(c->L, 1);
    } else {
        lua_insert(c->L, -2);
        if (reducer_call(c->L, c->map, "merge", 2, error))
            return -1;
    }
    /* Ignoring a merge that returns a new state would give a wrong answer without a word. */
    if (lua_istable(c->L, -1))
        lua_setfield(c->L, -2, "state");
    lua_settop(c->L, c->rows);
    return 0;
}

static int add_reducer_row(void *context, const uint8_t *key, const uint8_t *bytes,
                           struct kl_error *error)
{
    struct collector *c = context;
    const struct state_layout *layout = &c->map->state;
    if (!takes(c, key))
        return 0;
    for (int cpu = 0; cpu < c->copies; cpu++, bytes += layout->row_size) {
        uint32_t is_live;
        memcpy(&is_live, bytes + ROW_LIVE, sizeof is_live);
        if (!is_live)
            continue;
        push_row(c);
        reducer_push_state(c->L, layout, bytes);
        for (struct chunk **list = layout->has_chunks ? chunks_of(c, key, (uint32_t)cpu) : NULL;
             list && *list; *list = (*list)->next)
            reducer_fill_chunk(c->L, layout, (*list)->number, (*list)->bytes);
        if (merge_state(c, error))
            return -1;
    }
    return 0;
}

/* `key` is the wanted one as it is stored, or NULL if the store must be searched. */
static int read_store(struct collector *c, int index, uint8_t *key, bool deletes,
                      struct kl_error *error)
{
    const struct loaded *loaded = &c->tracer->loaded;
    store_visitor *visit = c->store->holds_chunks ? add_chunk
                           : c->map->reducer      ? add_reducer_row
                                                  : add_plain_row;
    c->copies = store_copies(loaded, index);
    c->taken.length = 0;
    bool is_direct = key && c->map->key_length && !c->store->holds_chunks;
    for (uint64_t generation = 0; is_direct && generation <= c->map->has_generations;
         generation++) {
        memcpy(key + map_key_size(c->map), &generation, sizeof generation);
        const uint8_t *values = store_read(loaded, c->arena, index, key);
        if (values && visit(c, key, values, error))
            return -1;
    }
    if (!is_direct && store_each(loaded, c->arena, index, visit, c, error))
        return -1;
    return deletes ? store_delete(loaded, c->arena, index, c->taken.bytes,
                                  c->taken.length / c->store->key_size, error)
                   : 0;
}

static int collect(struct collector *c, bool deletes, bool has_key, struct kl_error *error)
{
    struct loaded *loaded = &c->tracer->loaded;
    uint8_t *key = has_key ? arena_array(c->arena, uint8_t, map_key_size(c->map) + 8) : NULL;
    if (has_key) {
        struct conversion conversion = { c->tracer, c->L, c->arena, NULL, 0, NULL };
        lua_pushvalue(c->L, 3);
        struct kl_value parts = convert_from_lua(&conversion);
        c->wanted = arena_new(c->arena, struct text);
        c->wanted->arena = c->arena;
        identify(c->wanted, parts.group.items, parts.group.count);
        key = encode_key(c->L, 3, c->map, key) ? NULL : key;
    } else if (deletes && c->map->has_generations && c->tracer->is_tracing &&
               loaded_next_generation(loaded, c->map, &c->generation, error)) {
        return -1;
    }
    for (int chunks = 1; chunks >= 0; chunks--) {
        for (int i = 0; i < (int)loaded->image->stores.count; i++) {
            c->store = &loaded->image->stores.items[i];
            if (c->store->map == c->map && c->store->holds_chunks == chunks &&
                read_store(c, i, key, deletes, error))
                return -1;
        }
    }
    return 0;
}

/* (map, deletes, key?) gives a list of rows. */
static int read_rows(lua_State *L)
{
    struct kl_tracer *tracer = api_tracer(L);
    struct arena arena = api_arena(tracer);
    struct collector c = { .tracer = tracer,
                           .L = L,
                           .arena = &arena,
                           .map = api_map(L),
                           .rows = 4,
                           .generation = -1,
                           .by_identity.arena = &arena,
                           .chunks.arena = &arena,
                           .identity.arena = &arena,
                           .kinds.arena = &arena,
                           .taken.arena = &arena };
    struct kl_error error;
    lua_settop(L, 3);
    lua_newtable(L);
    int status =
        tracer->is_loaded ? collect(&c, lua_toboolean(L, 2), lua_istable(L, 3), &error) : 0;
    arena_free(&arena);
    return status ? raise_in_lua(L, &error) : 1;
}

static bool is_in_kernel(const struct kl_tracer *tracer, const struct map *map)
{
    vec_each (store, &tracer->image.stores)
        if (store->map == map)
            return tracer->is_loaded;
    return false;
}

/* (map) gives what lua/kprobe/maps.lua calls a MapFacts. */
static int describe(lua_State *L)
{
    const struct kl_tracer *tracer = api_tracer(L);
    const struct map *map = api_map(L);
    uint64_t limit = map->max_keys ? map->max_keys : tracer->options.max_keys;
    lua_newtable(L);
    lua_pushstring(L, map->name);
    lua_setfield(L, -2, "name");
    lua_getiuservalue(L, 1, 1);
    lua_setfield(L, -2, "options");
    lua_pushinteger(L, limit ? (lua_Integer)limit : DEFAULT_ROWS);
    lua_setfield(L, -2, "max_keys");
    lua_pushboolean(L, is_in_kernel(tracer, map));
    lua_setfield(L, -2, "is_in_kernel");
    lua_pushboolean(L, map->is_counter);
    lua_setfield(L, -2, "is_counter");
    if (map->has_key_shape) {
        lua_pushinteger(L, (lua_Integer)map->key_length);
        lua_setfield(L, -2, "key_length");
        lua_newtable(L);
        for (size_t i = 0; i < map->key_length; i++) {
            lua_pushstring(L, map->key_names[i] ? map->key_names[i] : "");
            lua_rawseti(L, -2, (lua_Integer)i + 1);
        }
        lua_setfield(L, -2, "key_names");
    }
    if (map->reducer) {
        lua_rawgeti(L, LUA_REGISTRYINDEX, map->reducer->definition);
        lua_setfield(L, -2, "reducer");
        lua_rawgeti(L, LUA_REGISTRYINDEX, map->parameters);
        lua_setfield(L, -2, "parameters");
    }
    return 1;
}

/* (map) counts an update that found no room in user space. */
static int lose(lua_State *L)
{
    api_map(L)->lost_in_user_space++;
    return 0;
}

/* (array) gives the bytes in one element, or nil if `array` did not make it. */
static int width(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, ARRAY_WIDTHS);
    lua_pushvalue(L, 1);
    lua_rawget(L, -2);
    return 1;
}

const luaL_Reg rows_natives[] = { { "read", read_rows },
                                  { "describe", describe },
                                  { "lose", lose },
                                  { "width", width },
                                  { NULL, NULL } };
