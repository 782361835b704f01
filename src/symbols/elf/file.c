#include "symbols/elf/file.h"

#include "base/cursor.h"
#include "base/file.h"
#include "base/text.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

static void add_program_segments(struct elf_file *file)
{
    size_t count = 0;
    elf_getphdrnum(file->elf, &count);
    GElf_Phdr header;
    for (size_t i = 0; i < count && gelf_getphdr(file->elf, (int)i, &header); i++)
        if (header.p_type == PT_LOAD)
            VEC_PUSH(&file->segments,
                     (struct segment){ header.p_offset, header.p_vaddr, header.p_filesz, header.p_memsz,
                                       header.p_flags & PF_X, header.p_flags & PF_W });
}

/* The kernel puts a module's lasting code first, in the order of its sections. */
static void add_module_segments(struct elf_file *file)
{
    uint64_t offset = 0;
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_EXECINSTR) ||
            text_starts_with(elf_file_section_name(file, &header), ".init"))
            continue;
        uint64_t alignment = MAX(header.sh_addralign, 1);
        offset = (offset + alignment - 1) / alignment * alignment;
        VEC_PUSH(&file->segments,
                 (struct segment){ offset, header.sh_addr, header.sh_size, header.sh_size, true, false });
        offset += header.sh_size;
    }
}

static struct elf_file *new_file(const char *path, int fd)
{
    elf_version(EV_CURRENT);
    struct elf_file *file = xcalloc(1, sizeof *file);
    file->path = xstrdup(path);
    file->fd = fd;
    return file;
}

static struct elf_file *read_headers(struct elf_file *file)
{
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
        elf_file_close(file);
        errno = ENOEXEC;
        return NULL;
    }
    const void *id;
    ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
    if (size > 0)
        file->build_id = build_id_of(id, (size_t)size);
    if (file->module)
        add_module_segments(file);
    else
        add_program_segments(file);
    return file;
}

struct elf_file *elf_file_open(const char *path)
{
    int fd = file_open_regular(path);
    if (fd < 0)
        return NULL;
    struct elf_file *file = new_file(path, fd);
    file->elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    file = read_headers(file);
    /* A recording can name more files than a process may keep open. libdw needs the fd only to look for .dwo
     * files beside the binary, so it gets one while there are plenty. */
    bool is_scarce = fd >= getdtablesize() / 2;
    if (file && (is_scarce || !elf_file_has_dwarf(file)) && elf_cntl(file->elf, ELF_C_FDREAD) == 0)
        file_close(&file->fd);
    return file;
}

static int find_no_debug_file(Dwfl_Module *module, void **data, const char *name, Dwarf_Addr base,
                              const char *path, const char *link, GElf_Word checksum, char **found)
{
    return -1;
}

struct elf_file *elf_file_open_module(const char *path)
{
    static const Dwfl_Callbacks callbacks = {
        .find_debuginfo = find_no_debug_file,
        .section_address = dwfl_offline_section_address,
    };
    int fd = file_open_regular(path);
    if (fd < 0)
        return NULL;
    struct elf_file *file = new_file(path, fd);
    file->linker = dwfl_begin(&callbacks);
    file->module = dwfl_report_offline(file->linker, "module", path, fd);
    dwfl_report_end(file->linker, NULL, NULL);
    if (file->module) {
        GElf_Addr bias;
        file->fd = -1;
        file->elf = dwfl_module_getelf(file->module, &bias);
    }
    return read_headers(file);
}

struct elf_file *elf_file_from_memory(const char *name, void *bytes, size_t size)
{
    struct elf_file *file = new_file(name, -1);
    VEC_PUSH(&file->buffers, bytes);
    file->elf = elf_memory(bytes, size);
    return read_headers(file);
}

void elf_file_close(struct elf_file *file)
{
    if (!file)
        return;
    dwarf_cfi_end(file->unwind_tables);
    if (file->linker) {
        dwfl_end(file->linker);
    } else {
        dwarf_end(file->dwarf);
        elf_end(file->elf);
    }
    file_close(&file->fd);
    VEC_EACH(buffer, &file->buffers)
        free(*buffer);
    VEC_FREE(&file->buffers);
    VEC_FREE(&file->segments);
    free(file->path);
    free(file);
}

