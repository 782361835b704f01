#include "base/table.h"

enum {
    SPARSE_SLOT_LIMIT = 1 << 15
};

static void link_entry(struct table *table, size_t index, size_t key_size, size_t entry_size)
{
    size_t slot = table_first_slot(table, table->entries + index * entry_size, key_size);
    while (table->slots[slot])
        slot = (slot + 1) & (table->slot_count - 1);
    table->slots[slot] = (uint32_t)index + 1;
}

void *table_add(struct table *table, const void *key, size_t key_size, size_t entry_size)
{
    if (table->count == table->capacity) {
        table->capacity = MAX(table->capacity * 2, 4);
        /* While the slots fit in a cache, a collision costs more than they do. */
        table->slot_count = MAX(2 * table->capacity, MIN(16 * table->capacity, SPARSE_SLOT_LIMIT));
        table->entries = xreallocarray(table->entries, table->capacity, entry_size);
        free(table->slots);
        table->slots = xcalloc(table->slot_count, sizeof *table->slots);
        for (size_t i = 0; i < table->count; i++)
            link_entry(table, i, key_size, entry_size);
    }
    char *entry = table->entries + table->count * entry_size;
    memcpy(entry, key, key_size);
    memset(entry + key_size, 0, entry_size - key_size);
    link_entry(table, table->count++, key_size, entry_size);
    return entry;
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
        memcpy(&word, (const char *)bytes + at, MIN(size - at, 8));
        hash = hash_mix(hash, word);
    }
    return hash;
}
