#include "runtime/model/reducer.h"

#include "runtime/base/lua_fields.h"
#include "runtime/base/text.h"
#include "runtime/model/lua_call.h"

#include <lauxlib.h>
#include <stdlib.h>
#include <string.h>

static int push_function(lua_State *L, const struct reducer *reducer, const char *function)
{
    lua_rawgeti(L, LUA_REGISTRYINDEX, reducer->definition);
    int type = lua_getfield(L, -1, function);
    lua_remove(L, -2);
    return type;
}

int reducer_check_call(const struct reducer *reducer, int arguments, struct kl_error *error)
{
    const char *name = reducer->name;
    bool has_few = arguments < reducer->values;
    int limit = reducer->values + (has_few ? 0 : reducer->most_parameters);
    if (!has_few && arguments <= limit)
        return 0;
    error_usage(error, NOWHERE, "the reducer `%s` takes %d argument%s, and gets %d", name, limit,
                limit == 1 ? "" : "s", arguments);
    if (!has_few && (same_string(name, "min") || same_string(name, "max")))
        return error_hint(error, "did you mean `math.%s`?", name);
    return error_hint(error, has_few ? "give each of its values in the call"
                                     : "leave out the rest; a key goes in the map's brackets");
}

static int element_or_zero(lua_State *L)
{
    lua_Integer index = lua_tointeger(L, 2);
    if (index < 1 || index > lua_tointeger(L, lua_upvalueindex(1)))
        return 0;
    lua_pushinteger(L, 0);
    return 1;
}

static int array_length(lua_State *L)
{
    lua_pushvalue(L, lua_upvalueindex(1));
    return 1;
}

static void make_sparse(lua_State *L, unsigned count)
{
    static const luaL_Reg methods[] = { { "__index", element_or_zero },
                                        { "__len", array_length },
                                        { NULL, NULL } };
    if (luaL_newmetatable(L, lua_pushfstring(L, "kprobe.array %d", (int)count))) {
        lua_pushinteger(L, count);
        luaL_setfuncs(L, methods, 1);
    }
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
}

static bool is_long(unsigned count, unsigned width)
{
    return count * width > LONGEST_IN_ROW;
}

void reducer_push_array(lua_State *L, unsigned count, unsigned width)
{
    lua_createtable(L, is_long(count, width) ? 0 : (int)count, 0);
    if (is_long(count, width))
        make_sparse(L, count);
    for (unsigned i = 1; i <= count && !is_long(count, width); i++) {
        lua_pushinteger(L, 0);
        lua_rawseti(L, -2, i);
    }
    lua_getfield(L, LUA_REGISTRYINDEX, ARRAY_WIDTHS);
    lua_pushvalue(L, -2);
    lua_pushinteger(L, width);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

#define VALUE_ARRAY "kprobe.value_array"

void reducer_push_value_array(lua_State *L, unsigned count, enum element_kind kind,
                              unsigned longest)
{
    lua_createtable(L, (int)count, 0);
    for (unsigned i = 1; i <= count; i++) {
        if (kind == ELEMENTS_STRING)
            lua_pushliteral(L, "");
        else
            lua_pushboolean(L, false);
        lua_rawseti(L, -2, i);
    }
    if (luaL_newmetatable(L, lua_pushfstring(L, VALUE_ARRAY " %d %d", (int)kind, (int)longest))) {
        set_integer_field(L, "elements", kind);
        set_integer_field(L, "longest", longest);
    }
    lua_setmetatable(L, -3);
    lua_pop(L, 1);
}

int reducer_prepare_call(lua_State *L, const struct map *map, const char *function, int arguments)
{
    push_function(L, map->reducer, function);
    lua_insert(L, -1 - arguments);

    lua_rawgeti(L, LUA_REGISTRYINDEX, map->parameters);
    int list = lua_gettop(L);
    lua_getfield(L, list, "n");
    int count = (int)lua_tointeger(L, -1);
    lua_pop(L, 1);
    luaL_checkstack(L, count + LUA_MINSTACK, NULL);
    for (int i = 1; i <= count; i++)
        lua_rawgeti(L, list, i);
    lua_remove(L, list);
    return arguments + count;
}

static unsigned array_width(lua_State *L, int index)
{
    int top = lua_gettop(L);
    index = lua_absindex(L, index);
    lua_getfield(L, LUA_REGISTRYINDEX, ARRAY_WIDTHS);
    lua_pushvalue(L, index);
    lua_rawget(L, -2);
    unsigned width = (unsigned)lua_tointeger(L, -1);
    lua_settop(L, top);
    return width;
}

static bool holds_only_zeros(lua_State *L)
{
    bool zeros = true;
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1))
        zeros &= lua_isinteger(L, -1) && lua_tointeger(L, -1) == 0;
    return zeros;
}

/* False unless the value on top of the stack is such an array. */
static bool describe_value_array(lua_State *L, struct state_field *field)
{
    int top = lua_gettop(L);
    bool is_one = luaL_getmetafield(L, top, "__name") == LUA_TSTRING &&
                  starts_with(lua_tostring(L, -1), VALUE_ARRAY);
    if (is_one) {
        luaL_getmetafield(L, top, "elements");
        luaL_getmetafield(L, top, "longest");
        field->elements = (enum element_kind)lua_tointeger(L, -2);
        field->longest = (unsigned)lua_tointeger(L, -1);
        field->count = (unsigned)lua_rawlen(L, top);
        field->width = REPR_WORD;
    }
    lua_settop(L, top);
    return is_one && field->count;
}

