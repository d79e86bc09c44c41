/* C's printf, on result values. */
#ifndef PLUGIN_FORMAT_PRINTF_H
#define PLUGIN_FORMAT_PRINTF_H

#include <kprobe-lua/result.h>
#include <stdio.h>

enum { MOST_PRINTF_VALUES = 32 };

struct printf_conversion {
    const char *start, *end; /* start is NULL if there are no more */
    char flags[8];
    int width, precision; /* the second is -1 if it is not given */
    int stars;            /* how many of those two are given as values, before the one to print */
    unsigned size;        /* in bytes, from an h or hh */
    bool is_long;         /* it has an l, or another length of 64 bits */
    char variant;         /* of %r: x, h or none */
    char letter;          /* 0 if this is no conversion that we know */
};

/* The next one that takes a value. */
struct printf_conversion printf_next(const char *format);
/* What is wrong with printing these kinds of value in the format, or NULL. */
const char *printf_check(const char *format, const struct kl_value *values, size_t count,
                         char problem[160]);
/* They must have passed the check. Strings are escaped as a map's keys are if their bit is set in
 * `escaped`, and keep only their lines and tabs if it is set in `cleaned`. */
void printf_write(FILE *out, const char *format, const struct kl_value *values, uint32_t escaped,
                  uint32_t cleaned);

#endif
