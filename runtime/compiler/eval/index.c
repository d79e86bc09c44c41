/* Indexing. Local and frozen tables are handled here, and other objects are passed on. */
#include "runtime/compiler/eval/eval.h"

#include <lauxlib.h>
#include <stdlib.h>

enum { MOST_SEARCHED = 256, DEEPEST_INHERITANCE = 32 };

const char *eval_field_name(struct eval *ev, struct value key, const char *object)
{
    if (key.may != MAY_PAYLOAD || !value_is_lua(key, LUA_TSTRING))
        eval_fail(ev, "write it as x.name", "a field of %s must be named by a constant string",
                  object);
    return key.constant->string;
}

struct ir_inst *eval_element(struct eval *ev, struct state *s, struct value key, int first,
                             unsigned count, unsigned width)
{
    struct ir_inst *index = eval_integer(ev, s, key, "index an array with");
    struct builder *b = at(ev, s);
    index = build_op_imm(b, IR_ADD, index, -first);
    const char *cause =
        arena_printf(ev->arena, "an index is outside %d to %u", first, count - 1 + (unsigned)first);
    eval_trap_if(ev, s, IR_UGE, index, build_const(b, count), cause);
    return build_op_imm(b, IR_MUL, build_clamp(b, index, (int)count - 1), width);
}

static bool is_fixed_key(struct value key)
{
    return value_is_known(key) ||
           (key.may == MAY_PAYLOAD && (key.kind == V_TABLE || key.kind == V_CLOSURE));
}

struct table_field *table_field(struct eval *ev, struct local_table *table, struct value key,
                                bool create)
{
    int64_t whole;
    if (value_whole_float(key, &whole))
        key = value_int(ev, whole);
    if (value_is_lua(key, LUA_TNUMBER))
        eval_no_floats(ev);
    vec_each (field, &table->fields)
        if (field->key.may == key.may &&
            (key.may != MAY_PAYLOAD ||
             (field->key.ir == key.ir && field->key.object == key.object)))
            return field;
    if (!create)
        return NULL;
    vec_push(ev->arena, &table->fields, (struct table_field){ key, ++ev->cell_count });
    return &table->fields.items[table->fields.count - 1];
}

static int by_key(const void *left, const void *right)
{
    const struct value *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind - b->kind;
    if (a->kind == V_INT)
        return (a->ir->imm > b->ir->imm) - (a->ir->imm < b->ir->imm);
    if (value_is_lua(*a, LUA_TSTRING) && value_is_lua(*b, LUA_TSTRING))
        return strcmp(a->constant->string, b->constant->string);
    return a->kind == V_CONST ? a->constant->type - b->constant->type : a->may - b->may;
}

/* A key that is known only at run time is compared with each of the table's. They are sorted,
 * because Lua's own order changes from run to run. */
value_list table_keys(struct eval *ev, struct value table)
{
    value_list keys = { 0 };
    if (table.kind == V_TABLE) {
        vec_each (field, &table.table->fields)
            vec_push(ev->arena, &keys, field->key);
    } else {
        value_to_lua(ev, table);
        for (lua_pushnil(ev->L); lua_next(ev->L, -2); lua_pop(ev->L, 1)) {
            lua_pushvalue(ev->L, -2);
            vec_push(ev->arena, &keys, value_from_lua(ev));
        }
        lua_pop(ev->L, 1);
        if (keys.count)
            qsort(keys.items, keys.count, sizeof *keys.items, by_key);
    }
    if (keys.count > MOST_SEARCHED)
        eval_fail(ev, "index it with a constant, or make it smaller",
                  "this table has %zu entries, and a handler can search at most %d", keys.count,
                  MOST_SEARCHED);
    return keys;
}

/* Takes the paths on which `key` equals `candidate` out of `*rest`. */
static struct state *take_matching(struct eval *ev, struct state **rest, struct value key,
                                   struct value candidate)
{
    struct state *matching = NULL, *others = NULL;
    for (struct state *s; (s = states_take(rest));) {
        struct fork fork = eval_compare(ev, s, LUA_OPEQ, key, candidate);
        matching = states_join(fork.yes, matching);
        others = states_join(fork.no, others);
    }
    *rest = others;
    return matching;
}

