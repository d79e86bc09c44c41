/* lua/kprobe/internal.lua describes each function. */
#include "runtime/compiler/lower/labels.h"

#include "runtime/base/lua_fields.h"
#include "runtime/compiler/eval/call_arguments.h"
#include "runtime/compiler/eval/errors.h"
#include "runtime/compiler/eval/state.h"
#include "runtime/compiler/eval/tables.h"
#include "runtime/compiler/lower/copies.h"
#include "runtime/compiler/lower/fit.h"
#include "runtime/model/descriptions.h"

#include <assert.h>
#include <lauxlib.h>

/* One function always gets the same reference, so that each round finds the same repr. */
static int formatter_reference(struct eval *ev, struct value function)
{
    lua_State *L = ev->L;
    assert(value_is_lua(function, LUA_TFUNCTION));
    luaL_getsubtable(L, LUA_REGISTRYINDEX, "kprobe.formatters");
    value_to_lua(ev, function);
    int reference = lua_rawget(L, -2) == LUA_TNIL ? LUA_NOREF : (int)lua_tointeger(L, -1);
    if (reference == LUA_NOREF) {
        value_to_lua(ev, function);
        value_to_lua(ev, function);
        reference = luaL_ref(L, LUA_REGISTRYINDEX);
        lua_pushinteger(L, reference);
        lua_rawset(L, -4);
    }
    lua_pop(L, 2);
    return reference;
}

/* A NULL pointer is the address 0. */
static const struct repr *repr_to_pack(struct eval *ev, struct state *s, struct value *v)
{
    if (v->kind == V_POINTER)
        v->may = MAY_PAYLOAD;
    if (v->kind == V_FLAG && !(v->may & MAY_NIL))
        return repr_boolean();
    return repr_widened(eval_reprs(ev), fit_message(ev, s, *v));
}

static struct state *label(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    const struct repr *repr = repr_formatted(eval_reprs(ev), repr_to_pack(ev, s, &v),
                                             formatter_reference(ev, call_argument(call, 1)));
    if (repr->kind != REPR_INTEGER)
        return state_push(ev, s, copy_pack(ev, s, repr, &v));
    struct value labelled = value_of(V_INT, v.ir, NULL);
    labelled.repr = repr;
    labelled.name = v.name;
    return state_push(ev, s, labelled);
}

static struct state *pack(struct eval *ev, struct state *s, const struct call *call)
{
    size_t count = table_keys(ev, call_argument(call, 0)).count;
    struct repr_field *fields = arena_array(ev->arena, struct repr_field, count);
    struct value *values = arena_array(ev->arena, struct value, count);
    for (size_t i = 0; i < count; i++) {
        struct value position = value_int(ev, (int64_t)i + 1);
        values[i] = table_get_raw(ev, s, call_argument(call, 1), position);
        fields[i].name =
            eval_field_name(ev, table_get_raw(ev, s, call->args[0], position), "a struct");
        fields[i].repr = repr_to_pack(ev, s, &values[i]);
    }
    return state_push(ev, s, copy_pack(ev, s, repr_packed(eval_reprs(ev), fields, count), values));
}

static struct state *declaration_of(struct eval *ev, struct state *s, const struct call *call)
{
    struct kernel_types *types = ev->cc->job->target->types;
    struct value v = call_argument(call, 0);
    struct declaration declaration = { .type = v.kind == V_POINTER ? v.type : NULL };
    if (v.kind == V_INT && v.ir->declaration)
        declaration = *v.ir->declaration;
    if (declaration.field)
        describe_field(ev->L, types, declaration.field);
    else
        lua_newtable(ev->L);
    if (declaration.type) {
        describe_ctype(ev->L, types, declaration.type);
        lua_setfield(ev->L, -2, "type");
    }
    if (declaration.field) {
        describe_record(ev->L, types, ev->point->record);
        lua_setfield(ev->L, -2, "arguments");
    }
    return state_push(ev, s, value_from_lua(ev));
}

static struct state *arguments_of(struct eval *ev, struct state *s, const struct call *call)
{
    struct value v = call_argument(call, 0);
    if (v.kind != V_ARGS || v.object)
        eval_misuse(ev, "list the arguments of", v);
    describe_record(ev->L, ev->cc->job->target->types, ev->point->record);
    set_string_field(ev->L, "probe", ev->point->name);
    return state_push(ev, s, value_from_lua(ev));
}

call_body *labels_find_body(const char *name)
{
    static const struct {
        const char *name;
        call_body *body;
    } intrinsics[] = {
        { "internal.label", label },
        { "internal.pack", pack },
        { "internal.declaration_of", declaration_of },
        { "internal.arguments_of", arguments_of },
    };
    for (size_t i = 0; i < ARRAY_LENGTH(intrinsics); i++)
        if (same_string(intrinsics[i].name, name))
            return intrinsics[i].body;
    return NULL;
}
