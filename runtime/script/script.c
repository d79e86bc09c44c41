/* What C functions need of a script: its API table, its errors and the names of its functions. */
#include "runtime/script/script.h"

#include "runtime/model/lua_call.h"

#include <kprobe-lua/tracer.h>
#include <lauxlib.h>

struct script *script_of(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, SCRIPT_POINTER);
    struct script *script = lua_touserdata(L, -1);
    lua_pop(L, 1);
    return script;
}

void script_push_api(lua_State *L)
{
    lua_getfield(L, LUA_REGISTRYINDEX, KL_API_TABLE);
}

void script_export(lua_State *L, const char *name)
{
    script_push_api(L);
    lua_insert(L, -2);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

int script_raise(lua_State *L, const char *hint, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *message = lua_pushvfstring(L, format, args);
    va_end(args);
    return hint ? luaL_error(L, "%s\n%s", message, hint) : luaL_error(L, "%s", message);
}

void script_keep_function(lua_State *L, const char *name)
{
    luaL_getsubtable(L, LUA_REGISTRYINDEX, FUNCTION_NAMES);
    lua_pushvalue(L, -2);
    lua_setfield(L, -2, name);
    lua_pop(L, 1);
}

void script_name_function(lua_State *L, const char *name)
{
    script_keep_function(L, name);
    luaL_getsubtable(L, LUA_REGISTRYINDEX, FUNCTION_NAMES);
    lua_pushvalue(L, -2);
    lua_pushstring(L, name);
    lua_rawset(L, -3);
    lua_pop(L, 1);
}

int script_require(struct script *script, const char *module, struct kl_error *error)
{
    lua_getfield(script->L, LUA_REGISTRYINDEX, FUNCTION_NAMES);
    lua_getfield(script->L, -1, "require");
    lua_remove(script->L, -2);
    lua_pushstring(script->L, module);
    return protected_call(script->L, 1, 1, error);
}

const struct reducer *script_find_reducer(struct script *script, const char *name)
{
    script_push_api(script->L);
    lua_pushstring(script->L, name);
    lua_rawget(script->L, -2);
    struct reducer **found = luaL_testudata(script->L, -1, REDUCER_METATABLE);
    lua_pop(script->L, 2);
    return found ? *found : NULL;
}
