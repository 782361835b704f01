/* The lines of source files, for display. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

struct source_file {
    const char *path;         /* as asked for */
    const char *const *lines; /* printable, with tabs expanded and without line ends; lines[0] is line 1 */
    size_t line_count;
};

/* The files read so far. A zeroed one is empty. Not for use by two threads at once. */
struct source_texts {
    const char *symfs; /* where to look first, or NULL */
    VEC(struct source_file *) files;
    struct arena arena;
};

/* A file that is missing, not regular, not text or larger than MAX_SOURCE_BYTES has no lines. The result is
 * valid until the texts are freed. */
const struct source_file *source_text_file(struct source_texts *texts, const char *path);
/* Line `number`, from 1, or NULL. `path` may be NULL. */
const char *source_text_line(struct source_texts *texts, const char *path, unsigned number);
void source_texts_free(struct source_texts *texts);
