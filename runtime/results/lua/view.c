/* Calls into the script, and lends memory to the C functions that it calls. */
#include "runtime/results/lua/view.h"

static int free_scratch(lua_State *L)
{
    arena_free(lua_touserdata(L, 1));
    return 0;
}

struct arena *view_scratch(lua_State *L)
{
    struct arena *arena = lua_newuserdatauv(L, sizeof *arena, 0);
    *arena = view_arena(view_of(L));
    if (luaL_newmetatable(L, "kprobe.scratch"))
        luaL_setfuncs(L,
                      (const luaL_Reg[]){
                          { "__close", free_scratch }, { "__gc", free_scratch }, { NULL, NULL } },
                      0);
    lua_setmetatable(L, -2);
    lua_toclose(L, -1);
    return arena;
}

int view_call(struct lua_view *view, int arguments, struct kl_error *error)
{
    view->is_exiting = false;
    if (!protected_call(view->script->L, arguments, 0, error))
        return 0;
    /* A script may catch exit()'s error, and then raise either that or another. */
    return view->is_exiting && strstr(error->message, EXIT_MESSAGE) ? 0 : -1;
}

void view_push_step(struct lua_view *view, const char *step, const struct map *map)
{
    lua_State *L = view->script->L;
    lua_rawgeti(L, LUA_REGISTRYINDEX, view->api);
    lua_getfield(L, -1, step);
    lua_remove(L, -2);
    lua_rawgeti(L, LUA_REGISTRYINDEX, map->object);
}

/* One map's error does not cost the others their turn. */
int view_each_map(struct lua_view *view, const char *step, struct kl_error *error)
{
    struct kl_error later;
    int status = 0;
    vec_each (map, &view->script->program.maps) {
        struct kl_error *own = status ? &later : error;
        view_push_step(view, step, *map);
        if (!view_call(view, 1, own))
            continue;
        if (starts_with(own->file, EMBEDDED_PREFIX))
            error_place(own, (*map)->where);
        status = -1;
    }
    return status;
}

struct gathering view_gathering(lua_State *L)
{
    struct lua_view *view = view_of(L);
    struct map *map = view_map(L);
    return (struct gathering){ .decoder = &view->decoder,
                               .backend = view->is_loaded ? view->source->backend : NULL,
                               .is_tracing = view->is_tracing,
                               .push_item = convert_item,
                               .arena = view_scratch(L),
                               .map = map };
}

/* Only the built-in Lua has formatters. If one fails, the value prints without it. */
struct kl_value view_format(void *view, struct arena *arena, int formatter,
                            const struct kl_value *value)
{
    lua_State *L = ((struct lua_view *)view)->script->L;
    struct kl_error error;
    luaL_checkstack(L, LUA_MINSTACK, NULL);
    lua_rawgeti(L, LUA_REGISTRYINDEX, formatter);
    convert_to_lua(L, value, NULL);
    if (!protected_call(L, 1, 1, &error))
        return convert_from_lua(&(struct conversion){ .L = L, .arena = arena });
    notices_say(((struct lua_view *)view)->source->notices, "a value could not be named: %s",
                error.message);
    return *value;
}

uint64_t view_wall_time(const struct lua_view *view)
{
    return (uint64_t)view->decoder.boot_time(view->decoder.context) +
           view->source->target->now(view->source);
}

struct kl_frame view_name_user_address(struct lua_view *view, uint64_t address)
{
    struct source *source = view->source;
    source->target->track_mmaps(source, &view->script->program);
    struct raw_stack raw = { .origin = STACK_OF_SYMBOL,
                             .addrs = &address,
                             .depth = 1,
                             .pid = (uint32_t)source->traced_pid,
                             .time = UINT64_MAX };
    return symbolizer_resolve(source->symbolizer, &raw)->frames[0];
}
