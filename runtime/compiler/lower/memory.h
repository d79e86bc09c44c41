/* Reads the memory of the kernel and of the traced processes. */
#ifndef COMPILER_LOWER_MEMORY_H
#define COMPILER_LOWER_MEMORY_H

#include "runtime/compiler/eval/eval.h"

struct extent {
    struct ir_inst *address, *size;
};

enum address_space {
    SPACE_OWN, /* the handler's own, where a read cannot fail */
    SPACE_KERNEL,
    SPACE_USER,
    SPACE_KERNEL_FIRST, /* a read that fails is tried again in the user's */
    SPACE_EITHER,       /* the same, but an address that is valid in both is a trap */
};

/* If a helper's status is negative, traps, or in a lenient handler counts that and goes on. */
void memory_check_read(struct eval *ev, struct state *s, struct ir_inst *status,
                       struct ir_inst *address, const char *cause);
void memory_read(struct eval *ev, struct state *s, struct ir_inst *to, struct ir_inst *size,
                 struct ir_inst *address, bool is_user);
struct ir_inst *memory_read_integer(struct eval *ev, struct state *s, struct ir_inst *address,
                                    unsigned size, bool is_user);
/* Traps if the address means something in both the kernel's memory and the user's. */
void memory_check_space(struct eval *ev, struct state *s, struct ir_inst *address);
/* Reads at most `limit` characters, and marks the string as cut if it has more. It also ends where
 * the extent does, if that has a size. */
struct value string_read(struct eval *ev, struct state *s, struct extent from, unsigned limit,
                         enum address_space space);
/* The word at a kernel address, or 0 if there is none. */
struct ir_inst *memory_load_directly(struct builder *b, struct direct_loads ids,
                                     struct ir_inst *address, enum ir_effect effect);
/* A pointer through which two words can be loaded in that way. */
struct ir_inst *memory_cast(struct builder *b, struct direct_loads ids, struct ir_inst *address,
                            enum ir_effect effect);

#endif
