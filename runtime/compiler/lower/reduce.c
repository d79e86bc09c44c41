/* `m[key] = reducer(...)`: finds this CPU's state for the key, and inlines `update` on it.
 *
 * Handlers can interrupt or preempt each other on one CPU. An update that only adds to zeros is
 * made of atomic adds. Any other takes the row's busy word, and is counted as lost if that is
 * taken. */
#include "runtime/compiler/lower/reduce.h"
#include "runtime/base/suggest.h"
#include "runtime/compiler/eval/bpf_maps.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/strings.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/eval/traps.h"
#include "runtime/compiler/eval/walk.h"
#include "runtime/compiler/lower/additions.h"
#include "runtime/compiler/lower/chunks.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/messages.h"
#include "runtime/compiler/lower/rows.h"
#include "runtime/model/reducer.h"

#include <lauxlib.h>

struct value reduction_new(struct eval *ev, const struct reducer *reducer,
                           const struct value *arguments, int count)
{
    if (reducer_check_call(reducer, count, ev->cc->error))
        eval_abandon(ev);
    for (int i = 0; i < count; i++) {
        if (i >= reducer->values && !value_is_known(arguments[i]))
            eval_fail(ev,
                      "only a reducer's first `values` arguments come from the event; the rest are "
                      "constants",
                      "the reducer `%s` takes %d value%s from the event, and argument %d is not a "
                      "constant",
                      reducer->name, reducer->values, reducer->values == 1 ? "" : "s", i + 1);
        if (i < reducer->values && arguments[i].may == MAY_NIL && !arguments[i].depends_on_event)
            eval_misuse(ev, "reduce", arguments[i]);
    }
    struct reduction *reduction = arena_new(ev->arena, struct reduction);
    *reduction = (struct reduction){ reducer, arguments, count };
    return value_of(V_REDUCTION, NULL, reduction);
}

static void push_parameters(struct eval *ev, const struct reduction *reduction)
{
    int first = reduction->reducer->values;
    lua_newtable(ev->L);
    for (int i = first; i < reduction->count; i++) {
        value_to_lua(ev, reduction->arguments[i]);
        lua_rawseti(ev->L, -2, i - first + 1);
    }
    lua_pushinteger(ev->L, reduction->count - first);
    lua_setfield(ev->L, -2, "n");
}

static bool same_parameters(struct eval *ev, const struct map *map,
                            const struct reduction *reduction)
{
    lua_State *L = ev->L;
    int list = lua_gettop(L) + 1, first = reduction->reducer->values;
    lua_rawgeti(L, LUA_REGISTRYINDEX, map->parameters);
    lua_getfield(L, list, "n");
    bool same = lua_tointeger(L, -1) == reduction->count - first;
    for (int i = first; same && i < reduction->count; i++) {
        lua_rawgeti(L, list, i - first + 1);
        value_to_lua(ev, reduction->arguments[i]);
        same = lua_rawequal(L, -1, -2);
    }
    lua_settop(L, list - 1);
    return same;
}

static void bind_reducer(struct eval *ev, struct map *map, const struct reduction *reduction)
{
    const char *hint = "a map holds one reducer with one set of parameters; use another map";
    const char *label = map_label(ev->arena, map), *name = reduction->reducer->name;
    if (map->value)
        eval_fail(ev, hint, "%s gets the reducer `%s` here, but plain values elsewhere", label,
                  name);
    if (map->reducer && map->reducer != reduction->reducer)
        eval_fail(ev, hint, "%s gets the reducer `%s` here, but `%s` elsewhere", label, name,
                  map->reducer->name);
    if (map->reducer && !same_parameters(ev, map, reduction))
        eval_fail(ev, hint, "%s gets other parameters for `%s` here than elsewhere", label, name);
    if (map->parameters)
        return;

    map->reducer = reduction->reducer;
    push_parameters(ev, reduction);
    map->parameters = luaL_ref(ev->L, LUA_REGISTRYINDEX);
    if (map->reducer->runs_in_user_space)
        return;
    if (reducer_lay_out(ev->L, ev->cc->job->arena, map, ev->cc->error))
        eval_abandon(ev);
    if (map->evicts && map->state.has_chunks)
        eval_fail(ev, "leave out `evict`, and drain() the map from a hook",
                  "%s cannot evict rows of `%s`, whose arrays are stored apart", label, name);
    map->has_generations = ev->cc->job->program->runs_while_tracing;
}

