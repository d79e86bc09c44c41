/* The common constants that are macros in the kernel's headers, and so are not in its BTF. */
#ifndef TYPES_MACROS_H
#define TYPES_MACROS_H

#include "runtime/base/suggest.h"

#include <stdint.h>

/* NULL if it is not one of them. */
const int64_t *macro_value(const char *name);
void macros_offer(struct suggestion *nearest);

#endif
