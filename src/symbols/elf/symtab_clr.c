/* Microsoft ships libcoreclr stripped. But managed code finds the runtime's functions by name, in two kinds
 * of table, whose pointers are relocations: {name, function} and {flags, function, name}. */
#include "symbols/elf/symtab.h"

#include "base/table.h"

enum {
    WORD = 8
};

struct stored_pointer {
    uint64_t key; /* where it is stored */
    uint64_t value;
};

static uint64_t pointer_at(const struct table *pointers, uint64_t address)
{
    const struct stored_pointer *found = TABLE_FIND(pointers, struct stored_pointer, &address);
    return found ? found->value : 0;
}

static const char *name_at(const struct elf_file *file, uint64_t address)
{
    struct loaded_bytes loaded;
    if (!elf_file_bytes(file, address, &loaded) || loaded.executable)
        return NULL;
    const char *text = (const char *)loaded.bytes + (address - loaded.address);
    const char *end = memchr(text, 0, loaded.size - (address - loaded.address));
    const char *letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_";
    return end > text && text + strspn(text, letters) == end ? text : NULL;
}

void symtab_add_clr(struct symtab *symtab, const struct elf_file *file)
{
    Elf_Data *relocations = elf_getdata(elf_file_section(file, ".rela.dyn", NULL), NULL);
    CLEANUP(table_free) struct table pointers = { 0 };
    GElf_Rela relocation;
    for (int i = 0; relocations && gelf_getrela(relocations, i, &relocation); i++)
        if (!GELF_R_SYM(relocation.r_info))
            TABLE_GET(&pointers, struct stored_pointer, &relocation.r_offset)->value =
                (uint64_t)relocation.r_addend;
    CLEANUP(symtab_free) struct symtab functions = { 0 };
    symtab_add_unwind_entries(&functions, file);
    symtab_sort(&functions);
    TABLE_EACH(const struct stored_pointer, pointer, &pointers) {
        const char *name = name_at(file, pointer->value);
        uint64_t entry = pointer_at(&pointers, pointer->key + WORD);
        if (!entry && !pointer_at(&pointers, pointer->key - 2 * WORD))
            entry = pointer_at(&pointers, pointer->key - WORD);
        const struct symtab_entry *function = name ? symtab_find(&functions, entry) : NULL;
        if (function && function->start == entry)
            symtab_add(symtab, (struct symtab_entry){ entry, function->size, name, .binding = STB_LOCAL });
    }
}
