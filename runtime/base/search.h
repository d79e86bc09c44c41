/* Binary search for a boundary, which bsearch cannot find. */
#ifndef BASE_SEARCH_H
#define BASE_SEARCH_H

#include <stddef.h>

/* Sets `result` to how many of `count` items pass `test`, an expression of the index `middle`.
 * Those that pass must come first. */
#define COUNT_LEADING(result, count, test)                                                         \
    do {                                                                                           \
        size_t low_ = 0, high_ = (count);                                                          \
        while (low_ < high_) {                                                                     \
            size_t middle = low_ + (high_ - low_) / 2;                                             \
            if (test)                                                                              \
                low_ = middle + 1;                                                                 \
            else                                                                                   \
                high_ = middle;                                                                    \
        }                                                                                          \
        (result) = low_;                                                                           \
    } while (0)

#endif
