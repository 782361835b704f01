/* One ELF file, opened to read. For symbols/ and the recorder. */
#pragma once

#include "perfdata/features.h"
#include "symbols/elf/inflate.h"

#include <elfutils/libdwfl.h>
#include <gelf.h>

/* Loaded bytes: `offset` is a place's (target/mapping.h), `address` is as linked. */
struct segment {
    uint64_t offset, address;
    uint64_t file_size, memory_size;
    bool executable, writable;
};

struct elf_file {
    char *path;
    Elf *elf;
    GElf_Ehdr header;
    struct build_id build_id;
    VEC(struct segment) segments;
    bool is_kept_copy; /* it has no build id, but the recorder itself put it in the cache */

    int fd;
    Dwarf *dwarf;
    Dwarf_CFI *unwind_tables; /* read on first need */
    Dwfl *linker;             /* lays out and relocates a kernel module */
    Dwfl_Module *module;
    elf_buffers buffers;
};

/* NULL, with errno set, unless `path` is a regular ELF file. */
struct elf_file *elf_file_open(const char *path);
/* The same for a kernel module, which may be compressed. */
struct elf_file *elf_file_open_module(const char *path);
/* Takes over `bytes`, which came from malloc. */
struct elf_file *elf_file_from_memory(const char *name, void *bytes, size_t size);
void elf_file_close(struct elf_file *file);

/* The section of that name, if the file holds its contents. `header` may be NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
const char *elf_file_section_name(const struct elf_file *file, const GElf_Shdr *header);
bool elf_file_is_swapped(const struct elf_file *file);
/* 4 or 8. */
size_t elf_file_address_size(const struct elf_file *file);
bool elf_file_has_dwarf(const struct elf_file *file);
/* Opened on the first call. NULL if there is none, or it is damaged. */
Dwarf *elf_file_dwarf(struct elf_file *file);

/* The same for .eh_frame. */
Dwarf_CFI *elf_file_unwind_tables(struct elf_file *file);

/* The linked address of a place's offset. */
bool elf_file_address(const struct elf_file *file, uint64_t offset, uint64_t *address);
/* The segment that holds a linked address, or NULL. */
const struct segment *elf_file_segment(const struct elf_file *file, uint64_t address);

struct loaded_bytes {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool executable;
};

/* The contents of the section, or failing that of the segment, around a linked address. */
bool elf_file_bytes(const struct elf_file *file, uint64_t address, struct loaded_bytes *loaded);

/* A longer one is cut to what a recording can hold. */
struct build_id build_id_of(const void *bytes, size_t size);
/* Old recorders pad a short id with zeros. */
bool build_id_matches(const struct build_id *a, const struct build_id *b);

struct build_id_text {
    char digits[2 * BUILD_ID_MAX + 1];
};

struct build_id_text build_id_text(const struct build_id *id);
