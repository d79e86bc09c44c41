/* Puts the API in a script's globals, and calls into the script. */
#include "runtime/trace/api/api.h"

static int free_scratch(lua_State *L)
{
    arena_free(lua_touserdata(L, 1));
    return 0;
}

struct arena *api_scratch(lua_State *L)
{
    struct arena *arena = lua_newuserdatauv(L, sizeof *arena, 0);
    *arena = api_arena(api_tracer(L));
    if (luaL_newmetatable(L, "kprobe.scratch"))
        luaL_setfuncs(L,
                      (const luaL_Reg[]){
                          { "__close", free_scratch }, { "__gc", free_scratch }, { NULL, NULL } },
                      0);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    return arena;
}

static void add_globals(struct kl_tracer *tracer, const luaL_Reg *functions)
{
    lua_State *L = tracer->script.L;
    for (; functions->name; functions++) {
        lua_pushlightuserdata(L, tracer);
        lua_pushcclosure(L, functions->func, 1);
        script_name_function(L, functions->name);
        script_export(L, functions->name);
    }
}

int api_open(struct kl_tracer *tracer, struct kl_error *error)
{
    const luaL_Reg *const natives[] = { rows_natives, tables_natives, encode_natives };
    lua_State *L = tracer->script.L;
    add_globals(tracer, printing_globals);
    add_globals(tracer, types_globals);

    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_newtable(L);
    for (size_t i = 0; i < ARRAY_LENGTH(natives); i++) {
        lua_pushlightuserdata(L, tracer);
        luaL_setfuncs(L, natives[i], 1);
    }
    luaL_getmetatable(L, MAP_METATABLE);
    lua_setfield(L, -2, "map_metatable");
    luaL_getmetatable(L, REDUCTION_METATABLE);
    lua_setfield(L, -2, "reduction_metatable");
    lua_setfield(L, -2, EMBEDDED_PREFIX "native");
    lua_pop(L, 1);

    if (script_require(&tracer->script, EMBEDDED_PREFIX "api", error))
        return -1;
    tracer->api = luaL_ref(L, LUA_REGISTRYINDEX);
    /* They are Lua, but the compiler must know them by name to say that they are for user space. */
    for (const char *const *name =
             (const char *const[]){ "print", "drain", "clear", "zero", "regroup", "cat", NULL };
         *name; name++) {
        script_push_api(L);
        lua_getfield(L, -1, *name);
        script_name_function(L, *name);
        lua_pop(L, 2);
    }
    return 0;
}

int api_call(struct kl_tracer *tracer, int arguments, struct kl_error *error)
{
    tracer->is_unwinding = false;
    return protected_call(tracer->script.L, arguments, 0, error) && !tracer->is_unwinding ? -1 : 0;
}

void api_push_step(struct kl_tracer *tracer, const char *step, const struct map *map)
{
    lua_State *L = tracer->script.L;
    lua_rawgeti(L, LUA_REGISTRYINDEX, tracer->api);
    lua_getfield(L, -1, step);
    lua_remove(L, -2);
    lua_rawgeti(L, LUA_REGISTRYINDEX, map->object);
}

/* One faulty map does not cost the others their turn. */
int api_each_map(struct kl_tracer *tracer, const char *step, struct kl_error *error)
{
    struct kl_error later;
    int status = 0;
    vec_each (map, &tracer->script.program.maps) {
        struct kl_error *own = status ? &later : error;
        api_push_step(tracer, step, *map);
        if (!api_call(tracer, 1, own))
            continue;
        if (starts_with(own->file, EMBEDDED_PREFIX))
            error_place(own, (*map)->where);
        status = -1;
    }
    return status;
}
