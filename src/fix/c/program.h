/* The C and C++ files that a fix must take into account, and the dialect that they were built in. */
#pragma once

#include "fix/edits.h"
#include "syntax/c_expressions.h"

/* One of the user's files, read; or NULL, with a fault. The editor's index becomes that of all files which
 * can see its declarations, and what came from another index is void. */
const struct c_file *c_program_open(struct editor *editor, const char *path);
/* The same, and in it the declaration of a name at a place that the debug information gives. NULL, with a
 * fault, if it is not plainly there. */
const struct c_declaration *c_program_find(struct editor *editor, const char *name,
                                           struct source_position place, enum c_kind kind);
/* The same for the definition of a struct. */
const struct c_declaration *c_program_find_record(struct editor *editor, const struct type *type);
/* False, with a doubt, if a file that matters to the questions so far could not be read or understood. */
bool c_program_is_whole(struct editor *editor);

const struct editable *c_program_source(const struct editor *editor, const struct token *token);
/* "queue.h:9". */
const char *c_program_place(const struct editor *editor, const struct token *token);
/* Whether a token is in a file that the debug information does not list, whose dialect is therefore unknown.
 */
bool c_program_is_outside(const struct editor *editor, const struct token *token);
/* Replaces the tokens of a span, or inserts before or after a token. */
bool c_replace(struct editor *editor, struct c_span span, struct purpose purpose, const char *text);
bool c_insert_before(struct editor *editor, const struct token *token, struct purpose purpose,
                     const char *text);
bool c_insert_after(struct editor *editor, const struct token *token, struct purpose purpose,
                    const char *text);

/* What all the program's units are known to have. */
struct c_dialect {
    bool has_c, has_cpp;
    bool has_alignas, has_aligned_alloc, has_aligned_new;
};

struct c_dialect c_program_dialect(const struct editor *editor);

/* The start of a line after the file's first includes, which no #if encloses but an include guard. */
const char *c_after_includes(const struct c_file *file);
/* Adds `#include <header>` there in the file of a token, unless it stands before. */
bool c_include(struct editor *editor, const struct token *token, const char *header);
