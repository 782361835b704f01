/* The lines of source files, for display. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>

struct source_file {
    const char *path;         /* as asked for */
    const char *const *lines; /* printable, with tabs expanded and without line ends; lines[0] is line 1 */
    size_t line_count;
};

/* Where source files are looked for, and which may be shown. A path can come from a file that a stranger
 * wrote, so a zeroed one allows only what has a source file's suffix and lies under the current directory. */
struct source_access {
    const char *symfs;       /* where to look first, or NULL */
    const char *directory;   /* where to look last, and as trusted as the current one; or NULL */
    VEC(char *) known_paths; /* also allowed: see symbols_add_source_paths */
    bool allows_all;         /* for what stays on the user's screen */
};

void source_access_free(struct source_access *access);

/* The real path of the copy of a file that a fix should change, for the caller to free: the one under
 * `directory` if that is set. NULL if there is none, or it is not allowed. */
char *source_find_to_edit(const struct source_access *access, const char *path);

/* The files read so far. A zeroed one is empty. Not for use by two threads at once. */
struct source_texts {
    struct source_access access; /* borrowed */
    VEC(struct source_file *) files;
    struct arena arena;
};

/* A file that is missing, not allowed, not regular, not text or larger than MAX_SOURCE_BYTES has no lines.
 * The result is valid until the texts are freed. */
const struct source_file *source_text_file(struct source_texts *texts, const char *path);
/* Line `number`, from 1, or NULL. `path` may be NULL. */
const char *source_text_line(struct source_texts *texts, const char *path, unsigned number);
void source_texts_free(struct source_texts *texts);
