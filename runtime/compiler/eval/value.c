/* Making abstract values, and moving known ones to and from Lua. */
#include "runtime/compiler/eval/value.h"
#include "runtime/compiler/eval/eval.h"

#include <assert.h>
#include <lauxlib.h>

struct value value_nil(void)
{
    return (struct value){ .kind = V_FLAG, .may = MAY_NIL };
}

struct value value_boolean(bool truth)
{
    return (struct value){ .kind = V_FLAG, .may = truth ? MAY_TRUE : MAY_FALSE };
}

struct value value_flag(struct ir_inst *zero_or_one)
{
    return (struct value){
        .kind = V_FLAG, .may = MAY_BOOLEAN, .tag = zero_or_one, .depends_on_event = true
    };
}

struct value value_of(enum value_kind kind, struct ir_inst *ir, const void *object)
{
    struct value v = { .kind = (uint8_t)kind, .may = MAY_PAYLOAD, .ir = ir, .object = object };
    if (kind == V_INT)
        v.repr = repr_integer(STYLE_SIGNED);
    else if (kind == V_POINTER)
        v.repr = repr_integer(STYLE_HEX);
    return v;
}

struct value value_styled(struct ir_inst *number, enum repr_style style)
{
    struct value v = value_of(V_INT, number, NULL);
    v.repr = repr_integer(style);
    return v;
}

struct value value_declared(struct eval *ev, struct value v, struct declaration declaration)
{
    if (v.kind == V_INT && !ir_is_const(v.ir))
        v.ir->declaration = arena_copy(ev->arena, &declaration, sizeof declaration);
    return v;
}

struct value value_int(struct eval *ev, int64_t number)
{
    return value_of(V_INT, build_const(&ev->b, number), NULL);
}

struct value value_pointer(struct eval *ev, struct state *s, struct ir_inst *address)
{
    struct builder *b = at(ev, s);
    struct value v = value_of(V_POINTER, address, NULL);
    v.may |= MAY_NIL;
    v.tag = build_op_imm(b, IR_OR, build_nonzero(b, address), TAG_NIL);

    v.depends_on_event = true;
    return v;
}

struct value value_literal(struct eval *ev, const struct operand *literal)
{
    switch (literal->kind) {
    case OPERAND_BOOLEAN:
        return value_boolean(literal->integer);
    case OPERAND_INTEGER:
        return value_int(ev, literal->integer);
    case OPERAND_FLOAT:
        lua_pushnumber(ev->L, literal->number);
        return value_from_lua(ev);
    case OPERAND_STRING:
        lua_pushlstring(ev->L, literal->string, (size_t)literal->integer);
        return value_from_lua(ev);
    default:
        return value_nil();
    }
}

struct value value_string(struct eval *ev, const char *string)
{
    lua_pushstring(ev->L, string);
    return value_from_lua(ev);
}

/* The table of constants maps each object to its description, and an index back to the object. */
static const struct constant *intern(struct eval *ev)
{
    lua_State *L = ev->L;
    int constants = ev->cc->constants, type = lua_type(L, -1);
    if (type != LUA_TNUMBER) {
        lua_pushvalue(L, -1);
        lua_rawget(L, constants);
        const struct constant *known = lua_touserdata(L, -1);
        lua_pop(L, 1);
        if (known)
            return known;
    }

    struct constant *constant = arena_new(ev->cc->job->scratch, struct constant);
    constant->type = type;
    if (type == LUA_TNUMBER) {
        constant->number = lua_tonumber(L, -1);
        return constant;
    }
    if (type == LUA_TSTRING)
        constant->string = lua_tolstring(L, -1, &constant->length);
    constant->index = (int)lua_rawlen(L, constants) + 1;
    lua_pushvalue(L, -1);
    lua_rawseti(L, constants, constant->index);
    lua_pushvalue(L, -1);
    lua_pushlightuserdata(L, constant);
    lua_rawset(L, constants);
    return constant;
}

struct value value_from_lua(struct eval *ev)
{
    lua_State *L = ev->L;
    struct value v;
    if (lua_isnil(L, -1))
        v = value_nil();
    else if (lua_isboolean(L, -1))
        v = value_boolean(lua_toboolean(L, -1));
    else if (lua_isinteger(L, -1))
        v = value_int(ev, lua_tointeger(L, -1));
    else
        v = value_of(V_CONST, NULL, intern(ev));
    lua_pop(L, 1);
    return v;
}

bool value_is_known(struct value v)
{
    if (v.may != MAY_PAYLOAD)
        return v.may == MAY_NIL || v.may == MAY_FALSE || v.may == MAY_TRUE;
    return v.kind == V_CONST || (v.kind == V_INT && ir_is_const(v.ir));
}

