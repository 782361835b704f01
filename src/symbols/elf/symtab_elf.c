#include "symbols/elf/symtab.h"

#include "base/cursor.h"
#include "base/table.h"
#include "base/text.h"

#include <dwarf.h>

struct symbol_section {
    Elf_Data *symbols;
    size_t names;
};

static bool open_symbols(const struct elf_file *file, Elf_Scn *section, struct symbol_section *opened)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header))
        return false;
    *opened = (struct symbol_section){ elf_getdata(section, NULL), header.sh_link };
    return opened->symbols;
}

static Elf_Scn *section_of_type(const struct elf_file *file, unsigned type)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, &header) && header.sh_type == type)
            return section;
    return NULL;
}

static bool is_label(const struct elf_file *file, const GElf_Sym *symbol, const GElf_Shdr *home)
{
    unsigned visibility = GELF_ST_VISIBILITY(symbol->st_other);
    if (GELF_ST_TYPE(symbol->st_info) != STT_NOTYPE || visibility == STV_HIDDEN || visibility == STV_INTERNAL)
        return false;
    const char *name = elf_file_section_name(file, home);
    return strstr(name, "text") || strstr(name, "data");
}

/* Arm's $x and $d mark code and data. */
static bool is_mapping_symbol(const char *name)
{
    return name[0] == '$' && name[1] && strchr("adtx", name[1]) && (!name[2] || name[2] == '.');
}

static void add_symbol(struct symtab *symtab, const struct elf_file *file, const GElf_Sym *symbol,
                       const char *name, bool is_dynamic)
{
    GElf_Shdr home;
    if (!name || !*name || is_mapping_symbol(name) || symbol->st_shndx == SHN_UNDEF ||
        symbol->st_shndx >= SHN_LORESERVE || !gelf_getshdr(elf_getscn(file->elf, symbol->st_shndx), &home) ||
        !(home.sh_flags & SHF_ALLOC))
        return;
    unsigned type = GELF_ST_TYPE(symbol->st_info);
    if (type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_OBJECT && !is_label(file, symbol, &home))
        return;
    uint64_t start = symbol->st_value + (file->header.e_type == ET_REL ? home.sh_addr : 0);
    if (file->header.e_machine == EM_ARM && type == STT_FUNC)
        start &= ~UINT64_C(1); /* the mark of Thumb code */
    symtab_add(symtab, (struct symtab_entry){
                           start, symbol->st_size, name, .binding = GELF_ST_BIND(symbol->st_info),
                           .is_data = !(home.sh_flags & SHF_EXECINSTR), .is_dynamic = is_dynamic });
}

bool symtab_add_elf(struct symtab *symtab, const struct elf_file *file, unsigned type)
{
    struct symbol_section section;
    if (!open_symbols(file, section_of_type(file, type), &section))
        return false;
    GElf_Sym symbol;
    for (int i = 1; gelf_getsym(section.symbols, i, &symbol); i++)
        add_symbol(symtab, file, &symbol, elf_strptr(file->elf, section.names, symbol.st_name),
                   type == SHT_DYNSYM);
    return true;
}

static bool read_relocation(Elf_Data *data, int index, GElf_Rela *relocation)
{
    GElf_Rel plain;
    if (data->d_type == ELF_T_RELA)
        return gelf_getrela(data, index, relocation);
    if (!gelf_getrel(data, index, &plain))
        return false;
    *relocation = (GElf_Rela){ plain.r_offset, plain.r_info, 0 };
    return true;
}

