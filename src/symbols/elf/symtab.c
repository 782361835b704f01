#include "symbols/elf/symtab.h"

#include "base/text.h"
#include "symbols/elf/demangle.h"

enum {
    PAGE_BYTES = 4096,
    MAX_NESTED_SYMBOLS = 32,
};

void symtab_add(struct symtab *symtab, struct symtab_entry entry)
{
    entry.order = (uint32_t)symtab->entries.count;
    VEC_PUSH(&symtab->entries, entry);
}

static int compare_entries(const void *left, const void *right)
{
    const struct symtab_entry *a = left, *b = right;
    return a->start != b->start ? COMPARE(a->start, b->start) : COMPARE(a->order, b->order);
}

static bool is_sorted(const struct symtab *symtab)
{
    for (size_t i = 1; i < symtab->entries.count; i++)
        if (symtab->entries.items[i - 1].start > symtab->entries.items[i].start)
            return false;
    return true;
}

/* Of the aliases without a size, perf stretches the last one of each section that it reads, which then wins.
 */
static void guess_sizes(struct symtab *symtab)
{
    struct symtab_entry *entries = symtab->entries.items;
    size_t count = symtab->entries.count;
    uint64_t next_start = (entries[count - 1].start + 2 * PAGE_BYTES - 1) / PAGE_BYTES * PAGE_BYTES;
    for (size_t i = count; i--;) {
        struct symtab_entry *entry = &entries[i];
        bool has_alias = i + 1 < count && entry[1].start == entry->start;
        if (i + 1 < count && !has_alias)
            next_start = entry[1].start;
        if (!entry->size && (!has_alias || entry[1].is_dynamic != entry->is_dynamic)) {
            entry->size = next_start - entry->start;
            entry->size_is_guessed = true;
        }
    }
}

void symtab_sort(struct symtab *symtab)
{
    if (!is_sorted(symtab))
        VEC_SORT(&symtab->entries, compare_entries);
    if (symtab->entries.count)
        guess_sizes(symtab);
}

void symtab_free(struct symtab *symtab)
{
    VEC_FREE(&symtab->entries);
    VEC_FREE(&symtab->constants);
    arena_free(&symtab->arena);
}

const char *printable_copy(struct arena *arena, const char *name)
{
    AUTO_FREE char *printable = name ? text_printable(name) : NULL;
    return arena_strdup(arena, printable);
}

const char *symtab_demangle(struct arena *arena, const char *raw_name)
{
    AUTO_FREE char *demangled = demangle(raw_name);
    return printable_copy(arena, demangled ? demangled : raw_name);
}

static const char *name_of(struct symtab *symtab, struct symtab_entry *entry)
{
    if (entry->name)
        return entry->name;
    entry->name = (symtab->keep_mangled ? printable_copy : symtab_demangle)(&symtab->arena, entry->raw_name);
    if (entry->is_stub)
        entry->name = arena_printf(&symtab->arena, "%s@plt", entry->name);
    return entry->name;
}

static bool is_better_alias(struct symtab *symtab, struct symtab_entry *later, struct symtab_entry *best)
{
    const char *a = name_of(symtab, later), *b = name_of(symtab, best);
    const int preferences[] = {
        COMPARE(later->size != 0, best->size != 0),
        COMPARE(later->binding != STB_WEAK, best->binding != STB_WEAK),
        COMPARE(later->binding == STB_GLOBAL, best->binding == STB_GLOBAL),
        COMPARE(strspn(b, "_"), strspn(a, "_")),
        COMPARE(strlen(a), strlen(b)),
    };
    for (size_t i = 0; i < ARRAY_SIZE(preferences); i++)
        if (preferences[i])
            return preferences[i] > 0;
    return text_starts_with(b, "SyS") || text_starts_with(b, "compat_SyS");
}

static size_t count_up_to(const struct symtab *symtab, uint64_t address)
{
    size_t low = 0, high = symtab->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (symtab->entries.items[middle].start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct symtab_entry *find(struct symtab *symtab, uint64_t address, bool sized_only)
{
    struct symtab_entry *entries = symtab->entries.items;
    size_t end = count_up_to(symtab, address);
    for (unsigned tries = 0; end && tries < MAX_NESTED_SYMBOLS; tries++) {
        size_t first = end - 1;
        while (first && entries[first - 1].start == entries[first].start)
            first--;
        struct symtab_entry *best = NULL;
        for (struct symtab_entry *entry = &entries[first]; entry < &entries[end]; entry++)
            if (!(sized_only && entry->size_is_guessed) && (!best || is_better_alias(symtab, entry, best)))
                best = entry;
        if (best && address - best->start < best->size) {
            name_of(symtab, best);
            return best;
        }
        end = first;
    }
    return NULL;
}

const struct symtab_entry *symtab_find(struct symtab *symtab, uint64_t address)
{
    return find(symtab, address, false);
}

const struct symtab_entry *symtab_find_sized(struct symtab *symtab, uint64_t address)
{
    return find(symtab, address, true);
}

void symtab_narrow_to_gap(const struct symtab *symtab, uint64_t address, uint64_t *start, uint64_t *end)
{
    const struct symtab_entry *entries = symtab->entries.items;
    size_t split = count_up_to(symtab, address);
    for (size_t i = split; i-- && entries[i].start + entries[i].size > *start;)
        if (!entries[i].size_is_guessed && entries[i].size)
            *start = MIN(entries[i].start + entries[i].size, address);
    for (size_t i = split; i < symtab->entries.count && entries[i].start < *end; i++)
        if (!entries[i].size_is_guessed && entries[i].size)
            *end = entries[i].start;
}

bool symtab_has_alias(const struct symtab *symtab, uint64_t start, const char *raw_name)
{
    size_t length = strcspn(raw_name, "@");
    for (size_t i = count_up_to(symtab, start); i-- && symtab->entries.items[i].start == start;) {
        const char *alias = symtab->entries.items[i].raw_name;
        if (strcspn(alias, "@") == length && memcmp(alias, raw_name, length) == 0)
            return true;
    }
    return false;
}

const struct symtab_entry *symtab_find_name(const struct symtab *symtab, const char *raw_name)
{
    VEC_EACH(entry, &symtab->entries)
        if (strcmp(entry->raw_name, raw_name) == 0)
            return entry;
    return NULL;
}
