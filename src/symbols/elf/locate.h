/* Finding an image's files. docs/internals/names.md lists the places. Internal to symbols/. */
#pragma once

#include "base/notes.h"
#include "base/table.h"
#include "symbols/elf/bundle.h"
#include "symbols/elf/file.h"
#include "target/mapping.h"

struct locator {
    const char *symfs;    /* "" for none */
    struct bundle bundle; /* what --symfs names in place of a directory */
    const struct features *features;
    struct notes *notes;
    time_t recorded_at;            /* 0 if unknown */
    struct debuginfod *debuginfod; /* started on first need */
    struct table copies;           /* those that `c2c record` kept, indexed on first need */
    bool has_copies;
    bool offline;
    bool is_live; /* the recorded processes may still run, and no copies of their files were kept */
};

void locator_free(struct locator *locator);

/* The path of the copy that `c2c record` kept of a file without a build id, or NULL. The caller frees it. */
char *locate_saved_copy(struct locator *locator, const char *path);

/* The file that was mapped, or NULL, with a note. */
struct elf_file *locate_binary(struct locator *locator, const struct image *image);

/* A separate file with the DWARF, or else the symbol table, of `binary`, which may be NULL. Servers are asked
 * only if `remote`. */
struct elf_file *locate_debug_file(struct locator *locator, const struct image *image,
                                   const struct elf_file *binary, bool remote);

/* The file in which dwz put what `debug` shares with others. `name` and `id` are from its link. */
struct elf_file *locate_supplement(struct locator *locator, const struct elf_file *debug, const char *name,
                                   const struct build_id *id);

/* The path of a kallsyms file that fits the recorded kernel, or NULL. The caller frees it. */
char *locate_kallsyms(struct locator *locator, const struct build_id *kernel);
