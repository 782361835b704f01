/* A table of symbols by address, which chooses among aliases as perf does. Internal to symbols/. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"
#include "symbols/elf/file.h"

struct symtab_entry {
    uint64_t start, size;
    const char *raw_name;
    const char *name; /* demangled and printable; set in what symtab_find returns */
    uint64_t value;   /* see symtab_add_got */
    uint32_t order;   /* of adding, which decides between equal aliases */
    uint8_t binding;  /* STB_* */
    bool is_data : 1;
    bool is_dynamic : 1;
    bool is_stub : 1;         /* in the PLT */
    bool size_is_guessed : 1; /* it reaches to the next symbol */
};

/* A zeroed one is empty. Add entries, sort once, then look up. */
struct symtab {
    VEC(struct symtab_entry) entries;
    VEC(uint64_t) constants; /* from kallsyms: where read-only data begins and ends, by turns */
    bool keep_mangled;
    struct arena arena;
};

/* The raw name must outlive the table. */
void symtab_add(struct symtab *symtab, struct symtab_entry entry);
void symtab_sort(struct symtab *symtab);
void symtab_free(struct symtab *symtab);

const struct symtab_entry *symtab_find(struct symtab *symtab, uint64_t address);
/* The same among the symbols that state their size, so that a mere label does not hide a variable. */
const struct symtab_entry *symtab_find_sized(struct symtab *symtab, uint64_t address);
/* Narrows a range around an address so that it holds no other symbol that states its size. */
void symtab_narrow_to_gap(const struct symtab *symtab, uint64_t address, uint64_t *start, uint64_t *end);
/* Whether any alias at `start` has that name, versions aside. */
bool symtab_has_alias(const struct symtab *symtab, uint64_t start, const char *raw_name);
/* Searches the whole table. */
const struct symtab_entry *symtab_find_name(const struct symtab *symtab, const char *raw_name);

/* A symbol's name as perf prints it, in `arena`. */
const char *symtab_demangle(struct arena *arena, const char *raw_name);
/* A printable copy in `arena`. NULL stays NULL. */
const char *printable_copy(struct arena *arena, const char *name);

/* Sources of entries: symtab_elf.c. The file must outlive the table. */

/* `type` is SHT_SYMTAB or SHT_DYNSYM. False if the file has no such section. */
bool symtab_add_elf(struct symtab *symtab, const struct elf_file *file, unsigned type);
void symtab_add_plt(struct symtab *symtab, const struct elf_file *file);
/* The runtime's own table of functions, which a stripped Go program keeps. */
void symtab_add_go(struct symtab *symtab, const struct elf_file *file);
/* symtab_clr.c: the functions of a stripped .NET runtime that managed code calls. */
void symtab_add_clr(struct symtab *symtab, const struct elf_file *file);
/* For each slot of the GOT, an entry with the name of what the loader puts in it, and its linked address as
 * `value` if the file has it. */
void symtab_add_got(struct symtab *symtab, const struct elf_file *file);
/* A nameless entry for each function that has unwind information. */
void symtab_add_unwind_entries(struct symtab *symtab, const struct elf_file *file);

/* symtab_text.c. Fields may be set apart by any blanks, and lines may end as on any system. */

/* The text of a perf map or a kallsyms file, which the caller frees; or NULL, and why it is of no use. */
char *symtab_read_list(const char *path, const char **fault);
/* Lines of "START SIZE NAME", as JIT compilers write them. */
void symtab_add_perf_map(struct symtab *symtab, const char *text);
/* The lines of a kallsyms file that belong to `module` ("[ext4]"), or to the kernel if that is NULL. */
void symtab_add_kallsyms(struct symtab *symtab, const char *text, const char *module);