void value_to_lua(struct eval *ev, struct value v)
{
    assert(value_is_known(v) || v.kind == V_CONST);
    if (!lua_checkstack(ev->L, LUA_MINSTACK))
        arena_exhausted(ev->arena);
    if (v.may == MAY_NIL)
        lua_pushnil(ev->L);
    else if (!(v.may & MAY_PAYLOAD))
        lua_pushboolean(ev->L, v.may == MAY_TRUE);
    else if (v.kind == V_INT)
        lua_pushinteger(ev->L, v.ir->imm);
    else if (v.constant->type == LUA_TNUMBER)
        lua_pushnumber(ev->L, v.constant->number);
    else
        lua_rawgeti(ev->L, ev->cc->constants, v.constant->index);
}

bool value_is_lua(struct value v, int type)
{
    return v.may & MAY_PAYLOAD && v.kind == V_CONST && v.constant->type == type;
}

bool value_is_table(struct value v)
{
    return (v.may & MAY_PAYLOAD && v.kind == V_TABLE) || value_is_lua(v, LUA_TTABLE);
}

bool value_is_function(struct value v)
{
    return (v.may & MAY_PAYLOAD && v.kind == V_CLOSURE) || value_is_lua(v, LUA_TFUNCTION);
}

bool value_is_text(struct value v)
{
    return (v.may & MAY_PAYLOAD && v.kind == V_STRING) || value_is_lua(v, LUA_TSTRING);
}

bool value_is_copy(struct value v)
{
    return v.may & MAY_PAYLOAD && v.kind == V_STRING &&
           (v.repr->style == STYLE_COPY || v.repr->style == STYLE_PACKED);
}

bool value_whole_float(struct value v, int64_t *number)
{
    lua_Integer whole;
    if (!value_is_lua(v, LUA_TNUMBER) || !lua_numbertointeger(v.constant->number, &whole))
        return false;
    *number = whole;
    return (double)whole == v.constant->number;
}

bool tags_are_certain(unsigned may)
{
    return (may & (may - 1)) == 0;
}

struct ir_inst *value_tag(struct eval *ev, struct value v)
{
    if (tags_are_certain(v.may))
        return build_const(&ev->b, v.may ? __builtin_ctz(v.may) : TAG_NIL);
    assert(v.tag);
    return v.tag;
}

const struct repr *value_repr(struct eval *ev, struct value v)
{
    if (value_is_lua(v, LUA_TSTRING))
        return repr_string(eval_reprs(ev), (unsigned)round_up(v.constant->length + 1, REPR_WORD));
    assert(v.repr);
    /* In the shape of a loop's header, `ir` is only the first round's. */
    if (v.repr != repr_integer(STYLE_SIGNED) || v.payload_varies)
        return v.repr;
    if (ir_is_const(v.ir))
        return repr_of_number(v.ir->imm);
    return v.ir->bits < 64 ? repr_integer(STYLE_NATURAL) : v.repr;
}

struct ir_inst *value_style_tag(struct eval *ev, struct value v)
{
    if (v.kind != V_INT && v.kind != V_POINTER)
        return build_const(&ev->b, PLAIN_STYLE_TAG);
    if (v.repr->kind != REPR_MIXED)
        return build_const(&ev->b, v.repr->style_tag);
    assert(v.style_tag);
    return v.style_tag;
}

bool value_may_be_label(struct value v)
{
    return v.kind == V_INT && repr_may_be_label(v.repr);
}

void *value_object(struct eval *ev, struct value v, const char *metatable)
{
    if (!value_is_lua(v, LUA_TUSERDATA))
        return NULL;
    value_to_lua(ev, v);
    void **box = luaL_testudata(ev->L, -1, metatable);
    lua_pop(ev->L, 1);
    return box ? *box : NULL;
}

const char *value_type(struct value v)
{
    static const char *const of_constants[] = {
        [LUA_TLIGHTUSERDATA] = "userdata", [LUA_TNUMBER] = "float",
        [LUA_TSTRING] = "string",          [LUA_TTABLE] = "table",
        [LUA_TFUNCTION] = "function",      [LUA_TUSERDATA] = "userdata",
        [LUA_TTHREAD] = "thread",
    };
    switch (v.kind) {
    case V_CONST:
        return of_constants[v.constant->type];
    case V_INT:
        return "integer";
    case V_POINTER:
    case V_MEMORY:
        return "pointer";
    case V_STACK:
        return "stack";
    case V_STRING:
        return value_is_copy(v) ? "struct" : "string";
    case V_CLOSURE:
        return "function";
    case V_REDUCTION:
        return "reducer";
    default:
        return "table";
    }
}
