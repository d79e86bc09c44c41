#include "runtime/base/table.h"

#include <stdint.h>
#include <string.h>

uint32_t hash_bytes(const void *key, size_t size)
{
    uint64_t hash = size;
    for (size_t at = 0; at < size; at += sizeof hash) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, (const char *)key + at, sizeof word);
        else
            memcpy(&word, (const char *)key + at, size - at);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15u;
        hash ^= hash >> 32;
    }
    return (uint32_t)hash;
}

static struct table_entry *find(const struct table *table, const void *key, size_t size,
                                uint32_t hash)
{
    for (size_t at = hash;; at++) {
        struct table_entry *entry = &table->entries[at & (table->capacity - 1)];
        if (!entry->key ||
            (entry->hash == hash && entry->size == size && !memcmp(entry->key, key, size)))
            return entry;
    }
}

static void grow(struct table *table)
{
    struct table old = *table;
    table->capacity = old.capacity ? old.capacity * 2 : 16;
    table->entries = arena_array(table->arena, struct table_entry, table->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        struct table_entry *entry = &old.entries[i];
        if (entry->key)
            *find(table, entry->key, entry->size, entry->hash) = *entry;
    }
}

void **table_slot(struct table *table, const void *key, size_t size)
{
    if (table->count >= table->capacity / 4 * 3)
        grow(table);
    uint32_t hash = hash_bytes(key, size);
    struct table_entry *entry = find(table, key, size, hash);
    if (!entry->key) {
        *entry =
            (struct table_entry){ arena_copy(table->arena, key, size), (uint32_t)size, hash, NULL };
        table->count++;
    }
    return &entry->value;
}

void *table_get(const struct table *table, const void *key, size_t size)
{
    return table->count ? find(table, key, size, hash_bytes(key, size))->value : NULL;
}

const struct table_entry *table_next(const struct table *table, const struct table_entry *after)
{
    for (size_t i = after ? (size_t)(after - table->entries) + 1 : 0; i < table->capacity; i++)
        if (table->entries[i].value)
            return &table->entries[i];
    return NULL;
}

const char *table_intern(struct table *table, const char *string)
{
    if (!string)
        return NULL;
    void **slot = table_slot(table, string, strlen(string));
    return *slot ? *slot : (*slot = arena_strdup(table->arena, string));
}
