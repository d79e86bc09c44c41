/* Indexing. Local and frozen tables are handled here, and other objects are passed on. */
#include "runtime/compiler/eval/compare.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/fold.h"
#include "runtime/compiler/eval/row_copies.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"

enum { DEEPEST_INHERITANCE = 32 };

static bool is_fixed_key(struct value key)
{
    return value_is_known(key) ||
           (key.may == MAY_PAYLOAD && (key.kind == V_TABLE || key.kind == V_CLOSURE));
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
    struct value v = table_get_raw(ev, s, table, key);
    if (!(v.may & MAY_NIL) || table_metafield(ev, s, table, "__index").may == MAY_NIL)
        return state_push(ev, s, v);
    struct fork is_nil = state_split(ev, s, v, MAY_NIL);
    v.may &= ~MAY_NIL;
    return states_join(get_inherited(ev, is_nil.yes, table, key, depth),
                       state_push(ev, is_nil.no, v));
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

static void check_chain(struct eval *ev, const char *metafield, int depth)
{
    if (depth > DEEPEST_INHERITANCE)
        eval_fail(ev, "take the circle out of its metatables",
                  "this table's chain of `%s` tables does not end", metafield);
}

static struct state *get_inherited(struct eval *ev, struct state *s, struct value object,
                                   struct value key, int depth)
{
    struct value fallback = table_metafield(ev, s, object, "__index");
    if (value_is_function(fallback))
        return eval_apply(ev, s, fallback, 2, (struct value[]){ object, key });
    check_chain(ev, "__index", depth);
    if (value_is_table(fallback))
        return get_from_table(ev, s, fallback, key, depth + 1);
    if (fallback.may != MAY_NIL)
        return eval_get(ev, s, fallback, key);

    struct value missing = value_nil();
    missing.name = value_is_lua(key, LUA_TSTRING) ? key.constant->string : NULL;
    return state_push(ev, s, missing);
}

static struct state *get_from_string(struct eval *ev, struct state *s, struct value text,
                                     struct value key)
{
    struct value metatable = table_metatable(ev, s, value_string(ev, "")), methods = value_nil();
    if (metatable.may != MAY_NIL)
        methods = table_get_raw(ev, s, metatable, value_string(ev, "__index"));
    if (value_is_function(methods))
        return eval_apply(ev, s, methods, 2, (struct value[]){ text, key });
    if (!value_is_table(methods))
        eval_misuse(ev, "index", text);
    return get_from_table(ev, s, methods, key, 0);
}

struct state *eval_get(struct eval *ev, struct state *s, struct value object, struct value key)
{
    if (object.kind == V_POINTER && !(object.may & MAY_BOOLEAN) && eval_is_lenient(ev))
        object.may = MAY_PAYLOAD;
    if (!eval_require(ev, s, &object, "index"))
        return NULL;

    if (value_is_table(object))
        return get_from_table(ev, s, object, key, 0);
    if (value_is_text(object) && !value_is_copy(object))
        return get_from_string(ev, s, object, key);
    return ev->cc->lowering->get(ev, s, object, key);
}

static _Noreturn void refuse_change(struct eval *ev, struct value table, struct value key)
{
    if (table.name && same_string(table.name, "_ENV") && value_is_lua(key, LUA_TSTRING))
        eval_fail(ev, "declare it `local`, or keep changing values in a map",
                  "a handler cannot assign to the global `%s`", key.constant->string);
    eval_fail(ev,
              "what a handler reaches outside itself is frozen; keep changing values in a map()",
              "a handler cannot change the table `%s`", table.name ? table.name : "?");
}

static struct state *set_in_table(struct eval *ev, struct state *s, struct value table,
                                  struct value key, struct value v, int depth);

/* For a key that the table lacks, where it has `__newindex`. */
static struct state *set_inherited(struct eval *ev, struct state *s, struct value table,
                                   struct value key, struct value v, int depth)
{
    struct value fallback = table_metafield(ev, s, table, "__newindex");
    check_chain(ev, "__newindex", depth);
    if (value_is_table(fallback))
        return set_in_table(ev, s, fallback, key, v, depth + 1);
    if (!value_is_function(fallback))
        return eval_set(ev, s, fallback, key, v);
    struct state *list = eval_apply(ev, s, fallback, 3, (struct value[]){ table, key, v });
    for (s = list; s; s = s->next)
        state_pop(s);
    return list;
}

static struct state *set_fixed(struct eval *ev, struct state *s, struct value table,
                               struct value key, struct value v, int depth)
{
    struct fork inherits = { .no = s };
    if (table_metafield(ev, s, table, "__newindex").may != MAY_NIL)
        inherits = state_split(ev, s, table_get_raw(ev, s, table, key), MAY_NIL);
    if (inherits.no && table.kind != V_TABLE)
        refuse_change(ev, table, key);
    if (inherits.no && key.may == MAY_NIL && !eval_require(ev, s, &key, "index a table with"))
        return NULL;
    if (inherits.no)
        table_field_write(ev, inherits.no, table.table, table_field(ev, table.table, key, true), v);
    if (!inherits.yes)
        return inherits.no;
    return states_join(set_inherited(ev, inherits.yes, table, key, v, depth), inherits.no);
}

static struct state *set_in_table(struct eval *ev, struct state *s, struct value table,
                                  struct value key, struct value v, int depth)
{
    if (is_fixed_key(key))
        return set_fixed(ev, s, table, key, v, depth);

    bool inherits = table_metafield(ev, s, table, "__newindex").may != MAY_NIL;
    if (!inherits && table.kind != V_TABLE)
        refuse_change(ev, table, key);
    struct state *results = NULL, *rest = s;
    value_list keys = table_keys(ev, table);
    if (!inherits && !keys.count)
        eval_fail(ev, "use a map, or give the table all its keys when it is made",
                  "a local table cannot gain a key that is known only at run time");
    vec_each (candidate, &keys)
        for (struct state *matching = take_matching(ev, &rest, key, *candidate);
             (s = states_take(&matching));)
            results = states_join(set_fixed(ev, s, table, *candidate, v, depth), results);
    while ((s = states_take(&rest))) {
        if (inherits)
            results = states_join(set_inherited(ev, s, table, key, v, depth), results);
        else
            eval_trap(ev, s, "a local table cannot gain a key at run time");
    }
    return results;
}

struct state *eval_set(struct eval *ev, struct state *s, struct value object, struct value key,
                       struct value v)
{
    if (!eval_require(ev, s, &object, "index"))
        return NULL;
    if (value_is_table(object))
        return set_in_table(ev, s, object, key, v, 0);
    return ev->cc->lowering->set(ev, s, object, key, v);
}

static struct state *local_length(struct eval *ev, struct state *s, struct local_table *table)
{
    struct state *results = NULL;
    for (int length = 0; s; length++) {
        const struct table_field *field = table_field(ev, table, value_int(ev, length + 1), false);
        struct fork is_end = state_split(ev, s, table_field_read(s, field), MAY_NIL);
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
    if (!eval_require(ev, s, &object, "take the length of"))
        return NULL;

    struct value method = table_metafield(ev, s, object, "__len");
    if (method.may != MAY_NIL)
        return eval_apply(ev, s, method, 2, (struct value[]){ object, object });
    if (object.kind == V_TABLE)
        return local_length(ev, s, object.table);
    if (object.kind == V_STRING && !value_is_copy(object))
        return eval_apply(ev, s, support_builtin(ev, s, "strings", "len"), 1, &object);
    if (!value_is_lua(object, LUA_TTABLE) && !value_is_lua(object, LUA_TSTRING))
        return ev->cc->lowering->length(ev, s, object);
    lua_pushcfunction(ev->L, apply_length);
    value_to_lua(ev, object);
    return eval_in_lua(ev, s, 1);
}
