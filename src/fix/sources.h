/* The program's source files, read to be edited. Nothing here writes to one. */
#pragma once

#include "base/table.h"
#include "symbols/symbols.h"
#include "syntax/tokens.h"

struct editable {
    const char *path; /* as compiled */
    char *text;       /* NULL if it was not found, is not allowed or is not text */
    uint64_t hash;
    /* When it was written, if it lies where it was compiled; else 0, since a copy's time says nothing. */
    time_t time;
    struct tokens tokens; /* empty until source_tokens */
};

/* The files read so far. Set the first two members, and zero the rest. */
struct sources {
    struct symbols *symbols;
    const struct source_access *given; /* may be NULL */
    struct source_access access;
    struct table files;
};

/* Never NULL. Valid until the sources are freed. */
struct editable *sources_read(struct sources *sources, const char *path);
const struct tokens *source_tokens(struct editable *source, enum language language);
void sources_free(struct sources *sources);

/* Where the line around `at` begins, and where the next does. */
const char *source_line_start(const struct editable *source, const char *at);
const char *source_next_line(const char *at);
