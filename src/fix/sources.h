/* The program's source files, read to be edited. Nothing here writes to one. */
#pragma once

#include "base/table.h"
#include "symbols/symbols.h"
#include "syntax/c_index.h"

struct editable {
    const char *path; /* as compiled */
    char *found;      /* the real path of the copy that was read */
    char *text;       /* NULL if it was not found, is not allowed or is not text */
    uint64_t hash;
    VEC(const char *) line_ends;
    /* When it was written, if it lies where it was compiled; else 0, since a copy's time says nothing. */
    time_t time;
    struct tokens tokens; /* empty until source_tokens */
};

/* The C and C++ files that can see the declarations of one: see c/program.h. */
struct c_sources {
    const struct image *image;
    const struct editable *home;
    struct c_index index;
    size_t built_count; /* the first of its files are those that went into the image */
    const char *unread; /* one of those that was not found, or NULL */
};

/* The files read so far. Set the first two members, and zero the rest. */
struct sources {
    struct symbols *symbols;
    const struct source_access *given; /* may be NULL */
    struct source_access access;
    struct table files;
    struct c_sources c;
    struct arena arena;
};

/* Never NULL. Valid until the sources are freed. */
struct editable *sources_read(struct sources *sources, const char *path);
/* The same for a source file that was found from one which could be read, by an #include or in its directory.
 */
struct editable *sources_read_beside(struct sources *sources, const char *path);
const struct tokens *source_tokens(struct editable *source, enum language language);
void sources_free(struct sources *sources);

/* Where the line around `at` begins, and where the next does. */
const char *source_line_start(const struct editable *source, const char *at);
const char *source_next_line(const char *at);
