/* The part of the Lua API that needs a run: maps in user space, messages, and the kernel's types.
 * Its logic is in lua/kprobe/api.lua and maps.lua, which get these functions as `kprobe.native`. */
#ifndef TRACE_API_H
#define TRACE_API_H

#include "runtime/model/lua_call.h"
#include "runtime/trace/trace.h"

#include <lauxlib.h>

/* Each of the functions has the tracer as its upvalue. */
static inline struct kl_tracer *api_tracer(lua_State *L)
{
    return lua_touserdata(L, lua_upvalueindex(1));
}

static inline struct arena api_arena(struct kl_tracer *tracer)
{
    return (struct arena){ .escape = &tracer->out_of_memory };
}

/* api.c. Pushes an arena that is freed when the function returns or fails. */
struct arena *api_scratch(lua_State *L);

static inline struct map *api_map(lua_State *L)
{
    return *(struct map **)luaL_checkudata(L, 1, MAP_METATABLE);
}

/* convert.c. Lua has no unsigned integers, addresses or cut strings, so a row remembers a letter
 * for each of its values: its "kinds". */
struct conversion {
    lua_State *L;
    struct arena *arena;
    const char *kinds; /* those still to be applied, or NULL */
    size_t values;
    const char *problem; /* what could not be converted */
};

/* Pops the value. */
struct kl_value convert_from_lua(struct conversion *c);
/* Appends to `kinds`. Without those, the value is for a script's own use, and a stack is a list of
 * frames; with them, it is only a handle. */
void convert_to_lua(lua_State *L, const struct kl_value *value, struct text *kinds);

/* stacks.c */
void stack_push_handle(lua_State *L, const struct kl_stack *stack);
void stack_push_list(lua_State *L, const struct kl_stack *stack);
/* From either of those; NULL for anything else. */
const struct kl_stack *stack_at(lua_State *L, int index);
/* After stacks_renew. Lua's collector must be stopped, because a finaliser could use a stack. */
void stack_carry_handles(struct kl_tracer *tracer);

/* order.c. By weight and then key, ascending. Gives for each place the row that belongs there. */
size_t *order_rows(struct arena *arena, const struct kl_row *rows, size_t count, size_t key_length);
/* Uses up that order. */
void order_apply(struct kl_row *rows, size_t *order, size_t count);

/* encode.c. Returns what is wrong with the list of parts at `index`, or NULL. */
const char *encode_key(lua_State *L, int index, const struct map *map, uint8_t *bytes);

/* What each file adds to `kprobe.native`, and to the globals. */
extern const luaL_Reg rows_natives[], tables_natives[], encode_natives[];
extern const luaL_Reg printing_globals[], types_globals[];

#endif
