/* What is known of each image: its files, symbols and debug information. For symbols/ and names/.
 *
 * Each part is loaded on first need. Callers hold the lock of the symbols. */
#pragma once

#include "symbols/btf/btf_types.h"
#include "symbols/dwarf/type_reader.h"
#include "symbols/symbols.h"

struct binary {
    struct symbols *symbols;
    const struct image *image;
    struct elf_file *file, *debug_file; /* either may be NULL */
    struct elf_file *symbol_file;       /* a debug file that a better one replaced */
    uint64_t bias;                      /* a place's offset less its linked address, where no segment tells */
    bool uses_bias;
    struct symtab symtab, unwind_entries, got;
    struct debug_info *debug_info;
    struct type_reader *types; /* set with debug_info */
    struct standards standards;
    const char *const *own_sources; /* NULL until they are asked for */
    size_t own_source_count;
    uint64_t store_key;      /* 0 if it is not for a store */
    bool has_recorded_names; /* from the recording's copy of the kernel */
    bool has_symtab, has_got, has_unwind_entries, sought_debug_file, asked_servers, sought_debug_info;
};

struct symbols {
    pthread_mutex_t lock;
    const struct image *kernel; /* the recording's, or NULL */
    const struct kernel_copy *kernel_copy;
    struct btf_types *kernel_types; /* of that copy, once they were needed */
    enum arch arch;
    bool has_jvm;
    struct locator locator;
    struct elf_file *vmlinux; /* from the option, until the kernel's binary takes it */
    char *kallsyms;           /* the text */
    bool kallsyms_is_chosen, sought_kallsyms;
    struct table binaries;
    struct binary_store *store; /* or NULL */
    struct table frames;
    struct table analyses; /* that names/ keeps of functions, for as long as their binaries are open */
    size_t analysed_blocks;
    void (*forget_analyses)(struct symbols *symbols);
    struct arena arena;
};

/* Holds the lock, which is recursive, until the end of the scope. */
#define SYMBOLS_LOCK(symbols) \
    CLEANUP(symbols_unlock) __attribute__((unused)) struct symbols *locked_ = symbols_lock(symbols)

struct symbols *symbols_lock(struct symbols *symbols);
void symbols_unlock(struct symbols **symbols);

/* NULL for an image that can have no symbols. */
struct binary *binary_of(struct symbols *symbols, const struct image *image);
/* If not, it has no bytes to give. Unlike binary_of, this does not read the kernel's many symbols. */
bool binary_may_have_file(struct symbols *symbols, const struct image *image);
/* The binary of a place, and the place's address as linked. NULL if either is unknown. */
struct binary *binary_at(struct symbols *symbols, struct place place, uint64_t *address);
/* Frees them, or puts them in the store. */
void binary_free_all(struct symbols *symbols);

struct symtab *binary_symtab(struct binary *binary);
/* NULL if there is none. */
struct debug_info *binary_debug_info(struct binary *binary);
/* The slot of the GOT at an address, or NULL. */
const struct symtab_entry *binary_got_slot(struct binary *binary, uint64_t address);
/* As symbols_code. */
bool binary_code(struct binary *binary, uint64_t address, struct code *code);
