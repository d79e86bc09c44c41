/* Gives the rows of builtins.def their bodies in user space. */
#include "runtime/model/builtins.h"
#include "runtime/script/script.h"

#include <assert.h>
#include <lauxlib.h>

static lua_Unsigned check_divisor(lua_State *L, int index)
{
    lua_Unsigned divisor = (lua_Unsigned)luaL_checkinteger(L, index);
    if (divisor == 0)
        script_raise(L, "test the divisor first", "division by zero");
    assert(divisor != 0);
    return divisor;
}

static int udiv(lua_State *L)
{
    lua_Unsigned dividend = (lua_Unsigned)luaL_checkinteger(L, 1);
    lua_pushinteger(L, (lua_Integer)(dividend / check_divisor(L, 2)));
    return 1;
}

static int umod(lua_State *L)
{
    lua_Unsigned dividend = (lua_Unsigned)luaL_checkinteger(L, 1);
    lua_pushinteger(L, (lua_Integer)(dividend % check_divisor(L, 2)));
    return 1;
}

static int nonzero(lua_State *L)
{
    lua_pushinteger(L, (lua_Integer)check_divisor(L, 1));
    return 1;
}

void script_bind(lua_State *L, const luaL_Reg *functions, void *upvalue)
{
    for (; functions->name; functions++) {
        assert(builtin_lua_global(functions->name));
        assert(builtin_lua_global(functions->name)->user.kind == BODY_C);
        lua_pushlightuserdata(L, upvalue);
        lua_pushcclosure(L, functions->func, 1);
        script_name_function(L, functions->name);
        script_export(L, functions->name);
    }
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

/* (name, function?). The function is its body in user space. */
static int new_intrinsic(lua_State *L)
{
    if (lua_isfunction(L, 2))
        script_name_function(L, luaL_checkstring(L, 1));
    else
        push_intrinsic(L, luaL_checkstring(L, 1));
    return 1;
}

static int open_intrinsic(lua_State *L)
{
    lua_pushcfunction(L, new_intrinsic);
    return 1;
}

/* The module `kprobe.builtins`, which exports the bodies that are written in Lua. Handlers inline a
 * body that serves both sides. The compiler knows any other by its name, and refuses it. */
static int export_lua_bodies(lua_State *L)
{
    builtins_each (row) {
        if (row->user.kind != BODY_LUA)
            continue;
        lua_getglobal(L, "require");
        lua_pushfstring(L, EMBEDDED_PREFIX "builtins.%s", row->user.module);
        lua_call(L, 1, 1);
        lua_getfield(L, -1, row->name);
        assert(lua_isfunction(L, -1));
        if (row->handler.kind == BODY_LUA)
            script_keep_function(L, row->name);
        else
            script_name_function(L, row->name);
        script_export(L, row->name);
        lua_pop(L, 1);
    }
    return 0;
}

static int call_lazily(lua_State *L)
{
    const struct builtin *row = lua_touserdata(L, lua_upvalueindex(1));
    lua_getglobal(L, "require");
    lua_pushfstring(L, EMBEDDED_PREFIX "builtins.%s", row->user.module);
    lua_call(L, 1, 1);
    lua_getfield(L, -1, "user");
    lua_getfield(L, -1, row->name);
    lua_insert(L, 1);
    lua_pop(L, 2);
    lua_call(L, lua_gettop(L) - 1, LUA_MULTRET);
    return lua_gettop(L);
}

void functions_register(lua_State *L)
{
    static const luaL_Reg functions[] = {
        { "udiv", udiv }, { "umod", umod }, { "nonzero", nonzero }, { NULL, NULL }
    };
    script_bind(L, functions, NULL);
    builtins_each (row) {
        if (row->user.kind == BODY_LAZY) {
            lua_pushlightuserdata(L, (void *)row);
            lua_pushcclosure(L, call_lazily, 1);
            script_name_function(L, row->name);
        } else if (row->kind == BUILTIN_FUNCTION && !row->is_oneliner_only &&
                   row->user.kind == BODY_NONE) {
            push_intrinsic(L, row->name);
        } else {
            continue;
        }
        script_export(L, row->name);
    }

    luaL_getsubtable(L, LUA_REGISTRYINDEX, LUA_PRELOAD_TABLE);
    lua_pushcfunction(L, open_intrinsic);
    lua_setfield(L, -2, EMBEDDED_PREFIX "intrinsic");
    lua_pushcfunction(L, export_lua_bodies);
    lua_setfield(L, -2, EMBEDDED_PREFIX "builtins");
    lua_pop(L, 1);
}
