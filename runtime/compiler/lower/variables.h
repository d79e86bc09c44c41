/* A program's arguments and variables, as DWARF places them. One that is a struct or an array, and
 * is not all in memory, is a V_ARGS that has an object. */
#ifndef COMPILER_LOWER_VARIABLES_H
#define COMPILER_LOWER_VARIABLES_H

#include "runtime/compiler/eval/eval.h"

struct state *variable_by_name(struct eval *ev, struct state *s, const char *name);
/* As an integer. The parameters count from 0. */
struct state *variable_by_number(struct eval *ev, struct state *s, int parameter);
/* NULL, having compiled nothing, unless each of the point's members has a result. */
struct state *variable_result(struct eval *ev, struct state *s);
/* A member or an element of such a V_ARGS. */
struct value variable_part(struct eval *ev, struct state *s, struct value whole, struct value key);

/* A copy of all of it. */
struct value variable_copy(struct eval *ev, struct state *s, struct value whole);

#endif