static struct state *get_inherited(struct eval *ev, struct state *s, struct value object,
                                   struct value key, int depth);

static struct state *get_fixed(struct eval *ev, struct state *s, struct value table,
                               struct value key, int depth)
{
    struct value v = value_nil();
    if (table.kind == V_TABLE) {
        const struct table_field *field = table_field(ev, table.table, key, false);
        v = field ? state_cell(s, field->cell) : v;
    } else if (value_is_known(key)) {
        value_to_lua(ev, table);
        value_to_lua(ev, key);
        lua_rawget(ev->L, -2);
        v = value_from_lua(ev);
        lua_pop(ev->L, 1);
    }
    if (table.kind == V_CONST && v.may == MAY_NIL)
        return get_inherited(ev, s, table, key, depth);
    v.name = value_is_lua(key, LUA_TSTRING) ? key.constant->string : NULL;
    return state_push(ev, s, v);
}

static struct state *get_from_table(struct eval *ev, struct state *s, struct value table,
                                    struct value key, int depth)
{
    if (is_fixed_key(key))
        return get_fixed(ev, s, table, key, depth);

    struct state *results = NULL, *rest = s;
    value_list keys = table_keys(ev, table);
    vec_each (candidate, &keys)
        for (struct state *matching = take_matching(ev, &rest, key, *candidate);
             (s = states_take(&matching));)
            results = states_join(get_fixed(ev, s, table, *candidate, depth), results);
    while ((s = states_take(&rest)))
        results = states_join(get_inherited(ev, s, table, key, depth), results);
    for (s = results; s; s = s->next)
        s->stack.items[s->stack.count - 1].depends_on_event = true;
    return results;
}

static bool is_snapshot(lua_State *L)
{
    int top = lua_gettop(L);
    bool found = luaL_getmetafield(L, -1, "__name") == LUA_TSTRING &&
                 same_string(lua_tostring(L, -1), "kprobe.snapshot");
    lua_settop(L, top);
    return found;
}

static struct state *get_inherited(struct eval *ev, struct state *s, struct value object,
                                   struct value key, int depth)
{
    struct value fallback = value_nil();
    if (object.kind == V_CONST) {
        value_to_lua(ev, object);
        if (is_snapshot(ev->L))
            eval_fail(ev, "copy its rows to a plain map() or a table",
                      "a handler cannot read what drain() or regroup() gave");
        if (luaL_getmetafield(ev->L, -1, "__index") != LUA_TNIL)
            fallback = value_from_lua(ev);
        lua_pop(ev->L, 1);
    }
    if (value_is_lua(fallback, LUA_TFUNCTION))
        return eval_apply(ev, s, fallback, 2, (struct value[]){ object, key });
    if (depth > DEEPEST_INHERITANCE)
        eval_fail(ev, "take the circle out of its metatables",
                  "this table's chain of `__index` tables does not end");
    if (value_is_lua(fallback, LUA_TTABLE))
        return get_from_table(ev, s, fallback, key, depth + 1);

    struct value missing = value_nil();
    missing.name = value_is_lua(key, LUA_TSTRING) ? key.constant->string : NULL;
    return state_push(ev, s, missing);
}

struct state *eval_get(struct eval *ev, struct state *s, struct value object, struct value key)
{
    if (object.kind == V_POINTER && !(object.may & MAY_BOOLEAN) && memory_is_lenient(ev))
        object.may = MAY_PAYLOAD;
    if (!eval_require(ev, s, &object, "index"))
        return NULL;
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map)
        return map_get(ev, s, map, key);
    if (object.kind == V_TABLE || value_is_lua(object, LUA_TTABLE))
        return get_from_table(ev, s, object, key, 0);
    if (value_is_text(object))
        return get_inherited(ev, s, value_string(ev, ""), key, 0);
    if (object.kind == V_EVENT || object.kind == V_ARGS || object.kind == V_REGISTERS ||
        object.kind == V_ARGS_ARRAY)
        return event_get(ev, s, object, key);
    if (object.kind == V_STATE || object.kind == V_STATE_ARRAY)
        return reduce_get(ev, s, object, key);
    if (object.kind == V_POINTER)
        return pointer_get(ev, s, object, key);
    eval_misuse(ev, "index", object);
}

