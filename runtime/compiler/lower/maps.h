/* A handler's use of a plain map. */
#ifndef COMPILER_LOWER_MAPS_H
#define COMPILER_LOWER_MAPS_H

#include "runtime/compiler/eval/eval.h"

struct state *map_get(struct eval *ev, struct state *s, struct map *map, struct value key);
/* Gives whether the row was there. */
struct state *map_delete(struct eval *ev, struct state *s, struct map *map, struct value key);
struct state *map_set(struct eval *ev, struct state *s, struct map *map, struct value key,
                      struct value v);
struct state *map_length(struct eval *ev, struct state *s, struct map *map);

#endif
