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
    /* 0, or an entry's index plus one. The bits that this leaves free hold more of its hash, so that a
     * collision seldom has to read the entry. */
    uint32_t *slots;
    size_t slot_count;
};

#define TABLE_SHAPE_(type) sizeof(((type *)0)->key), sizeof(type)

/* The entry with the key that `key` points to, or NULL. */
#define TABLE_FIND(table, type, key) ((type *)table_find(table, key, TABLE_SHAPE_(type)))
/* The same, but a missing entry is added, zeroed apart from its key. */
#define TABLE_GET(table, type, key) ((type *)table_get(table, key, TABLE_SHAPE_(type)))
/* Starts loading what look-ups of `count` keys will read. The keys are the first members of the items of an
 * array. In a table that has outgrown the caches their misses then overlap, which is several times faster. */
#define TABLE_PREFETCH(table, type, items, count) \
    table_prefetch(table, (const char *)(items), sizeof *(items), count, TABLE_SHAPE_(type))

/* Looks up such keys, at most TABLE_BATCH, with their misses overlapped. Gives each one's index plus one, or
 * 0. */
#define TABLE_FIND_EACH(table, type, items, count, numbers) \
    table_find_each(table, (const char *)(items), sizeof *(items), count, numbers, TABLE_SHAPE_(type))

#define TABLE_AT(table, type, index) ((type *)(void *)(table)->entries + (index))
#define TABLE_INDEX(table, entry) ((size_t)((const char *)(entry) - (table)->entries) / sizeof *(entry))
#define TABLE_EACH(type, entry, table)                   \
    for (type *entry = (type *)(void *)(table)->entries; \
         entry && entry < TABLE_AT(table, type, (table)->count); entry++)

void table_free(struct table *table);

/* The entry of a table that is only a set of words. */
struct table_word {
    uint64_t key;
};

/* Adds a word to such a set unless it is there, and returns its index. */
size_t table_add_word(struct table *table, uint64_t word);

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

enum {
    TABLE_CACHED_BYTES = 64 << 10,
    TABLE_BATCH = 256,
    TABLE_HOT_BYTES = 192, /* at the start of an entry, which a caller is likely to use */
};

void *table_add(struct table *table, const void *key, size_t key_size, size_t entry_size)
    __attribute__((returns_nonnull));

static inline uint64_t table_hash(const void *key, size_t key_size)
{
    uint64_t hash = 0x243f6a8885a308d3;
#pragma GCC unroll 8
    for (size_t at = 0; at < key_size; at += 8) {
        uint64_t word;
        memcpy(&word, (const char *)key + at, 8);
        hash = hash_mix(hash, word);
    }
    return hash;
}

static inline uint32_t table_tag(const struct table *table, uint64_t hash)
{
    return (uint32_t)(hash >> 32 & ~(table->slot_count - 1));
}

/* From slot `*at` on, the index plus one of the first entry with a tag; or 0. Leaves `*at` after its slot. */
static inline size_t table_probe(const struct table *table, uint32_t tag, size_t *at)
{
    size_t mask = table->slot_count - 1;
    for (uint32_t slot; (slot = table->slots[(*at)++ & mask]);)
        if ((slot ^ tag) <= mask)
            return slot ^ tag;
    return 0;
}

static ALWAYS_INLINE void table_prefetch(const struct table *table, const char *keys, size_t stride,
                                         size_t count, size_t key_size, size_t entry_size)
{
    if (table->count * entry_size < TABLE_CACHED_BYTES)
        return;
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&table->slots[table_hash(keys + i * stride, key_size) & (table->slot_count - 1)]);
    for (size_t i = 0; i < count; i++) {
        uint64_t hash = table_hash(keys + i * stride, key_size);
        size_t number = table_probe(table, table_tag(table, hash), &(size_t){ hash });
        __builtin_prefetch(table->entries + (number - !!number) * entry_size);
    }
}

static ALWAYS_INLINE void *table_find(const struct table *table, const void *key, size_t key_size,
                                      size_t entry_size)
{
    if (!table->count)
        return NULL;
    uint64_t hash = table_hash(key, key_size);
    for (size_t at = hash, number; (number = table_probe(table, table_tag(table, hash), &at));) {
        char *entry = table->entries + (number - 1) * entry_size;
        if (memcmp(entry, key, key_size) == 0)
            return entry;
    }
    return NULL;
}

static ALWAYS_INLINE void table_find_each(const struct table *shared, const char *keys, size_t stride,
                                          size_t count, uint32_t *restrict numbers, size_t key_size,
                                          size_t entry_size)
{
    const struct table table = *shared; /* so that it can stay in registers */
    uint64_t hashes[TABLE_BATCH];
    if (!table.count) {
        memset(numbers, 0, count * sizeof *numbers);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        hashes[i] = table_hash(keys + i * stride, key_size);
        __builtin_prefetch(&table.slots[hashes[i] & (table.slot_count - 1)]);
    }
    for (size_t i = 0; i < count; i++) {
        numbers[i] = (uint32_t)table_probe(&table, table_tag(&table, hashes[i]), &(size_t){ hashes[i] });
        const char *entry = table.entries + (numbers[i] - !!numbers[i]) * entry_size;
#pragma GCC unroll 4
        for (size_t at = 0; at < MIN(entry_size, TABLE_HOT_BYTES); at += 64)
            __builtin_prefetch(entry + at);
    }
    for (size_t i = 0; i < count; i++) {
        if (UNLIKELY(numbers[i] && memcmp(table.entries + (numbers[i] - 1) * entry_size, keys + i * stride,
                                          key_size) != 0)) {
            const char *entry = table_find(&table, keys + i * stride, key_size, entry_size);
            numbers[i] = entry ? (uint32_t)((size_t)(entry - table.entries) / entry_size + 1) : 0;
        }
    }
}

static ALWAYS_INLINE void *table_get(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
    void *entry = table_find(table, key, key_size, entry_size);
    return entry ? entry : table_add(table, key, key_size, entry_size);
}