static struct state *set_in_table(struct eval *ev, struct state *s, struct value table,
                                  struct value key, struct value v)
{
    if (key.may == MAY_NIL && !eval_require(ev, s, &key, "index a table with"))
        return NULL;
    if (is_fixed_key(key)) {
        state_set_cell(ev, s, table_field(ev, table.table, key, true)->cell, v);
        return s;
    }

    struct state *results = NULL, *rest = s;
    value_list keys = table_keys(ev, table);
    if (!keys.count)
        eval_fail(ev, "use a map, or give the table all its keys when it is made",
                  "a local table cannot gain a key that is known only at run time");
    vec_each (candidate, &keys)
        for (struct state *matching = take_matching(ev, &rest, key, *candidate);
             (s = states_take(&matching));)
            results = states_join(set_in_table(ev, s, table, *candidate, v), results);
    while ((s = states_take(&rest)))
        eval_trap(ev, s, "a local table cannot gain a key at run time");
    return results;
}

struct state *eval_set(struct eval *ev, struct state *s, struct value object, struct value key,
                       struct value v)
{
    if (!eval_require(ev, s, &object, "index"))
        return NULL;
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map)
        return map_set(ev, s, map, key, v);
    if (object.kind == V_TABLE)
        return set_in_table(ev, s, object, key, v);
    if (object.kind == V_STATE || object.kind == V_STATE_ARRAY)
        return reduce_set(ev, s, object, key, v);
    if (object.kind == V_POINTER)
        eval_fail(ev, "keep the value in a map",
                  "a handler cannot write to the memory that it traces");
    if (!value_is_lua(object, LUA_TTABLE))
        eval_misuse(ev, "assign to a field of", object);
    if (object.name && same_string(object.name, "_ENV") && value_is_lua(key, LUA_TSTRING))
        eval_fail(ev, "declare it `local`, or keep changing values in a map",
                  "a handler cannot assign to the global `%s`", key.constant->string);
    eval_fail(ev,
              "what a handler reaches outside itself is frozen; keep changing values in a map()",
              "a handler cannot change the table `%s`", object.name ? object.name : "?");
}

static struct state *local_length(struct eval *ev, struct state *s, struct local_table *table)
{
    struct state *results = NULL;
    for (int length = 0; s; length++) {
        const struct table_field *field = table_field(ev, table, value_int(ev, length + 1), false);
        struct fork is_end =
            state_split(ev, s, field ? state_cell(s, field->cell) : value_nil(), MAY_NIL);
        results = states_join(state_push(ev, is_end.yes, value_int(ev, length)), results);
        s = is_end.no;
    }
    return results;
}

static int apply_length(lua_State *L)
{
    lua_len(L, 1);
    return 1;
}

struct state *eval_length(struct eval *ev, struct state *s, struct value object)
{
    const char *action = "take the length of";
    if (!eval_require(ev, s, &object, action))
        return NULL;
    struct map *map = value_object(ev, object, MAP_METATABLE);
    if (map)
        return map_length(ev, s, map);
    if (object.kind == V_TABLE)
        return local_length(ev, s, object.table);
    if (object.kind == V_STATE_ARRAY)
        return state_push(ev, s, value_int(ev, object.state_field->count));
    if (object.kind == V_ARGS_ARRAY)
        return state_push(ev, s, value_of(V_INT, arguments_length(ev, s, object.field), NULL));
    if (object.kind == V_STRING)
        return eval_apply(ev, s, support_get(ev, "string.len"), 1, &object);
    if (object.kind == V_POINTER && pointer_target(ev, object)->kind == CTYPE_ARRAY)
        return state_push(ev, s, value_int(ev, pointer_target(ev, object)->count));
    if (!value_is_lua(object, LUA_TTABLE) && !value_is_lua(object, LUA_TSTRING))
        eval_misuse(ev, action, object);
    lua_pushcfunction(ev->L, apply_length);
    value_to_lua(ev, object);
    return eval_in_lua(ev, s, 1);
}
