/* Learns the reprs of keys, values and messages from their uses. */
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/row_copies.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/model/reducer.h"

/* The kernel allocates a row's key in one small block. */
enum { LARGEST_KEY = 2048, LARGEST_VALUE = 16384, MOST_FIELDS = 64 };

typedef VEC(struct repr_field) field_list;

static const struct repr *repr_of_payload(struct eval *ev, struct value v, const char *action)
{
    if (value_is_text(v) || v.kind == V_STACK || v.kind == V_INT || v.kind == V_POINTER)
        return value_repr(ev, v);
    if (value_is_lua(v, LUA_TNUMBER))
        eval_no_floats(ev, v);
    if (value_object(ev, v, REDUCER_METATABLE))
        eval_misuse(ev, action, v);
    eval_fail(ev, "use integers, strings, booleans and stacks; a value can also be a table of them",
              "cannot %s a %s value", action, value_type(v));
}

/* The fields have no reprs yet. */
static field_list list_fields(struct eval *ev, struct state *s, struct value table)
{
    value_list keys = table_keys(ev, table);
    field_list fields = { 0 };
    vec_each (key, &keys) {
        bool is_named = value_is_lua(*key, LUA_TSTRING);
        if ((!is_named && key->kind != V_INT) || keys.count > MOST_FIELDS)
            eval_fail(
                ev, "use fewer fields, with names or numbers",
                "a table that is stored or sent has at most %d fields, each a string or an integer",
                MOST_FIELDS);
        struct repr_field field = { 0 };
        if (is_named)
            field.name = key->constant->string;
        else
            field.index = key->ir->imm;
        struct value v = marshal_field(ev, s, table, &field);
        if (v.may != MAY_NIL || v.depends_on_event)
            vec_push(ev->arena, &fields, field);
    }
    return fields;
}

static void check_nesting(struct eval *ev, int depth)
{
    if (depth > DEEPEST_TABLE)
        eval_fail(ev, "flatten it", "a table that is stored or sent can be at most %d deep",
                  DEEPEST_TABLE);
}

static const struct repr *repr_to_send(struct eval *ev, struct state *s, struct value v, int depth)
{
    if (!value_is_table(v)) {
        const struct repr *payload = v.may & MAY_PAYLOAD ? repr_of_payload(ev, v, "send") : NULL;
        return v.may == MAY_PAYLOAD ? payload : repr_optional(eval_reprs(ev), payload);
    }
    check_nesting(ev, depth);
    eval_require(ev, s, &v, "send a table that is");
    field_list fields = list_fields(ev, s, v);
    vec_each (field, &fields)
        field->repr = repr_to_send(ev, s, marshal_field(ev, s, v, field), depth + 1);
    return repr_table(eval_reprs(ev), fields.items, fields.count);
}

const struct repr *fit_message(struct eval *ev, struct state *s, struct value v)
{
    return repr_to_send(ev, s, v, 1);
}

static _Noreturn void refuse_fields(struct eval *ev, const struct map *map)
{
    eval_fail(ev, "give every table in a map the same fields, and at least one",
              "this table has other fields than those that %s holds", map_label(ev->arena, map));
}

/* A map cannot hold nil, so a path on which v is nil traps. NULL if the path ended. */
static const struct repr *repr_of_scalar(struct eval *ev, struct state *s, struct value *v,
                                         const char *action)
{
    if (v->kind == V_POINTER && !(v->may & MAY_BOOLEAN))
        v->may = MAY_PAYLOAD;
    if (v->may & MAY_PAYLOAD || v->may == MAY_NIL)
        return eval_require(ev, s, v, action) ? repr_of_payload(ev, *v, action) : NULL;
    if (v->may & MAY_NIL)
        eval_trap_if(ev, s, IR_EQ, v->tag, build_const(&ev->b, TAG_NIL),
                     arena_printf(ev->arena, "cannot %s a nil value", action));
    return repr_boolean();
}

static const struct repr *repr_to_store(struct eval *ev, struct state *s, const struct map *map,
                                        struct value *v, int depth)
{
    if (!value_is_table(*v))
        return repr_of_scalar(ev, s, v, "store");
    check_nesting(ev, depth);
    field_list fields = list_fields(ev, s, *v);
    eval_require(ev, s, v, "store");
    if (fields.count == 0)
        refuse_fields(ev, map);
    vec_each (field, &fields) {
        struct value part = marshal_field(ev, s, *v, field);
        field->repr = repr_to_store(ev, s, map, &part, depth + 1);
        if (!field->repr)
            return NULL;
    }
    return repr_table(eval_reprs(ev), fields.items, fields.count);
}

static _Noreturn void refuse_join(struct eval *ev, const struct map *map, const char *role,
                                  struct repr_conflict conflict)
{
    const char *label = map_label(ev->arena, map);
    const char *here = repr_type_name(conflict.second), *elsewhere = repr_type_name(conflict.first);
    if (conflict.field)
        role = conflict.field->name
                   ? arena_printf(ev->arena, "the field `%s`", conflict.field->name)
                   : "a field";
    if (!same_string(here, elsewhere))
        eval_fail(ev, "use another map for the other type", "%s of %s is %s here, but %s elsewhere",
                  role, label, here, elsewhere);
    if (conflict.first->kind == REPR_TABLE)
        refuse_fields(ev, map);
    eval_fail(ev,
              "use another map, or the same top(), stack_mode(), buf() or ntop() in both places",
              "%s of %s has another form here than elsewhere", role, label);
}

