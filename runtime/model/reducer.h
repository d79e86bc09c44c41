/* Calls a reducer's user-space functions, and moves its state between rows and Lua tables. */
#ifndef MODEL_REDUCER_H
#define MODEL_REDUCER_H

#include "runtime/model/program.h"

#include <lua.h>

/* The registry's weak table from what `array(n, type)` returns to the bytes in one element. */
#define ARRAY_WIDTHS "kprobe.array_widths"

/* Pushes an array of zeros. A long one holds only the elements that have been set. */
void reducer_push_array(lua_State *L, unsigned count, unsigned width);
/* Pushes an array of strings, stacks or any values. Its elements are "" or false. */
void reducer_push_value_array(lua_State *L, unsigned count, enum element_kind kind,
                              unsigned longest);
/* Puts the function under that many arguments, and the parameters over them. Gives the number of
 * arguments and parameters. */
int reducer_prepare_call(lua_State *L, const struct map *map, const char *function, int arguments);
/* Fills in the map's state layout from what `init` returns. */
int reducer_lay_out(lua_State *L, struct arena *arena, struct map *map, struct kl_error *error);
/* Gives the fields their offsets, from their widths. */
int reducer_place_fields(struct map *map, struct kl_error *error);
/* Its chunked arrays, and those that hold no plain integers, are empty. */
void reducer_push_state(lua_State *L, const struct state_layout *layout, const uint8_t *row);
/* Adds a chunk's elements to the state on top of the stack. */
void reducer_fill_chunk(lua_State *L, const struct state_layout *layout, uint32_t chunk,
                        const uint8_t *bytes);

/* Whether a call can have that many arguments. The error has no place. */
int reducer_check_call(const struct reducer *reducer, int arguments, struct kl_error *error);

#endif
