/* Gives lua/kprobe/maps.lua, which describes them, a map's rows and facts. */
#include "runtime/model/reducer.h"
#include "runtime/results/lua/view.h"
#include "runtime/results/repr/encode.h"

static void set_kinds(lua_State *L, struct text *kinds, const char *name)
{
    if (text_string(kinds)[strspn(text_string(kinds), "-")] && kinds->length) {
        lua_pushstring(L, kinds->bytes);
        lua_setfield(L, -2, name);
    }
    kinds->length = 0;
}

static void push_row(lua_State *L, const struct gathering *all, const struct gathered_row *row,
                     struct text *kinds)
{
    const struct map *map = all->map;
    lua_createtable(L, (int)map->key_length, 2);
    for (size_t i = 0; i < map->key_length; i++) {
        convert_to_lua(L, &row->key[i], kinds);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    set_kinds(L, kinds, "key_kinds");
    if (map->reducer)
        gather_push_state(L, all, row);
    else
        convert_to_lua(L, row->value, kinds);
    lua_setfield(L, -2, map->reducer ? "state" : "value");
    set_kinds(L, kinds, "value_kinds");
}

/* False if no row can have the key, which is the third argument. */
static bool want_key(lua_State *L, struct gathering *all)
{
    struct conversion conversion = { .L = L, .arena = all->arena };
    uint8_t *stored = arena_array(all->arena, uint8_t, map_key_size(all->map));
    lua_pushvalue(L, 3);
    struct kl_value parts = convert_from_lua(&conversion);
    if (parts.kind != KL_VALUE_LIST || parts.group.count != all->map->key_length)
        return false;
    all->wanted = parts.group.items;
    all->stored_key = encode_key(L, 3, all->map, stored) ? NULL : stored;
    return true;
}

/* (map, deletes, key?) gives a list of rows. */
static int read_rows(lua_State *L)
{
    lua_settop(L, 3);
    struct gathering all = view_gathering(L);
    all.deletes = lua_toboolean(L, 2);
    struct text kinds = { .arena = all.arena };
    struct kl_error error;
    if ((!lua_istable(L, 3) || want_key(L, &all)) && gather_rows(&all, &error))
        return raise_in_lua(L, &error);
    lua_createtable(L, (int)all.rows.count, 0);
    for (size_t i = 0; i < all.rows.count; i++) {
        push_row(L, &all, &all.rows.items[i], &kinds);
        lua_rawseti(L, -2, (lua_Integer)i + 1);
    }
    return 1;
}

static bool is_in_kernel(const struct lua_view *view, const struct map *map)
{
    if (!view->is_loaded)
        return false;
    vec_each (spec, &view->source->backend->image->bpf_maps)
        if (spec->map == map)
            return true;
    return false;
}

/* (map) gives what lua/kprobe/maps.lua calls a MapFacts. */
static int describe(lua_State *L)
{
    const struct lua_view *view = view_of(L);
    const struct map *map = view_map(L);
    uint64_t limit = map->max_keys ? map->max_keys : view->source->options->max_keys;
    lua_newtable(L);
    lua_pushstring(L, map->name);
    lua_setfield(L, -2, "name");
    lua_getiuservalue(L, 1, 1);
    lua_setfield(L, -2, "options");
    lua_pushinteger(L, limit ? (lua_Integer)limit : DEFAULT_ROWS);
    lua_setfield(L, -2, "max_keys");
    lua_pushboolean(L, is_in_kernel(view, map));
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
    view_map(L)->lost_in_user_space++;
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
