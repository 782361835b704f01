#include "preload/next.h"

#include "preload/system.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

enum {
    OLD_VERSION = 0x8000, /* in a symbol's version index: not the default one */
};

struct symbol_table {
    ElfW(Sym) * symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash, *sysv_hash;
};

static void *dynamic_table(const struct link_map *object, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = object->l_ld; entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader relocates these in place, unless they are read-only, as the vDSO's are. */
        if (entry->d_tag == tag)
            return (void *)(entry->d_un.d_ptr + (entry->d_un.d_ptr < object->l_addr ? object->l_addr : 0));
    }
    return NULL;
}

static bool defines(const struct symbol_table *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    if (symbol->st_shndx == SHN_UNDEF || (table->versions && table->versions[index] & OLD_VERSION))
        return false;
    for (const char *own = table->names + symbol->st_name; *own == *name; own++, name++)
        if (!*own)
            return true;
    return false;
}

static ElfW(Sym) * find_by_gnu_hash(const struct symbol_table *table, const char *name)
{
    uint32_t hash = 5381;
    for (const char *letter = name; *letter; letter++)
        hash = hash * 33 + (uint8_t)*letter;
    uint32_t bucket_count = table->gnu_hash[0], first_hashed = table->gnu_hash[1];
    const uint32_t *buckets =
        (const uint32_t *)((const ElfW(Addr) *)(table->gnu_hash + 4) + table->gnu_hash[2]);
    for (uint32_t index = bucket_count ? buckets[hash % bucket_count] : 0; index; index++) {
        if (defines(table, index, name))
            return &table->symbols[index];
        if (buckets[bucket_count + index - first_hashed] & 1) /* the end of the chain */
            break;
    }
    return NULL;
}

static ElfW(Sym) * find_symbol(const struct link_map *object, const char *name)
{
    struct symbol_table table = { dynamic_table(object, DT_SYMTAB), dynamic_table(object, DT_STRTAB),
                                  dynamic_table(object, DT_VERSYM), dynamic_table(object, DT_GNU_HASH),
                                  dynamic_table(object, DT_HASH) };
    if (!table.symbols || !table.names)
        return NULL;
    if (table.gnu_hash)
        return find_by_gnu_hash(&table, name);
    for (uint32_t index = 0; table.sysv_hash && index < table.sysv_hash[1]; index++)
        if (defines(&table, index, name))
            return &table.symbols[index];
    return NULL;
}

static const struct link_map *own_object(void)
{
    const struct link_map *object = _r_debug.r_map;
    while (object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

void *next_definition(const char *name)
{
    for (const struct link_map *object = own_object()->l_next; object; object = object->l_next) {
        const ElfW(Sym) *symbol = find_symbol(object, name);
        if (!symbol)
            continue;
        void *address = (void *)(object->l_addr + symbol->st_value);
        return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC
                   ? ((void *(*)(unsigned long))address)(getauxval(AT_HWCAP))
                   : address;
    }
    return NULL;
}

bool next_is_defined(const char *name)
{
    const struct link_map *object = _r_debug.r_map;
    while (object && !find_symbol(object, name))
        object = object->l_next;
    return object != NULL;
}

/* The loader passes over a symbol without a value. The table shares no page with code (-z separate-code). */
void next_withdraw(const char *name)
{
    const struct link_map *object = own_object();
    ElfW(Sym) *symbol = find_symbol(object, name);
    if (!symbol)
        return;
    uintptr_t size = (uintptr_t)(symbol + 1) - object->l_addr;
    if (SYSTEM_CALL(SYS_mprotect, object->l_addr, size, PROT_READ | PROT_WRITE) != 0)
        return;
    symbol->st_value = 0;
    symbol->st_shndx = SHN_UNDEF;
    SYSTEM_CALL(SYS_mprotect, object->l_addr, size, PROT_READ);
}
