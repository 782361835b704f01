/* A hash table of structs whose first member is named `key`.
 *
 * The key is a whole number of 64-bit words without padding. Entries lie in one array in the order of
 * insertion: an index stays valid for good, a pointer until the next insertion. A zeroed table is empty.
 * Any number of threads may look up while none inserts. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct table {
    char *entries;
    size_t count, capacity;
    uint32_t *slots; /* an entry's index plus one, or 0 */
    size_t slot_count;
};

#define TABLE_SHAPE_(type) sizeof(((type *)0)->key), sizeof(type)

/* The entry with the key that `key` points to, or NULL. */
#define TABLE_FIND(table, type, key) ((type *)table_find(table, key, TABLE_SHAPE_(type)))
/* The same, but a missing entry is added, zeroed apart from its key. */
#define TABLE_GET(table, type, key) ((type *)table_get(table, key, TABLE_SHAPE_(type)))
/* False only if there is no such entry. It takes no branch, so it suits keys that are there at random. */
#define TABLE_MAY_HAVE(table, type, wanted) table_may_have(table, wanted, sizeof(((type *)0)->key))
#define TABLE_AT(table, type, index) ((type *)(void *)(table)->entries + (index))
#define TABLE_INDEX(table, entry) ((size_t)((const char *)(entry) - (table)->entries) / sizeof *(entry))
#define TABLE_EACH(type, entry, table)                   \
    for (type *entry = (type *)(void *)(table)->entries; \
         entry && entry < TABLE_AT(table, type, (table)->count); entry++)

void table_free(struct table *table);

/* For keys of other shapes, such as strings. */
uint64_t hash_bytes(const void *bytes, size_t size);

static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
    unsigned __int128 product = (unsigned __int128)(hash ^ word) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* `text` may be NULL. */
static inline uint64_t hash_text(uint64_t hash, const char *text)
{
    return hash_mix(hash, text ? hash_bytes(text, strlen(text)) : 0);
}

/* The rest serves the macros. It is inline so that the sizes are constants. */

void *table_add(struct table *table, const void *key, size_t key_size, size_t entry_size)
    __attribute__((returns_nonnull));

static inline size_t table_first_slot(const struct table *table, const void *key, size_t key_size)
{
    uint64_t hash = 0x243f6a8885a308d3;
#pragma GCC unroll 8
    for (size_t at = 0; at < key_size; at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, 8);
        hash = hash_mix(hash, word);
    }
    return hash & (table->slot_count - 1);
}

static inline bool table_may_have(const struct table *table, const void *key, size_t key_size)
{
    return table->count && table->slots[table_first_slot(table, key, key_size)];
}

static ALWAYS_INLINE void *table_find(const struct table *table, const void *key, size_t key_size,
                                      size_t entry_size)
{
    if (!table->count)
        return NULL;
    size_t slot = table_first_slot(table, key, key_size);
    for (; table->slots[slot]; slot = (slot + 1) & (table->slot_count - 1)) {
        char *entry = table->entries + (table->slots[slot] - 1) * entry_size;
        if (memcmp(entry, key, key_size) == 0)
            return entry;
    }
    return NULL;
}

static ALWAYS_INLINE void *table_get(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
    void *entry = table_find(table, key, key_size, entry_size);
    return entry ? entry : table_add(table, key, key_size, entry_size);
}
