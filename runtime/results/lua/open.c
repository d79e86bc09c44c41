/* Puts the part of the API that needs a run in a script's globals. */
#include "runtime/results/lua/stacks.h"
#include "runtime/results/lua/view.h"

int view_open(struct lua_view *view, struct kl_error *error)
{
    const luaL_Reg *const natives[] = { rows_natives,    tables_natives,    write_natives,
                                        types_natives,   functions_natives, dialect_natives,
                                        lookups_natives, edit_natives };
    lua_State *L = view->script->L;
    stacks_open(L, view->source->symbolizer);
    script_bind(L, printing_globals, view);
    script_bind(L, types_globals, view);
    script_bind(L, edit_globals, view);

    lua_getfield(L, LUA_REGISTRYINDEX, LUA_LOADED_TABLE);
    lua_newtable(L);
    for (size_t i = 0; i < ARRAY_LENGTH(natives); i++) {
        lua_pushlightuserdata(L, view);
        luaL_setfuncs(L, natives[i], 1);
    }
    luaL_getmetatable(L, MAP_METATABLE);
    lua_setfield(L, -2, "map_metatable");
    luaL_getmetatable(L, REDUCTION_METATABLE);
    lua_setfield(L, -2, "reduction_metatable");
    lua_pushboolean(L, view->source->types->is_swapped);
    lua_setfield(L, -2, "is_target_swapped");
    lua_pushstring(L, view->source->arch ? view->source->arch->name : NULL);
    lua_setfield(L, -2, "arch");
    lua_pushinteger(L, view->source->types->word_size);
    lua_setfield(L, -2, "word_size");
    lua_setfield(L, -2, EMBEDDED_PREFIX "native");
    lua_pop(L, 1);

    if (script_require(view->script, EMBEDDED_PREFIX "api", error))
        return -1;
    view->api = luaL_ref(L, LUA_REGISTRYINDEX);
    return 0;
}
