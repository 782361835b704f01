#include "base/table.h"

enum {
    SPARSE_SLOT_LIMIT = 1 << 15,
    LOOK_AHEAD = 16, /* entries, while the slots are made anew */
};

static void link_entry(struct table *table, size_t index, uint64_t hash)
{
    size_t at = hash;
    while (table->slots[at & (table->slot_count - 1)])
        at++;
    table->slots[at & (table->slot_count - 1)] = table_tag(table, hash) | (uint32_t)(index + 1);
}

static void grow(struct table *table, size_t key_size, size_t entry_size)
{
    table->capacity = MAX(table->capacity * 2, 4);
    /* While the slots fit in a cache, a collision costs more than they do. */
    table->slot_count = MAX(2 * table->capacity, MIN(16 * table->capacity, SPARSE_SLOT_LIMIT));
    table->entries = xreallocarray(table->entries, table->capacity, entry_size);
    free(table->slots);
    table->slots = xcalloc(table->slot_count, sizeof *table->slots);
    for (size_t i = 0; i < table->count; i++) {
        uint64_t later =
            table_hash(table->entries + MIN(i + LOOK_AHEAD, table->count - 1) * entry_size, key_size);
        __builtin_prefetch(&table->slots[later & (table->slot_count - 1)]);
        link_entry(table, i, table_hash(table->entries + i * entry_size, key_size));
    }
}

void *table_add(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
    if (table->count == table->capacity)
        grow(table, key_size, entry_size);
    char *entry = table->entries + table->count * entry_size;
    memcpy(entry, key, key_size);
    memset(entry + key_size, 0, entry_size - key_size);
    link_entry(table, table->count++, table_hash(key, key_size));
    return entry;
}

size_t table_add_word(struct table *table, uint64_t word)
{
    const struct table_word *entry = TABLE_GET(table, struct table_word, &word);
    return TABLE_INDEX(table, entry);
}

void table_free(struct table *table)
{
    free(table->entries);
    free(table->slots);
    *table = (struct table){ 0 };
}

uint64_t hash_bytes(const void *bytes, size_t size)
{
    uint64_t hash = hash_mix(0x243f6a8885a308d3, size);
    for (size_t at = 0; at < size; at += 8) {
        uint64_t word = 0;
        if (size - at >= sizeof word)
            memcpy(&word, (const char *)bytes + at, sizeof word);
        else /* quicker than a memcpy of so few bytes */
            for (size_t i = size; i-- > at;)
                word = word << 8 | ((const uint8_t *)bytes)[i];
        hash = hash_mix(hash, word);
    }
    return hash;
}
