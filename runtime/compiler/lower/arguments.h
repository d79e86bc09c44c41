/* e.args: a tracepoint's record, or a function's parameters. */
#ifndef COMPILER_LOWER_ARGUMENTS_H
#define COMPILER_LOWER_ARGUMENTS_H

#include "runtime/compiler/lower/memory.h"

struct state *arguments_get(struct eval *ev, struct state *s, const char *name);
/* Of a string or an array. */
struct extent arguments_extent(struct eval *ev, struct state *s, const struct field *field);
struct ir_inst *arguments_length(struct eval *ev, struct state *s, const struct field *field);
/* The string argument of any length that v was just read from, or NULL. */
const struct field *arguments_string_field(struct eval *ev, struct value v);
struct state *arguments_result(struct eval *ev, struct state *s);
struct value arguments_element(struct eval *ev, struct state *s, const struct field *field,
                               struct value key);

/* NULL if its length varies. */
const struct ctype *arguments_array_type(struct eval *ev, const struct field *field);
/* All of a tracepoint's record. `room` is how much of it is worth keeping. */
struct extent arguments_whole_record(struct eval *ev, struct state *s, unsigned *room);

#endif
