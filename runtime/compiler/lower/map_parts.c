/* lua/kprobe/internal.lua describes each function. */
#include "runtime/compiler/lower/map_parts.h"

#include "runtime/base/lua_fields.h"
#include "runtime/compiler/eval/call_arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/compiler/lower/function.h"
#include "runtime/compiler/lower/marshal.h"
#include "runtime/compiler/lower/rows.h"

static struct map *map_argument(struct eval *ev, const struct call *call)
{
    struct map *map = value_object(ev, call_argument(call, 0), MAP_METATABLE);
    if (!map)
        eval_misuse(ev, "find the rows of", call_argument(call, 0));
    return map;
}

static void describe_reducer(lua_State *L, const struct map *map)
{
    lua_rawgeti(L, LUA_REGISTRYINDEX, map->reducer->definition);
    lua_setfield(L, -2, "reducer");
    lua_rawgeti(L, LUA_REGISTRYINDEX, map->parameters);
    lua_setfield(L, -2, "parameters");
    set_boolean_field(L, "is_in_user_space", map->reducer->runs_in_user_space);
    set_boolean_field(L, "has_chunks", map->state.has_chunks);
    lua_newtable(L);
    vec_each (field, &map->state.fields) {
        lua_newtable(L);
        set_string_field(L, "name", field->name);
        set_integer_field(L, "offset", field->offset);
        set_integer_field(L, "count", field->count);
        lua_rawseti(L, -2, field - map->state.fields.items + 1);
    }
    lua_setfield(L, -2, "fields");
}

static struct state *describe_map(struct eval *ev, struct state *s, const struct call *call)
{
    struct map *map = map_argument(ev, call);
    if (!map->value && !map->reducer) {
        vec_push(ev->cc->job->scratch, &ev->cc->read_unshaped, map);
        return state_push(ev, s, value_nil());
    }
    map->is_read = true;
    lua_newtable(ev->L);
    set_string_field(ev->L, "label", map_label(ev->arena, map));
    set_integer_field(ev->L, "key_size", map_key_size(map));
    set_integer_field(ev->L, "row_size", map_row_size(map));
    set_integer_field(ev->L, "cpus", ev->cc->job->target->possible_cpus);
    if (map->reducer)
        describe_reducer(ev->L, map);
    return state_push(ev, s, value_from_lua(ev));
}

static struct state *find_state(struct eval *ev, struct state *s, const struct call *call)
{
    struct map *map = map_argument(ev, call);
    bool deletes = same_string(call->name, "internal.delete_state");
    const struct value *parts = fit_key(ev, s, map, call_argument(call, 1), KEY_FINDS_ROW);
    if (!parts)
        return NULL;
    struct state_place place = { (enum state_home)call_constant(ev, call, 3, HOME_MAIN,
                                                                HOME_RESERVE),
                                 call_integer(ev, s, call, 2) };
    struct ir_inst *row = rows_state_on_cpu(ev, s, map, parts, place, deletes);
    if (!row || deletes)
        return state_push(ev, s, value_nil());
    struct fork found = state_branch(ev, s, IR_NE, row, build_const(&ev->b, 0));
    return states_join(state_push(ev, found.yes, value_of(V_MEMORY, row, NULL)),
                       state_push(ev, found.no, value_nil()));
}

/* The emitter puts the callee's address in the second argument. */
static struct state *visit_rows(struct eval *ev, struct state *s, const struct call *call)
{
    struct value memory = call_argument(call, 2), parameters[] = { memory, memory, memory, memory };
    const struct bpf_function *callee = function_for_subprogram(
        ev, "visit_row", call_argument(call, 1), parameters, ARRAY_LENGTH(parameters));
    int bpf_map = rows_bpf_map(ev, map_argument(ev, call));
    struct builder *b = at(ev, s);
    struct ir_inst *zero = build_const(b, 0);
    build_helper(b, for_each_map_elem, IR_WRITES, IR_VOID, build_map_ref(b, bpf_map), zero,
                 memory.ir, zero)
        ->callee = callee;
    return state_push(ev, s, value_nil());
}

static struct value read_key_part(struct eval *ev, struct state *s, const struct repr *repr,
                                  struct ir_inst *from)
{
    return marshal_read(ev, s, from,
                        repr->kind == REPR_MIXED ? repr_integer(STYLE_SIGNED)
                                                 : repr_widened(eval_reprs(ev), repr));
}

static struct state *read_row(struct eval *ev, struct state *s, const struct call *call)
{
    const struct map *map = map_argument(ev, call);
    struct ir_inst *from = call_argument(call, 1).ir;
    struct value key = value_of(V_TABLE, NULL, arena_new(ev->arena, struct local_table));
    for (size_t i = 0; i < map->key_length; i++) {
        struct value part = read_key_part(ev, s, map->key[i], from);
        if (map->key_length == 1)
            key = part;
        else
            state_set_cell(
                ev, s, table_field(ev, key.table, value_int(ev, (int64_t)i + 1), true)->cell, part);
        from = build_op_imm(at(ev, s), IR_ADD, from, map_key_part_size(map, i));
    }
    struct value value = marshal_read(ev, s, from, repr_widened(eval_reprs(ev), map->value));
    return state_push(ev, state_push(ev, s, key), value);
}

static struct state *open_call(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    if (v.kind != V_REDUCTION)
        return state_push(ev, s, value_nil());
    lua_rawgeti(ev->L, LUA_REGISTRYINDEX, v.reduction->reducer->definition);
    state_push(ev, s, value_from_lua(ev));
    for (int i = 0; i < v.reduction->count; i++)
        state_push(ev, s, v.reduction->arguments[i]);
    return s;
}

call_body *map_parts_find_body(const char *name)
{
    static const struct {
        const char *name;
        call_body *body;
    } intrinsics[] = {
        { "internal.describe_map", describe_map }, { "internal.find_state", find_state },
        { "internal.delete_state", find_state },   { "internal.visit_rows", visit_rows },
        { "internal.read_row", read_row },         { "internal.open_call", open_call },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(intrinsics); i++)
        if (same_string(intrinsics[i].name, name))
            return intrinsics[i].body;
    return NULL;
}
