/* Names and code for places in a recording's images, from ELF and DWARF.
 *
 * Files are found and opened on first need, debug information only when a function here needs it. A file
 * whose build id differs from the recording's is never used. Any thread may call any function. All strings
 * are printable (base/text.h), and all results are valid until the symbols are freed. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "symbols/source_text.h"
#include "target/target.h"

#include <time.h>

struct symbols_options {
    const char *symfs, *vmlinux, *kallsyms,
        *source_directory;      /* each may be NULL, and must outlive the symbols */
    struct binary_store *store; /* or NULL: see symbols/store.h */
    bool offline;               /* no debuginfod server is asked */
};

struct symbols;

/* Both fail if a file that an option names cannot be used. */
bool symbols_check_options(const struct symbols_options *options, struct error *error);
struct symbols *symbols_new(const struct recording *recording, const struct target *target,
                            const struct symbols_options *options, struct notes *notes, struct error *error);
void symbols_free(struct symbols *symbols);

struct symbol {
    const char *name; /* demangled, as perf prints it */
    uint64_t offset;  /* of the place from the symbol's start */
    uint64_t size;
};

/* The symbol-table function at a place. False if there is none. */
bool symbols_function(struct symbols *symbols, struct place place, struct symbol *symbol);

/* The recording's copy of the kernel's function at a place, or NULL. It opens no file, and takes no lock. */
const struct kernel_function *symbols_kernel_function(const struct symbols *symbols, struct place place);

/* What is unknown is NULL or 0. */
struct frame {
    const char *function;
    const char *file; /* the whole path, as compiled */
    unsigned line;
};

/* The line table's entry for a place, without `function`. Cheaper than symbols_frames. */
bool symbols_source_line(struct symbols *symbols, struct place place, struct frame *frame);

/* The frames at a place, inlined ones unfolded, innermost first. Returns their number: 1 with only a symbol,
 * 0 with nothing. */
size_t symbols_frames(struct symbols *symbols, struct place place, const struct frame **frames);

/* Adds the source files that have been named so far by binaries which are certainly the recorded ones. */
void symbols_add_source_paths(struct symbols *symbols, struct source_access *access);

/* How a binary was built. What is unknown is NULL or 0. */
struct build {
    bool has_debug_info;
    time_t time; /* when its file was written */
};

struct build symbols_build(struct symbols *symbols, struct place place);

/* The oldest standards that the user's own units may have been built under, by year; 0 without such units.
 * Where the debug information does not tell, as clang's often does not, it is the oldest that fits. */
struct standards {
    unsigned c, cpp;
    bool lacks_aligned_new;
};

struct standards symbols_standards(struct symbols *symbols, const struct image *image);
/* The user's own source files that went into a binary. Returns their number. */
size_t symbols_own_sources(struct symbols *symbols, const struct image *image, const char *const **paths);

/* The machine code around a place. */
struct code {
    const uint8_t *bytes;
    size_t size;
    size_t at;        /* the place's index in `bytes` */
    uint64_t address; /* of bytes[0], as linked */
    /* The bytes are exactly one function, by symbol or unwind entry. */
    bool is_function;
    /* They are all that lies between two such functions, as hand-written assembly does, and so begin with an
     * instruction. If neither is set, no instruction boundary is known before `at`. */
    bool is_between_functions;
};

/* False if the binary is missing, or has no code there. */
bool symbols_code(struct symbols *symbols, struct place place, struct code *code);

/* The bytes from an address as linked to the end of its section, if the program cannot change them; or NULL.
 */
const uint8_t *symbols_constants(struct symbols *symbols, const struct image *image, uint64_t address,
                                 size_t *size);
