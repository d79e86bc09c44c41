/* A hash table from byte strings to pointers, in an arena. */
#ifndef BASE_TABLE_H
#define BASE_TABLE_H

#include "runtime/base/arena.h"

#include <stdint.h>

uint32_t hash_bytes(const void *key, size_t size);

struct table_entry {
    const void *key; /* NULL if the entry is free */
    uint32_t size, hash;
    void *value;
};

struct table {
    struct arena *arena;
    struct table_entry *entries;
    size_t count, capacity;
};

/* In no order, and without the keys that have no value. */
#define table_each(entry, table)                                                                   \
    for (const struct table_entry *entry = table_next(table, NULL); entry;                         \
         entry = table_next(table, entry))
const struct table_entry *table_next(const struct table *table, const struct table_entry *after);

/* Where the key's value is kept, NULL for a new key. Valid until the next call. Copies the key. */
void **table_slot(struct table *table, const void *key, size_t size);
void *table_get(const struct table *table, const void *key, size_t size);
/* The one copy of this string that the table holds. NULL stays NULL. */
const char *table_intern(struct table *table, const char *string);

#endif
