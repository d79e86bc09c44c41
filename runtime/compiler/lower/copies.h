/* Values that are kept as bytes and printed later: copies of structs and arrays, and what
 * kprobe.internal packs or labels. */
#ifndef COMPILER_LOWER_COPIES_H
#define COMPILER_LOWER_COPIES_H

#include "runtime/compiler/eval/eval.h"

/* Filled with zeros. */
struct value copy_new(struct eval *ev, struct state *s, const struct ctype *type);
void copy_write_word(struct eval *ev, struct state *s, struct value copy, unsigned offset,
                     struct ir_inst *word);
struct value copy_read(struct eval *ev, struct state *s, const struct ctype *type,
                       struct ir_inst *address, bool is_user);
/* A member or an element. */
struct value copy_part(struct eval *ev, struct state *s, struct value copy, struct value key);
/* Bytes that hold a value for each of the repr's fields. */
struct value copy_pack(struct eval *ev, struct state *s, const struct repr *repr,
                       const struct value *values);

#endif
