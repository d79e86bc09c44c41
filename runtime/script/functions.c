/* The functions that the compiler knows by name, as they behave outside a handler. */
#include "runtime/script/script.h"

#include <lauxlib.h>

static int divide_unsigned(lua_State *L, bool wants_remainder)
{
    lua_Unsigned x = (lua_Unsigned)luaL_checkinteger(L, 1),
                 y = (lua_Unsigned)luaL_checkinteger(L, 2);
    if (!y)
        return script_raise(L, "test the divisor first", "division by zero");
    lua_pushinteger(L, (lua_Integer)(wants_remainder ? x % y : x / y));
    return 1;
}

static int udiv(lua_State *L)
{
    return divide_unsigned(L, false);
}

static int umod(lua_State *L)
{
    return divide_unsigned(L, true);
}

static int only_in_handlers(lua_State *L)
{
    return script_raise(L, "call it there, and send the result to a stream() or store it in a map",
                        "`%s` can be called only in a handler",
                        lua_tostring(L, lua_upvalueindex(1)));
}

static void push_intrinsic(lua_State *L, const char *name)
{
    lua_pushstring(L, name);
    lua_pushcclosure(L, only_in_handlers, 1);
    script_name_function(L, name);
}

static int new_intrinsic(lua_State *L)
{
    push_intrinsic(L, luaL_checkstring(L, 1));
    return 1;
}

static int open_intrinsic(lua_State *L)
{
    lua_pushcfunction(L, new_intrinsic);
    return 1;
}

void functions_register(lua_State *L)
{
    static const char *const intrinsics[] = { "str",  "ustr", "kstr",    "strn",
                                              "join", "buf",  "macaddr", "traced" };
    for (size_t i = 0; i < ARRAY_LENGTH(intrinsics); i++) {
        push_intrinsic(L, intrinsics[i]);
        script_export(L, intrinsics[i]);
    }
    lua_pushcfunction(L, udiv);
    script_export(L, "udiv");
    lua_pushcfunction(L, umod);
    script_export(L, "umod");

    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_intrinsic);
    lua_setfield(L, -2, EMBEDDED_PREFIX "intrinsic");
    lua_pop(L, 1);
}