/* Returns the path on which another handler has the row. */
static struct state *lock_row(struct eval *ev, struct state *s, const struct map *map,
                              struct ir_inst *row)
{
    struct builder *b = at(ev, s);
    struct ir_inst *one = build_const(b, 1);
    build_write(b, IR_ATOMIC_ADD, row, ROW_BUSY, 4, one);
    struct fork alone = state_branch(ev, s, IR_EQ, build_load(b, row, ROW_BUSY, 4), one);
    build_write(at(ev, alone.no), IR_ATOMIC_ADD, row, ROW_BUSY, 4, build_const(b, -1));
    eval_count_loss(ev, alone.no, LOSS_BUSY, map);
    return alone.no;
}

static void make_live(struct eval *ev, struct state *s, const struct map *map, struct ir_inst *row)
{
    struct builder *b = at(ev, s);
    struct ir_block *was_live = NULL;
    vec_each (field, &map->state.fields) {
        if (field->initial && !was_live) {
            was_live = build_if(b, IR_EQ, build_load(b, row, ROW_LIVE, 4), build_const(b, 0));
            s->block->is_cold = true;
        }
        if (field->initial)
            build_write(b, IR_STORE, row, (int)field->offset, 8, build_const(b, field->initial));
    }
    build_write(b, IR_STORE, row, ROW_LIVE, 4, build_const(b, 1));
    if (was_live)
        build_join(b, was_live);
}

static struct state *run_update(struct eval *ev, struct state *s, struct ir_inst *row,
                                const struct reduction *reduction)
{
    struct value *arguments = arena_array(ev->arena, struct value, (size_t)reduction->count + 1);
    arguments[0] = value_of(V_STATE, row, NULL);
    memcpy(arguments + 1, reduction->arguments, (size_t)reduction->count * sizeof *arguments);
    lua_rawgeti(ev->L, LUA_REGISTRYINDEX, reduction->reducer->definition);
    lua_getfield(ev->L, -1, "update");
    lua_remove(ev->L, -2);
    return eval_apply(ev, s, value_from_lua(ev), reduction->count + 1, arguments);
}

static _Noreturn void refuse_new_state(struct eval *ev, const struct reducer *reducer)
{
    ev->b.where = reducer->where;
    eval_fail(ev, "change the state that it is given: s.n = s.n + v",
              "`update` of the reducer `%s` returns a new state, which would be ignored",
              reducer->name);
}

struct state *reduce(struct eval *ev, struct state *s, struct map *map, struct value key,
                     const struct reduction *reduction)
{
    if (ev->reducing)
        eval_fail(ev, "make both assignments in the handler",
                  "a reducer's `update` cannot use another reducer");
    bind_reducer(ev, map, reduction);
    const struct value *parts = fit_key(ev, s, map, key, KEY_ADDS_ROW);
    if (!parts)
        return NULL;

    if (map->reducer->runs_in_user_space)
        return message_update(ev, s, map, parts, reduction);
    rows_load_generation(ev, s, map);

    struct state *skipped;
    struct ir_inst *row = rows_find_or_add(ev, s, map, parts, 0, &skipped);
    if (map->needs_lock) {
        skipped = states_join(lock_row(ev, s, map, row), skipped);
        ev->locked_row = row;
    }
    marshal_key_styles(ev, s, map, parts, row);
    make_live(ev, s, map, row);
    ev->reducing = map;
    ev->reducing_key = parts;
    ev->last_element.block = NULL;
    struct state *updated = run_update(ev, s, row, reduction);
    for (s = updated; s; s = s->next) {
        if (state_pop(s).kind == V_TABLE)
            refuse_new_state(ev, map->reducer);
        if (ev->locked_row)
            build_write(at(ev, s), IR_ATOMIC_ADD, row, ROW_BUSY, 4, build_const(&ev->b, -1));
    }
    ev->reducing = NULL;
    ev->locked_row = NULL;
    return states_join(updated, skipped);
}

