#include "record/kernel/symbol_list.h"

#include "base/file.h"
#include "base/text.h"

enum {
    MOST_LIST_BYTES = 1 << 30,
    MOST_FUNCTION_BYTES = 256 << 10,
    PAGE_BYTES = 4096,
};

/* Of aliases, the one that is listed first comes last, and so gets the size. */
static int compare_entries(const void *left, const void *right)
{
    const struct listed_function *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: COMPARE(a->is_code, b->is_code) ?: COMPARE(b->name, a->name);
}

/* "ffffffffc0401000 t ext4_read\t[ext4]" */
static void add_line(struct symbol_list *list, char *line)
{
    struct listed_function entry = { strtoull(line, &line, 16) };
    if (!entry.address || strnlen(line, 4) < 4 || line[3] == '$') /* that marks Arm's code and data */
        return;
    entry.is_code = strchr("tTwW", line[1]);
    line += 3;
    entry.name = strsep(&line, "\t");
    line += line && *line == '[';
    entry.module = strsep(&line, "]");
    entry.is_code &= !text_ends_with(entry.name, "etext") && !text_ends_with(entry.name, "einittext");
    VEC_PUSH(&list->entries, entry);
}

void symbol_list_read(struct symbol_list *list)
{
    list->text = file_read_all("/proc/kallsyms", MOST_LIST_BYTES, NULL);
    for (char *rest = list->text; rest;)
        add_line(list, strsep(&rest, "\n"));
    VEC_SORT(&list->entries, compare_entries);
    for (size_t i = 0; i < list->entries.count; i++) {
        struct listed_function *entry = &list->entries.items[i];
        const struct listed_function *next = i + 1 < list->entries.count ? entry + 1 : NULL;
        /* Data may follow the last page of some code, and need not have a symbol. */
        bool is_last = !next || strcmp(next->module ?: "", entry->module ?: "") != 0 ||
                       next->address - entry->address > MOST_FUNCTION_BYTES ||
                       (entry->module && !next->is_code);
        entry->size = MIN(next ? next->address - entry->address : PAGE_BYTES,
                          is_last ? PAGE_BYTES - entry->address % PAGE_BYTES : MOST_FUNCTION_BYTES);
    }
}

void symbol_list_free(struct symbol_list *list)
{
    free(list->text);
    VEC_FREE(&list->entries);
}

static int compare_address(const void *key, const void *item)
{
    uint64_t address = *(const uint64_t *)key;
    const struct listed_function *entry = item;
    return address < entry->address ? -1 : address - entry->address >= entry->size;
}

const struct listed_function *symbol_list_at(const struct symbol_list *list, uint64_t address)
{
    const struct listed_function *entry =
        list->entries.count
            ? bsearch(&address, list->entries.items, list->entries.count, sizeof *entry, compare_address)
            : NULL;
    return entry && entry->is_code ? entry : NULL;
}

const struct listed_function *symbol_list_named(const struct symbol_list *list, const char *name)
{
    VEC_EACH(entry, &list->entries)
        if (strcmp(entry->name, name) == 0)
            return symbol_list_at(list, entry->address);
    return NULL;
}