/* A repr's size grows whenever its layout changes, and then the code so far is wrong. */
static const struct repr *widen(struct eval *ev, const struct map *map, const struct repr *held,
                                const struct repr *needed, const char *role)
{
    if (!held)
        return needed;
    struct repr_conflict conflict;
    const struct repr *joined = repr_join(eval_reprs(ev), held, needed, &conflict);
    if (!joined)
        refuse_join(ev, map, role, conflict);
    if (joined->size != held->size)
        ev->cc->must_repeat = true;
    return joined;
}

bool fit_value(struct eval *ev, struct state *s, struct map *map, struct value *v)
{
    struct reprs *reprs = eval_reprs(ev);
    const struct repr *held = map->value, *needed = repr_to_store(ev, s, map, v, 1);
    if (!needed)
        return false;
    map->value = widen(ev, map, held, needed, "the value");
    if (map->value->kind == REPR_TABLE && map->value->size > LARGEST_VALUE)
        eval_fail(ev, "read shorter strings: str(p, 64)",
                  "this table takes %u bytes, and the limit is %d", map->value->size,
                  LARGEST_VALUE);
    /* What was read so far would go on to print in the old style. */
    if (map->is_read && held != map->value &&
        repr_widened(reprs, held) != repr_widened(reprs, map->value))
        ev->cc->must_repeat = true;
    return true;
}

bool fit_element(struct eval *ev, struct state *s, struct map *map, struct state_field *field,
                 struct value *v)
{
    const struct repr *held = field->repr, *needed = repr_to_store(ev, s, map, v, 1);
    if (!needed)
        return false;
    if (field->elements != ELEMENTS_ANY &&
        needed->kind != (field->elements == ELEMENTS_STRING ? REPR_STRING : REPR_STACK))
        eval_fail(ev, "array(n, \"any\") takes any one type", "the array `%s` cannot hold %s",
                  field->name, repr_type_name(needed));
    /* A string has room for its terminator, and for the mark of a cut. */
    if (field->elements == ELEMENTS_STRING)
        field->repr =
            repr_string(eval_reprs(ev), (unsigned)round_up(field->longest + 2, REPR_WORD));
    else
        field->repr = widen(ev, map, held, repr_widened(eval_reprs(ev), needed), "an item");
    if (field->repr == held)
        return true;
    field->width = field->repr->size;
    ev->cc->must_repeat = true;
    if (reducer_place_fields(map, ev->cc->error))
        eval_abandon(ev);
    return true;
}

static size_t list_parts(struct eval *ev, struct state *s, struct value key, struct value *parts)
{
    size_t length = 0, entries = 0;
    if (key.kind == V_TABLE) {
        const struct table_field *field;
        entries = key.table->fields.count;
        while (length <= MAX_KEY_PARTS &&
               (field = table_field(ev, key.table, value_int(ev, (int64_t)length + 1), false)))
            parts[length++] = table_field_read(s, field);
    } else {
        value_to_lua(ev, key);
        for (lua_pushnil(ev->L); lua_next(ev->L, -2); lua_pop(ev->L, 1))
            entries++;
        for (; length <= MAX_KEY_PARTS && length < lua_rawlen(ev->L, -1); length++) {
            lua_rawgeti(ev->L, -1, (lua_Integer)length + 1);
            parts[length] = value_from_lua(ev);
        }
        lua_pop(ev->L, 1);
    }
    if (length > MAX_KEY_PARTS)
        eval_fail(ev, "use fewer, or pack small integers into one",
                  "a key can have at most %d parts", MAX_KEY_PARTS);
    if (length != entries)
        eval_fail(ev, "write it as m[{ a, b }]",
                  "a key must be one value or a list, without named fields");
    return length;
}

struct value *fit_key(struct eval *ev, struct state *s, struct map *map, struct value key,
                      enum key_use use)
{
    struct value *parts = arena_array(ev->arena, struct value, MAX_KEY_PARTS + 1);
    size_t length = 1;
    parts[0] = key;
    if (value_is_table(key)) {
        eval_require(ev, s, &key, "make a key of");
        length = list_parts(ev, s, key, parts);
    }
    if (map->has_key_shape && length != map->key_length)
        eval_fail(ev, "all keys of a map have one length; use another map",
                  "this key of %s has %zu part%s, but another has %zu", map_label(ev->arena, map),
                  length, length == 1 ? "" : "s", map->key_length);

    for (size_t i = 0; i < length; i++) {
        const struct repr *needed = repr_of_scalar(ev, s, &parts[i], "make a key of");
        if (!needed)
            return NULL;
        if (use == KEY_FINDS_ROW)
            needed = repr_without_style(eval_reprs(ev), needed);
        const char *role = length == 1 ? "the key" : arena_printf(ev->arena, "key part %zu", i + 1);
        map->key[i] = widen(ev, map, map->key[i], needed, role);
        if (!map->key_names[i] && parts[i].name)
            map->key_names[i] = arena_strdup(ev->cc->job->arena, parts[i].name);
    }
    map->has_key_shape = true;
    map->key_length = length;
    if (map_key_size(map) > LARGEST_KEY)
        eval_fail(ev, "read shorter strings: str(p, 64)",
                  "a key of %s takes %u bytes, and the limit is %d", map_label(ev->arena, map),
                  map_key_size(map), LARGEST_KEY);
    return parts;
}
