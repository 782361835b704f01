/* Any bytes as a JIT compiler's perf map, and as a kallsyms file. */
#include "fuzz.h"

#include "symbols/elf/symtab.h"

static void check_table(struct symtab *symtab)
{
    symtab_sort(symtab);
    for (size_t i = 0; i < symtab->entries.count; i++) {
        struct symtab_entry entry = symtab->entries.items[i];
        const uint64_t addresses[] = { entry.start, entry.start + entry.size - 1, entry.start + entry.size };
        for (size_t j = 0; j < ARRAY_SIZE(addresses); j++) {
            const struct symtab_entry *found = symtab_find(symtab, addresses[j]);
            REQUIRE(!found || (found->start <= addresses[j] && !strpbrk(found->name, "\033\n\r")));
        }
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = memcpy(xcalloc(size + 1, 1), data, size);
    CLEANUP(symtab_free) struct symtab kernel = { 0 };
    symtab_add_kallsyms(&kernel, text, NULL);
    symtab_add_kallsyms(&kernel, text, "[ext4]");
    check_table(&kernel);
    CLEANUP(symtab_free) struct symtab map = { 0 };
    symtab_add_perf_map(&map, text);
    check_table(&map);
    return 0;
}
