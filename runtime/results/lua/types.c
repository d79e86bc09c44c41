/* The questions that a script can ask about the kernel. In a handler they are answered at compile
 * time. */
#include "runtime/model/descriptions.h"
#include "runtime/results/lua/view.h"
#include "runtime/types/ctype.h"
#include "runtime/types/macros.h"

static struct kernel_types *types_of(lua_State *L)
{
    return view_of(L)->source->types;
}

static const struct ctype *type_argument(lua_State *L)
{
    struct kl_error error;
    const struct ctype *type = ctype_parse(types_of(L), luaL_checkstring(L, 1), &error);
    if (!type || !(type = ctype_resolve(types_of(L), type, &error)))
        raise_in_lua(L, &error);
    return type;
}

static int api_cdef(lua_State *L)
{
    struct kl_error error;
    size_t length;
    const char *text = luaL_checklstring(L, 1, &length);
    if (strlen(text) != length)
        return script_raise(L, "take it out", "this cdef holds a zero byte");
    int line;
    if (!ctype_define(types_of(L), text, &line, &error))
        return 0;
    return script_raise(L, error.hint, "in line %d of the cdef: %s", line, error.message);
}

static int api_cast(lua_State *L)
{
    const struct ctype *type = type_argument(L);
    if (type->kind != CTYPE_INTEGER)
        return script_raise(L,
                            "call it there, and send the result to a stream() or store it in a map",
                            "`cast` to a pointer can be called only in a handler");
    unsigned unused = 64 - 8 * type->size;
    uint64_t raised = (uint64_t)luaL_checkinteger(L, 2) << unused;
    lua_pushinteger(L, type->is_signed ? (int64_t)raised >> unused : (int64_t)(raised >> unused));
    return 1;
}

static int api_sizeof(lua_State *L)
{
    lua_pushinteger(L, type_argument(L)->size);
    return 1;
}

/* The field may be a path, such as f_path.dentry. */
static int api_offsetof(lua_State *L)
{
    struct kl_error error;
    struct cmember member = { .type = type_argument(L) };
    uint64_t bits = 0;
    for (const char *path = luaL_checkstring(L, 2); path;
         path = strchr(path, '.') ? strchr(path, '.') + 1 : NULL) {
        if (ctype_member(types_of(L), member.type, lua_pushlstring(L, path, strcspn(path, ".")),
                         &member, &error))
            return raise_in_lua(L, &error);
        lua_pop(L, 1);
        bits += member.bit_offset;
    }
    if (member.bits)
        return script_raise(L, "read it as a field",
                            "`%s` is a bitfield, so it has no offset in bytes", lua_tostring(L, 2));
    lua_pushinteger(L, (lua_Integer)(bits / 8));
    return 1;
}

/* The `__index` of the table `const`. */
static int api_constant(lua_State *L)
{
    struct kl_error error;
    int64_t value;
    if (ctype_constant(types_of(L), luaL_checkstring(L, 2), &value, &error))
        return raise_in_lua(L, &error);
    lua_pushinteger(L, value);
    return 1;
}

static int api_kaddr(lua_State *L)
{
    struct source *source = view_of(L)->source;
    struct kl_error error;
    uint64_t address;
    if (source->target->find_symbol(source, luaL_checkstring(L, 1), &address, &error))
        return raise_in_lua(L, &error);
    lua_pushinteger(L, (lua_Integer)address);
    return 1;
}

static int api_syscall_name(lua_State *L)
{
    const char *arch = luaL_optstring(L, 2, types_of(L)->arch);
    lua_pushstring(L, macros_syscall_name(arch, luaL_checkinteger(L, 1)));
    return 1;
}

const luaL_Reg types_globals[] = { { "syscall_name", api_syscall_name },
                                   { "cdef", api_cdef },
                                   { "sizeof", api_sizeof },
                                   { "offsetof", api_offsetof },
                                   { "const", api_constant },
                                   { "kaddr", api_kaddr },
                                   { "cast", api_cast },
                                   { NULL, NULL } };

/* (spelling) gives a CType. */
static int describe_type(lua_State *L)
{
    describe_ctype(L, types_of(L), type_argument(L));
    return 1;
}

/* (name) gives a name for the type of one of the kernel's variables, and whether each CPU has one.
 */
static int variable_type(lua_State *L)
{
    bool is_per_cpu;
    const struct ctype *type = ctype_of_variable(types_of(L), luaL_checkstring(L, 1), &is_per_cpu);
    if (!type)
        return 0;
    lua_pushstring(L, ctype_alias(types_of(L), type));
    lua_pushboolean(L, is_per_cpu);
    return 2;
}

/* (spec) gives the Arguments of its first match, or nil. */
static int arguments_of(lua_State *L)
{
    struct source *source = view_of(L)->source;
    struct kl_error ignored;
    attach_point_list points = { 0 };
    if (source_query(source, luaL_checkstring(L, 1), NOWHERE, &points, &ignored) ||
        source_provide(source, points.items, NEED_RECORD, &ignored))
        return 0;
    describe_record(L, source->types, points.items->record);
    return 1;
}

/* (address) gives the text of %pS. */
static int symbol_offset(lua_State *L)
{
    struct kl_value name = value_symbol_offset(&view_of(L)->decoder, view_scratch(L),
                                               (uint64_t)luaL_checkinteger(L, 1));
    lua_pushstring(L, name.kind == KL_VALUE_STRING ? name.string.bytes : NULL);
    return 1;
}

/* (number) */
static int errno_name(lua_State *L)
{
    lua_pushstring(L, macros_errno_name(types_of(L)->arch, (int)luaL_checkinteger(L, 1)));
    return 1;
}

const luaL_Reg types_natives[] = {
    { "describe_type", describe_type }, { "variable_type", variable_type },
    { "arguments_of", arguments_of },   { "symbol_offset", symbol_offset },
    { "errno_name", errno_name },       { NULL, NULL }
};