const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header)
{
    size_t names;
    const char *name = NULL;
    if (elf_getshdrstrndx(file->elf, &names) == 0)
        name = elf_strptr(file->elf, names, header->sh_name);
    return name ? name : "";
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    GElf_Shdr unwanted;
    if (!header)
        header = &unwanted;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
        if (gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS &&
            strcmp(elf_file_section_name(file, header), name) == 0)
            return section;
    return NULL;
}

bool elf_file_is_swapped(const struct elf_file *file)
{
    return (file->header.e_ident[EI_DATA] == ELFDATA2MSB) != HOST_IS_BIG_ENDIAN;
}

size_t elf_file_address_size(const struct elf_file *file)
{
    return file->header.e_ident[EI_CLASS] == ELFCLASS32 ? 4 : 8;
}

bool elf_file_has_dwarf(const struct elf_file *file)
{
    return elf_file_section(file, ".debug_info", NULL) || elf_file_section(file, ".zdebug_info", NULL);
}

Dwarf *elf_file_dwarf(struct elf_file *file)
{
    Dwarf_Addr bias;
    if (!file->dwarf && file->module)
        file->dwarf = dwfl_module_getdwarf(file->module, &bias);
    if (!file->dwarf && !file->module) {
        inflate_debug_sections(file->elf, &file->buffers);
        file->dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
    }
    return file->dwarf;
}

Dwarf_CFI *elf_file_unwind_tables(struct elf_file *file)
{
    if (!file->unwind_tables)
        file->unwind_tables = dwarf_getcfi_elf(file->elf);
    return file->unwind_tables;
}

bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address)
{
    VEC_EACH(segment, &file->segments) {
        if (offset - segment->offset < segment->file_size) {
            *address = offset - segment->offset + segment->address;
            return true;
        }
    }
    return false;
}

const struct segment *elf_file_segment(const struct elf_file *file, uint64_t address)
{
    VEC_EACH(segment, &file->segments)
        if (address - segment->address < segment->memory_size)
            return segment;
    return NULL;
}

static bool segment_bytes(const struct elf_file *file, uint64_t address, struct loaded_bytes *loaded)
{
    const struct segment *segment = elf_file_segment(file, address);
    size_t size;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->elf, &size);
    if (!segment || !bytes || segment->offset > size || segment->file_size > size - segment->offset ||
        address - segment->address >= segment->file_size)
        return false;
    *loaded = (struct loaded_bytes){ bytes + segment->offset, segment->file_size, segment->address,
                                     segment->executable };
    return true;
}

bool elf_file_bytes(const struct elf_file *file, uint64_t address, struct loaded_bytes *loaded)
{
    if (!elf_nextscn(file->elf, NULL))
        return segment_bytes(file, address, loaded);
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_ALLOC) ||
            header.sh_type == SHT_NOBITS || address - header.sh_addr >= header.sh_size)
            continue;
        Elf_Data *data = elf_rawdata(section, NULL);
        if (!data || !data->d_buf || address - header.sh_addr >= data->d_size)
            return false;
        *loaded = (struct loaded_bytes){ data->d_buf, data->d_size, header.sh_addr,
                                         header.sh_flags & SHF_EXECINSTR };
        return true;
    }
    return false;
}

struct build_id build_id_of(const void *bytes, size_t size)
{
    struct build_id id = { (uint8_t)MIN(size, (size_t)BUILD_ID_MAX) };
    memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_matches(const struct build_id *a, const struct build_id *b)
{
    for (size_t i = 0; i < BUILD_ID_MAX; i++)
        if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
            return false;
    return true;
}

struct build_id_text build_id_text(const struct build_id *id)
{
    struct build_id_text text = { "" };
    for (size_t i = 0; i < MIN(id->size, (size_t)BUILD_ID_MAX); i++)
        snprintf(text.digits + 2 * i, 3, "%02x", id->bytes[i]);
    return text;
}
