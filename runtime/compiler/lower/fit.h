/* Learns the reprs of keys, values and messages from their uses. */
#ifndef COMPILER_LOWER_FIT_H
#define COMPILER_LOWER_FIT_H

#include "runtime/compiler/eval/eval.h"

enum key_use {
    KEY_FINDS_ROW, /* to read or delete it, which says nothing of how the key prints */
    KEY_ADDS_ROW,
};

/* Widens the map's key to hold this one, and lists its parts. NULL if the path ended. */
struct value *fit_key(struct eval *ev, struct state *s, struct map *map, struct value key,
                      enum key_use use);
/* Widens the map's values to hold v. False if the path ended. */
bool fit_value(struct eval *ev, struct state *s, struct map *map, struct value *v);
/* The same for an array of a state that holds no plain integers. */
bool fit_element(struct eval *ev, struct state *s, struct map *map, struct state_field *field,
                 struct value *v);
const struct repr *fit_message(struct eval *ev, struct state *s, struct value v);

#endif
