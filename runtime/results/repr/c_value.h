/* The text of a struct or an array, from a copy of its bytes. */
#ifndef RESULTS_C_VALUE_H
#define RESULTS_C_VALUE_H

#include "runtime/types/ctype.h"

#include <kprobe-lua/result.h>

/* Gives a composite. The type was read whole. */
struct kl_value decode_c_value(struct arena *arena, const struct ctype *type, const uint8_t *bytes);

#endif
