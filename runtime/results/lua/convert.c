/* Moves result values to and from Lua. */
#include "runtime/results/lua/stacks.h"
#include "runtime/results/lua/view.h"

#include <inttypes.h>
#include <stdlib.h>

enum { DEEPEST_RESULT = 16, MOST_RESULT_VALUES = 1000000 };

static void push_field_name(lua_State *L, const struct kl_value *value, size_t i)
{
    const char *name = value->group.names ? value->group.names[i] : NULL;
    if (!name)
        lua_pushinteger(L, (lua_Integer)i + 1);
    else if (!lua_stringtonumber(L, name))
        lua_pushstring(L, name);
}

static void push_group(lua_State *L, const struct kl_value *value, struct text *kinds)
{
    lua_newtable(L);
    for (size_t i = 0; i < value->group.count; i++) {
        push_field_name(L, value, i);
        convert_to_lua(L, &value->group.items[i], kinds);
        lua_rawset(L, -3);
    }
}

static const char *letter_of(const struct kl_value *value)
{
    if (value->kind == KL_VALUE_UNSIGNED)
        return "u";
    if (value->kind == KL_VALUE_ADDRESS)
        return "x";
    if (value->kind == KL_VALUE_STRING && value->string.is_composite)
        return "s";
    return value->kind == KL_VALUE_STRING && value->string.cut ? "c" : "-";
}

void convert_to_lua(lua_State *L, const struct kl_value *value, struct text *kinds)
{
    bool is_group = value->kind == KL_VALUE_LIST || value->kind == KL_VALUE_RECORD;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (kinds && !is_group)
        text_add(kinds, letter_of(value));
    if (is_group)
        push_group(L, value, kinds);
    else if (value->kind == KL_VALUE_NIL)
        lua_pushnil(L);
    else if (value->kind == KL_VALUE_BOOLEAN)
        lua_pushboolean(L, value->integer != 0);
    else if (value->kind == KL_VALUE_STRING)
        lua_pushlstring(L, value->string.bytes, value->string.length);
    else if (value->kind == KL_VALUE_STACK)
        (kinds ? stack_push_handle : stack_push_list)(L, value->stack);
    else
        lua_pushinteger(L, value->integer);
}

void convert_item(lua_State *L, const struct kl_value *value)
{
    char text[24];
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    if (value->kind == KL_VALUE_LIST || value->kind == KL_VALUE_RECORD) {
        lua_newtable(L);
        for (size_t i = 0; i < value->group.count; i++) {
            push_field_name(L, value, i);
            convert_item(L, &value->group.items[i]);
            lua_rawset(L, -3);
        }
    } else if (value->kind == KL_VALUE_ADDRESS ||
               (value->kind == KL_VALUE_UNSIGNED && value->integer < 0)) {
        snprintf(text, sizeof text, value->kind == KL_VALUE_ADDRESS ? "0x%" PRIx64 : "%" PRIu64,
                 (uint64_t)value->integer);
        lua_pushstring(L, text);
    } else {
        convert_to_lua(L, value, NULL);
    }
    if (value->kind == KL_VALUE_STRING && value->string.cut) {
        lua_pushliteral(L, "...");
        lua_concat(L, 2);
    }
}

struct member {
    const char *name;
    struct kl_value value;
};

static struct kl_value convert(struct conversion *c, int depth);

static int by_member_name(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->name, ((const struct member *)b)->name);
}

static bool is_list(lua_State *L, size_t *count)
{
    bool only_positions = true;
    lua_Unsigned length = lua_rawlen(L, -1);
    for (lua_pushnil(L); lua_next(L, -2); lua_pop(L, 1), ++*count)
        only_positions &= lua_isinteger(L, -2) && (lua_Unsigned)lua_tointeger(L, -2) - 1 < length;
    return only_positions && *count == length;
}

