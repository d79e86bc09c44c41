#include "runtime/base/suggest.h"

#include <stdint.h>
#include <string.h>

enum { LONGEST = 96 };

static size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Counts insertions, deletions, replacements and swaps of neighbours. The kernel has 100,000 names
 * to offer, so it gives SIZE_MAX as soon as there must be more than `most`. */
static size_t edit_distance(const char *a, const char *b, size_t most)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > LONGEST || columns > LONGEST || rows > columns + most || columns > rows + most)
        return SIZE_MAX;

    uint8_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        size_t cheapest = SIZE_MAX;
        for (size_t j = 0; j <= columns; j++) {
            size_t best = i + j;
            if (i && j) {
                best = least(cost[i - 1][j], cost[i][j - 1]) + 1;
                best = least(best, cost[i - 1][j - 1] + (size_t)(a[i - 1] != b[j - 1]));
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = least(best, cost[i - 2][j - 2] + 1u);
            cost[i][j] = (uint8_t)best;
            cheapest = least(cheapest, best);
        }
        if (cheapest > most)
            return SIZE_MAX;
    }
    return cost[rows][columns];
}

void suggestion_offer(struct suggestion *suggestion, const char *name)
{
    size_t tolerated = least((strlen(suggestion->wanted) + 1) / 3, 4);
    size_t distance = edit_distance(suggestion->wanted, name, tolerated);
    if (distance > tolerated)
        return;
    if (!suggestion->best || distance < suggestion->distance ||
        (distance == suggestion->distance && strcmp(name, suggestion->best) < 0)) {
        suggestion->best = name;
        suggestion->distance = distance;
    }
}