/* Describes the key and value on top of the stack. Returns what is wrong with them, or NULL. */
static const char *describe_field(lua_State *L, struct arena *arena, struct state_field *field)
{
    if (lua_type(L, -2) != LUA_TSTRING)
        return "a field without a name";
    field->name = arena_strdup(arena, lua_tostring(L, -2));
    if (lua_isinteger(L, -1)) {
        field->width = sizeof(int64_t);
        field->initial = lua_tointeger(L, -1);
        return NULL;
    }
    if (describe_value_array(L, field))
        return NULL;
    field->width = array_width(L, -1);
    if (!field->width)
        return arena_printf(arena, "a %s in `%s`",
                            lua_type(L, -1) == LUA_TNUMBER ? "float" : luaL_typename(L, -1),
                            field->name);
    field->count = (unsigned)luaL_len(L, -1);
    field->is_chunked = is_long(field->count, field->width);
    if (!field->count || !holds_only_zeros(L))
        return arena_printf(arena, "an array `%s` that is not all zeros", field->name);
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct state_field *)a)->name, ((const struct state_field *)b)->name);
}

int reducer_lay_out(lua_State *L, struct arena *arena, struct map *map, struct kl_error *error)
{
    const struct reducer *reducer = map->reducer;
    struct state_layout *layout = &map->state;
    int top = lua_gettop(L);
    if (protected_call(L, reducer_prepare_call(L, map, "init", 0), 1, error))
        return -1;

    const char *problem = lua_istable(L, -1) ? NULL : "no table";
    for (lua_pushnil(L); !problem && lua_next(L, top + 1); lua_pop(L, 1)) {
        struct state_field field = { 0 };
        problem = describe_field(L, arena, &field);
        vec_push(arena, &layout->fields, field);
    }
    lua_settop(L, top);
    if (problem) {
        error_usage(error, reducer->where, "`init` of the reducer `%s` returns %s", reducer->name,
                    problem);
        if (starts_with(problem, "a float"))
            return error_hint(
                error, "keep integers, such as 0 or math.maxinteger, and divide in `result`; "
                       "with where = \"user\" a state can hold floats");
        return error_hint(error, "a state is a table of named integers and `array(n)` fields");
    }

    if (layout->fields.count)
        qsort(layout->fields.items, layout->fields.count, sizeof *layout->fields.items, by_name);
    return reducer_place_fields(map, error);
}

int reducer_place_fields(struct map *map, struct kl_error *error)
{
    const struct reducer *reducer = map->reducer;
    struct state_layout *layout = &map->state;
    size_t size = ROW_HEADER, chunked = 0;
    bool has_values = false;
    vec_each (field, &layout->fields) {
        if (field->is_chunked) {
            layout->has_chunks = true;
            field->offset = (unsigned)chunked;
            chunked += round_up((size_t)field->width * field->count, CHUNK_SIZE);
            continue;
        }
        field->offset = (unsigned)size;
        size += round_up((size_t)field->width * (field->count ? field->count : 1), 8);
        has_values |= field->elements != ELEMENTS_INTEGER;
        map->needs_lock |= field->initial != 0 || has_values;
    }
    if (size > MAX_ROW_SIZE) {
        error_usage(error, reducer->where,
                    "the state of the reducer `%s` takes %zu bytes, and the kernel allows %d",
                    reducer->name, size - ROW_HEADER, MAX_ROW_SIZE - ROW_HEADER);
        if (has_values)
            return error_hint(error, "keep fewer items, or read shorter strings: str(p, 64)");
        return error_hint(
            error, "join its arrays into one, because an array of more than 2 KiB is stored apart");
    }
    layout->row_size = (unsigned)size;
    return 0;
}

static lua_Integer read_element(const uint8_t *bytes, unsigned width)
{
    uint32_t half;
    int64_t word;
    if (width == sizeof(uint8_t))
        return *bytes;
    if (width == sizeof half) {
        memcpy(&half, bytes, sizeof half);
        return half;
    }
    memcpy(&word, bytes, sizeof word);
    return word;
}

void reducer_push_state(lua_State *L, const struct state_layout *layout, const uint8_t *row)
{
    lua_createtable(L, 0, (int)layout->fields.count);
    vec_each (field, &layout->fields) {
        const uint8_t *bytes = row + field->offset;
        if (field->elements)
            reducer_push_value_array(L, field->count, field->elements, field->longest);
        else if (field->count)
            reducer_push_array(L, field->count, field->width);
        else
            lua_pushinteger(L, read_element(bytes, field->width));
        for (unsigned i = 0; i < field->count && !field->is_chunked && !field->elements; i++) {
            lua_pushinteger(L, read_element(bytes + (size_t)i * field->width, field->width));
            lua_rawseti(L, -2, i + 1);
        }
        lua_setfield(L, -2, field->name);
    }
}

void reducer_fill_chunk(lua_State *L, const struct state_layout *layout, uint32_t chunk,
                        const uint8_t *bytes)
{
    vec_each (field, &layout->fields) {
        size_t start = (size_t)chunk * CHUNK_SIZE - field->offset;
        if (!field->is_chunked || start >= (size_t)field->count * field->width)
            continue;
        lua_getfield(L, -1, field->name);
        for (unsigned at = 0; at < CHUNK_SIZE; at += field->width) {
            lua_Integer element = read_element(bytes + at, field->width);
            if (!element)
                continue;
            lua_pushinteger(L, element);
            lua_rawseti(L, -2, (lua_Integer)((start + at) / field->width) + 1);
        }
        lua_pop(L, 1);
    }
}