static const char *const *convert_record(struct conversion *c, int depth, struct kl_value *items,
                                         size_t count)
{
    struct member *members = arena_array(c->arena, struct member, count), *member = members;
    for (lua_pushnil(c->L); lua_next(c->L, -2); member++) {
        member->value = convert(c, depth + 1);
        lua_pushvalue(c->L, -1);
        if (!lua_isstring(c->L, -1))
            c->problem = "a table with a key that is neither a string nor a number";
        member->name = c->problem ? "" : arena_strdup(c->arena, lua_tostring(c->L, -1));
        lua_pop(c->L, 1);
    }
    qsort(members, count, sizeof *members, by_member_name);
    const char **names = arena_array(c->arena, const char *, count);
    for (size_t i = 0; i < count; i++) {
        names[i] = members[i].name;
        items[i] = members[i].value;
    }
    return names;
}

static struct kl_value convert_table(struct conversion *c, int depth)
{
    size_t count = 0;
    bool as_list = is_list(c->L, &count);
    struct kl_value *items = arena_array(c->arena, struct kl_value, count);
    for (size_t i = 0; as_list && i < count; i++) {
        lua_rawgeti(c->L, -1, (lua_Integer)i + 1);
        items[i] = convert(c, depth + 1);
    }
    const char *const *names = as_list ? NULL : convert_record(c, depth, items, count);
    return (struct kl_value){ .kind = as_list ? KL_VALUE_LIST : KL_VALUE_RECORD,
                              .group = { items, names, count } };
}

/* Pops the value. */
static struct kl_value convert(struct conversion *c, int depth)
{
    lua_State *L = c->L;
    struct kl_value value = { .kind = KL_VALUE_NIL };
    size_t length;
    if (depth > DEEPEST_RESULT || ++c->values > MOST_RESULT_VALUES)
        c->problem = "a table that holds itself, or is too deep or too large";
    else if (lua_isinteger(L, -1))
        value = (struct kl_value){ .kind = KL_VALUE_SIGNED, .integer = lua_tointeger(L, -1) };
    else if (lua_type(L, -1) == LUA_TNUMBER)
        value = (struct kl_value){ .kind = KL_VALUE_FLOAT, .number = lua_tonumber(L, -1) };
    else if (lua_isboolean(L, -1))
        value = (struct kl_value){ .kind = KL_VALUE_BOOLEAN, .integer = lua_toboolean(L, -1) };
    else if (lua_type(L, -1) == LUA_TSTRING && lua_tolstring(L, -1, &length))
        value = (struct kl_value){ .kind = KL_VALUE_STRING,
                                   .string = { arena_strndup(c->arena, lua_tostring(L, -1), length),
                                               length, false } };
    else if ((value.stack = stack_at(L, -1)))
        value.kind = KL_VALUE_STACK;
    else if (lua_istable(L, -1) && !c->problem)
        value = convert_table(c, depth);
    else if (!lua_isnil(L, -1) && !c->problem)
        c->problem = arena_printf(c->arena, "a %s", luaL_typename(L, -1));
    lua_pop(L, 1);
    return value;
}

static void apply_kinds(struct conversion *c, struct kl_value *value)
{
    if (value->kind == KL_VALUE_LIST || value->kind == KL_VALUE_RECORD) {
        for (size_t i = 0; i < value->group.count; i++)
            apply_kinds(c, (struct kl_value *)&value->group.items[i]);
        return;
    }
    char kind = *c->kinds;
    c->kinds += kind != '\0';
    if (value->kind == KL_VALUE_SIGNED && (kind == 'u' || kind == 'x'))
        value->kind = kind == 'u' ? KL_VALUE_UNSIGNED : KL_VALUE_ADDRESS;
    if (value->kind != KL_VALUE_STRING)
        return;
    value->string.cut = kind == 'c';
    value->string.is_composite = kind == 's';
}

struct kl_value convert_from_lua(struct conversion *c)
{
    c->values = 0;
    luaL_checkstack(c->L, 4 * DEEPEST_RESULT + LUA_MINSTACK, NULL);
    struct kl_value value = convert(c, 0);
    if (c->kinds)
        apply_kinds(c, &value);
    return value;
}