/* Stubs lie in the order of their slots in the GOT, which need not be that of their relocations. */
static void add_stubs(struct symtab *symtab, const struct elf_file *file, const GElf_Shdr *stubs,
                      uint64_t header_size, uint64_t stub_size)
{
    GElf_Shdr header;
    Elf_Scn *section = elf_file_section(file, ".rela.plt", &header);
    if (!section)
        section = elf_file_section(file, ".rel.plt", &header);
    Elf_Data *relocations = elf_getdata(section, NULL);
    struct symbol_section dynamic;
    if (!relocations || !open_symbols(file, elf_getscn(file->elf, header.sh_link), &dynamic))
        return;

    GElf_Rela relocation;
    uint64_t first_slot = UINT64_MAX, slot_size = elf_file_address_size(file);
    for (int i = 0; read_relocation(relocations, i, &relocation); i++)
        first_slot = MIN(first_slot, relocation.r_offset);
    for (int i = 0; read_relocation(relocations, i, &relocation); i++) {
        GElf_Sym symbol;
        uint64_t offset = header_size + (relocation.r_offset - first_slot) / slot_size * stub_size;
        if (offset >= stubs->sh_size || !gelf_getsym(dynamic.symbols, GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(file->elf, dynamic.names, symbol.st_name);
        symtab_add(symtab, (struct symtab_entry){ stubs->sh_addr + offset, stub_size, name ? name : "",
                                                  .binding = STB_GLOBAL, .is_stub = true });
    }
}

void symtab_add_plt(struct symtab *symtab, const struct elf_file *file)
{
    static const struct {
        unsigned machine;
        const char *section;
        unsigned header_size, stub_size;
    } layouts[] = {
        { EM_X86_64, ".plt", 16, 16 }, { EM_X86_64, ".plt.sec", 0, 16 }, { EM_386, ".plt", 16, 16 },
        { EM_386, ".plt.sec", 0, 16 }, { EM_AARCH64, ".plt", 32, 16 },   { EM_ARM, ".plt", 20, 12 },
    };
    GElf_Shdr stubs;
    for (size_t i = 0; i < ARRAY_SIZE(layouts); i++)
        if (layouts[i].machine == file->header.e_machine &&
            elf_file_section(file, layouts[i].section, &stubs))
            add_stubs(symtab, file, &stubs, layouts[i].header_size, layouts[i].stub_size);
}

static void add_slots(struct symtab *symtab, const struct elf_file *file, const char *relocations_name,
                      const char *slots_name)
{
    GElf_Shdr header, slots;
    Elf_Data *relocations = elf_getdata(elf_file_section(file, relocations_name, &header), NULL);
    struct symbol_section dynamic;
    if (!relocations || !elf_file_section(file, slots_name, &slots) ||
        !open_symbols(file, elf_getscn(file->elf, header.sh_link), &dynamic))
        return;
    GElf_Rela relocation;
    GElf_Sym symbol;
    for (int i = 0; read_relocation(relocations, i, &relocation); i++) {
        if (relocation.r_offset - slots.sh_addr >= slots.sh_size ||
            !gelf_getsym(dynamic.symbols, GELF_R_SYM(relocation.r_info), &symbol))
            continue;
        const char *name = elf_strptr(file->elf, dynamic.names, symbol.st_name);
        bool is_here = symbol.st_shndx != SHN_UNDEF && GELF_ST_TYPE(symbol.st_info) != STT_TLS;
        symtab_add(symtab,
                   (struct symtab_entry){ relocation.r_offset, 8, name ? name : "",
                                          .value = (is_here ? symbol.st_value : 0) + relocation.r_addend });
    }
}

void symtab_add_got(struct symtab *symtab, const struct elf_file *file)
{
    add_slots(symtab, file, ".rela.dyn", ".got");
    add_slots(symtab, file, ".rela.plt", ".got");
    add_slots(symtab, file, ".rela.plt", ".got.plt");
}

static struct cursor cursor_from(const Elf_Data *data, uint64_t offset, bool swap)
{
    struct cursor cursor = cursor_over(data->d_buf, data->d_size, swap);
    cursor_take(&cursor, offset, 1);
    return cursor;
}

/* The layout is that of Go 1.18 and later, on 64-bit machines. */
void symtab_add_go(struct symtab *symtab, const struct elf_file *file)
{
    Elf_Scn *section = elf_file_section(file, ".gopclntab", NULL);
    Elf_Data *data =
        elf_rawdata(section ? section : elf_file_section(file, ".data.rel.ro.gopclntab", NULL), NULL);
    GElf_Shdr text;
    if (!data || !data->d_buf || !elf_file_section(file, ".text", &text))
        return;
    bool swap = elf_file_is_swapped(file);
    struct cursor header = cursor_from(data, 0, swap);
    uint32_t magic = cursor_u32(&header);
    cursor_take(&header, 3, 1);
    if ((magic != 0xfffffff0 && magic != 0xfffffff1) || cursor_u8(&header) != 8)
        return;
    uint64_t count = cursor_u64(&header);
    cursor_u64(&header);
    uint64_t text_start = cursor_u64(&header), names = cursor_u64(&header);
    cursor_take(&header, 3, 8);
    uint64_t functions = cursor_u64(&header);

    struct cursor index = cursor_from(data, functions, swap);
    uint32_t start = cursor_u32(&index);
    for (uint64_t i = 0; i < count; i++) {
        struct cursor function = cursor_from(data, functions + cursor_u32(&index) + 4, swap);
        struct cursor name = cursor_from(data, names + cursor_u32(&function), swap);
        uint32_t end = cursor_u32(&index);
        if (index.overrun || end < start || !memchr(name.at, 0, cursor_left(&name)))
            return;
        symtab_add(symtab,
                   (struct symtab_entry){ (text_start ? text_start : text.sh_addr) + start, end - start,
                                          (const char *)name.at, .binding = STB_GLOBAL });
        start = end;
    }
}

static uint64_t read_encoded(struct cursor *cursor, uint8_t encoding, const struct elf_file *file)
{
    switch (encoding & 0x0f) {
    case DW_EH_PE_absptr:
        return elf_file_address_size(file) == 4 ? cursor_u32(cursor) : cursor_u64(cursor);
    case DW_EH_PE_udata4:
        return cursor_u32(cursor);
    case DW_EH_PE_sdata4:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_u64(cursor);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static uint8_t address_encoding(const Dwarf_CIE *common, const struct elf_file *file)
{
    if (common->augmentation[0] != 'z' || !common->augmentation_data)
        return DW_EH_PE_absptr;
    struct cursor data = cursor_over(common->augmentation_data, common->augmentation_data_size, false);
    for (const char *letter = common->augmentation + 1; *letter; letter++) {
        if (*letter == 'R')
            return cursor_u8(&data);
        if (*letter == 'L')
            cursor_u8(&data);
        if (*letter == 'P')
            read_encoded(&data, cursor_u8(&data), file);
    }
    return DW_EH_PE_absptr;
}

struct common_entry {
    uint64_t key; /* its offset */
    uint8_t encoding;
};

void symtab_add_unwind_entries(struct symtab *symtab, const struct elf_file *file)
{
    GElf_Shdr header;
    Elf_Data *data = elf_rawdata(elf_file_section(file, ".eh_frame", &header), NULL);
    if (!data || !data->d_buf)
        return;
    CLEANUP(table_free) struct table commons = { 0 };
    Dwarf_CFI_Entry entry;
    for (uint64_t at = 0, next; dwarf_next_cfi(file->header.e_ident, data, true, at, &next, &entry) == 0;
         at = next) {
        if (dwarf_cfi_cie_p(&entry)) {
            TABLE_GET(&commons, struct common_entry, &at)->encoding = address_encoding(&entry.cie, file);
            continue;
        }
        const struct common_entry *common = TABLE_FIND(&commons, struct common_entry, &entry.fde.CIE_pointer);
        if (!common)
            continue;
        struct cursor body = { entry.fde.start, entry.fde.end, elf_file_is_swapped(file) };
        uint64_t start = read_encoded(&body, common->encoding, file);
        uint64_t size = read_encoded(&body, common->encoding, file);
        if ((common->encoding & 0x70) == DW_EH_PE_pcrel)
            start += header.sh_addr + (uint64_t)(entry.fde.start - (const uint8_t *)data->d_buf);
        if (!body.overrun && size)
            symtab_add(symtab, (struct symtab_entry){ start, size, "", "" });
    }
}
