/* A hash table from byte strings to pointers, in an arena. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "runtime/base/arena.h"

#include <stdint.h>

uint32_t hash_bytes(const void *key, size_t size);

struct table {
    struct arena *arena;
    struct table_entry *entries;
    size_t count, capacity;
};

/* Where the key's value is kept, NULL for a new key. Valid until the next call. Copies the key. */
void **table_slot(struct table *table, const void *key, size_t size);
void *table_get(const struct table *table, const void *key, size_t size);
/* The one copy of this string that the table holds. NULL stays NULL. */
const char *table_intern(struct table *table, const char *string);

#endif
