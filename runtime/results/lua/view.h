/* Lua's view of a run: its maps in user space, its output, and its target's types and symbols. The
 * logic is in lua/kprobe/api.lua and maps.lua, which get these functions as `kprobe.native`. */
#ifndef RESULTS_LUA_VIEW_H
#define RESULTS_LUA_VIEW_H

#include "runtime/model/lua_call.h"
#include "runtime/results/output/printer.h"
#include "runtime/results/rows/gather.h"
#include "runtime/script/script.h"

#include <lauxlib.h>

#define EXIT_MESSAGE "exit() was called"

struct lua_view {
    struct arena *arena;
    struct script *script;
    struct source *source;
    struct printer *printer;
    struct decoder decoder;
    int api; /* a registry reference to what lua/kprobe/api.lua returns */

    bool is_loaded;  /* the maps that handlers use are in the backend */
    bool is_tracing; /* handlers may be running */
    bool has_traced; /* so it was not ended before or by BEGIN */
    bool is_exiting; /* the Lua that is running has called exit() */
    int exit_status; /* -1 until exit() is called */
};

/* Each of the C functions has the view as its upvalue. */
static inline struct lua_view *view_of(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

/* An empty arena, for the caller to free. */
static inline struct arena view_arena(const struct lua_view *view)
{
    return (struct arena){ .escape = view->arena->escape };
}

static inline struct map *view_map(lua_State *L)
{
    return *(struct map **)luaL_checkudata(L, 1, MAP_METATABLE);
}

/* open.c. Gives the script the part of the API that needs a run. */
int view_open(struct lua_view *view, struct kl_error *error);

/* dialect.c. Lets the module of --as print the maps, if the format is one that it has. */
int view_use_dialect(struct lua_view *view, struct kl_error *error);

/* view.c */
/* Pushes an arena that is freed when the C function returns or fails. */
struct arena *view_scratch(lua_State *L);
/* As protected_call, without results. exit() is no error. */
int view_call(struct lua_view *view, int arguments, struct kl_error *error);
/* Pushes one of the steps of lua/kprobe/api.lua, and the map. */
void view_push_step(struct lua_view *view, const char *step, const struct map *map);
int view_each_map(struct lua_view *view, const char *step, struct kl_error *error);
/* As `format` in struct decoder, for which the view is the script. */
struct kl_value view_format(void *view, struct arena *arena, int formatter,
                            const struct kl_value *value);
/* The source's present, in nanoseconds since 1970. */
uint64_t view_wall_time(const struct lua_view *view);
/* Names an address in the process of -p or the command, which must exist. */
struct kl_frame view_name_user_address(struct lua_view *view, uint64_t address);

/* For the map that is the C function's first argument. Pushes its arena, as view_scratch. */
struct gathering view_gathering(lua_State *L);

/* convert.c. Lua has no unsigned integers, addresses, composites or cut strings, so a row remembers
 * a letter for each of its values: its "kinds". */
struct conversion {
    lua_State *L;
    struct arena *arena;
    const char *kinds; /* the letters still to be applied, or NULL */
    size_t values;
    const char *problem; /* what could not be converted */
};

/* Pops the value. */
struct kl_value convert_from_lua(struct conversion *c);
/* Appends to `kinds`. If that is NULL, the value is for a script's own use, and a stack is a list
 * of frames. Otherwise a stack is only a handle. */
void convert_to_lua(lua_State *L, const struct kl_value *value, struct text *kinds);

/* For an element of a state, which has no kinds. So what Lua's types cannot say becomes text. */
void convert_item(lua_State *L, const struct kl_value *value);

/* What each file adds to `kprobe.native`, and to the globals. */
extern const luaL_Reg rows_natives[], tables_natives[], write_natives[], types_natives[],
    functions_natives[], dialect_natives[], lookups_natives[], edit_natives[];
extern const luaL_Reg printing_globals[], types_globals[], edit_globals[];

#endif
