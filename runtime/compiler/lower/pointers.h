/* Typed pointers. */
#ifndef COMPILER_LOWER_POINTERS_H
#define COMPILER_LOWER_POINTERS_H

#include "runtime/compiler/eval/eval.h"

const struct ctype *eval_parse_type(struct eval *ev, const char *type_name);
const struct ctype *pointer_resolve_type(struct eval *ev, const struct ctype *type);
/* A word as a value of an integer's or a pointer's type. */
struct value pointer_scalar(struct eval *ev, struct state *s, const struct ctype *type,
                            struct ir_inst *word, bool is_user);
/* The value of that type at an address. */
struct value pointer_read(struct eval *ev, struct state *s, const struct ctype *type,
                          struct ir_inst *address, bool is_user);
/* The type is the pointer's own, or NULL. */
struct value pointer_typed(struct eval *ev, struct state *s, struct ir_inst *address,
                           const struct ctype *pointer_type, bool is_user);
const struct ctype *pointer_type_of(struct eval *ev, const struct field *field);
const struct ctype *pointer_target(struct eval *ev, struct value pointer);
/* A member or an element. */
struct value pointer_part(struct eval *ev, struct state *s, struct value pointer, struct value key);
struct state *pointer_get(struct eval *ev, struct state *s, struct value pointer, struct value key);
struct value pointer_cast(struct eval *ev, struct state *s, const char *type_name,
                          struct value from, struct ir_inst *word);

#endif