static const struct state_field *find_field(struct eval *ev, struct value object, struct value key)
{
    if (!ev->reducing)
        eval_fail(ev, "do not keep it in a variable outside",
                  "a reducer's state can be used only while its `update` runs");
    if (object.kind == V_STATE_ARRAY)
        return object.state_field;

    struct suggestion nearest = { .wanted = eval_field_name(ev, key, "a reducer's state") };
    vec_each (field, &ev->reducing->state.fields) {
        if (same_string(field->name, nearest.wanted))
            return field;
        suggestion_offer(&nearest, field->name);
    }
    eval_fail(ev,
              nearest.best ? arena_printf(ev->arena, "did you mean `%s`?", nearest.best)
                           : "add it to the table that `init` returns",
              "the state of the reducer `%s` has no field `%s`", ev->reducing->reducer->name,
              nearest.wanted);
}

static struct ir_inst *field_address(struct eval *ev, struct state *s, struct value object,
                                     const struct state_field *field, struct value key)
{
    if (field->is_chunked)
        return chunk_locate(ev, s, field, key).address;
    struct ir_inst *start = object.ir;
    if (field->count) {
        struct ir_inst *offset = eval_element(ev, s, key, 1, field->count, field->width);
        start = build_op(at(ev, s), IR_ADD, start, offset);
    }
    return build_op_imm(at(ev, s), IR_ADD, start, field->offset);
}

struct state *reduce_get(struct eval *ev, struct state *s, struct value object, struct value key)
{
    const struct state_field *field = find_field(ev, object, key);
    if (object.kind == V_STATE && field->count)
        return state_push(ev, s, value_of(V_STATE_ARRAY, object.ir, field));
    struct ir_inst *address = field_address(ev, s, object, field, key);
    if (field->elements) {
        struct value unset = value_nil();
        unset.depends_on_event = true;
        return state_push(ev, s, field->repr ? marshal_read(ev, s, address, field->repr) : unset);
    }
    struct ir_inst *loaded = build_load(at(ev, s), address, 0, field->width);
    reading_note(ev, loaded,
                 (struct reading){ .map = ev->reducing, .address = address, .block = s->block });
    return state_push(ev, s, value_of(V_INT, loaded, NULL));
}

/* Ends the string that was written there after `longest` bytes, and marks it if that cuts it. */
static void cut_string(struct builder *b, struct ir_inst *address, const struct state_field *field)
{
    int end = (int)field->longest;
    struct ir_inst *rest =
        build_op(b, IR_OR, build_load(b, address, end, 1), build_load(b, address, end + 1, 1));
    for (int at = end; at < (int)field->width; at++)
        build_write(b, IR_STORE, address, at, 1, at == end + 1 ? rest : build_const(b, 0));
}

static struct state *set_value(struct eval *ev, struct state *s, struct value object,
                               struct value key, struct value v)
{
    struct state_field *field = (struct state_field *)object.state_field;
    if (!fit_element(ev, s, ev->reducing, field, &v))
        return NULL;
    struct ir_inst *address = field_address(ev, s, object, field, key);
    marshal_write(ev, s, address, 0, field->repr, v);
    if (field->elements == ELEMENTS_STRING && string_size(v) > field->longest)
        cut_string(at(ev, s), address, field);
    return s;
}

struct state *reduce_set(struct eval *ev, struct state *s, struct value object, struct value key,
                         struct value v)
{
    const struct state_field *field = find_field(ev, object, key);
    if (object.kind == V_STATE && field->count)
        eval_fail(ev, "assign to its elements", "the array `%s` cannot be replaced", field->name);
    if (field->elements)
        return set_value(ev, s, object, key, v);
    struct ir_inst *stored = eval_integer(ev, s, v, "fill a reducer's state with");
    struct ir_inst *address = field_address(ev, s, object, field, key);
    struct store store = { .map = ev->reducing, .address = address, .block = s->block };
    struct ir_inst *increment = NULL;
    if (!ev->locked_row && field->width >= 4)
        increment = addition_find(ev, s, &store, stored).increment;
    store_note(ev, store);
    if (!increment && !ev->locked_row)
        ev->reducing->needs_lock = ev->cc->must_repeat = true;
    struct fork lost = { .no = s };
    if (field->is_chunked)
        lost = state_branch(ev, s, IR_NE, ev->last_element.is_lost, build_const(&ev->b, 0));
    if (lost.yes)
        eval_count_loss(ev, lost.yes, LOSS_NO_CHUNK, ev->reducing);
    if (increment)
        build_write(at(ev, lost.no), IR_ATOMIC_ADD, address, 0, field->width, increment);
    else
        build_write(at(ev, lost.no), IR_STORE, address, 0, field->width, stored);
    return states_join(lost.no, lost.yes);
}
