/* The common constants that are macros in the kernel's headers, and so are not in its BTF. */
#ifndef TYPES_MACROS_H
#define TYPES_MACROS_H

#include "runtime/base/suggest.h"

#include <stdint.h>

struct known_macro {
    const char *name;
    int64_t value;
};

/* This build's system calls, from its C library's headers. It ends in a NULL name. */
extern const struct known_macro syscall_macros[];

/* NULL if it is not one of them. */
const int64_t *macro_value(const char *name);
void macros_offer(struct suggestion *nearest);

#endif
