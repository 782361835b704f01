/* The edits of one remedy, as they are gathered. They are made all together or not at all: a type that is
 * aligned while its allocation is not would be worse than no fix.
 *
 * Each language has functions that take a `struct editor`. They return false, with the reason in `fault`,
 * where an edit is not certain. */
#pragma once

#include "findings/naming.h"
#include "fix/sources.h"

/* What a remedy may do. */
struct attempt {
    unsigned width;    /* of the lines that it keeps apart, in bytes */
    bool takes_likely; /* edits that are not proven harmless */
};

struct editor {
    const struct naming *naming;
    struct sources *sources;
    struct attempt attempt;
    const struct memory_ref *ref; /* into the data that is being changed */
    VEC(struct finding_edit) edits;
    const char *fault; /* the first, as a clause: "queue.h has changed since the build" */
    const char *doubt; /* the first that did not stop it */
    bool lacks_source; /* the fault is only that a file was not found */
};

bool editor_fail(struct editor *editor, const char *format, ...) PRINTF_LIKE(2, 3);
/* For what c2c cannot prove, though it knows of no harm. A fault, unless the attempt takes likely edits. */
bool editor_doubt(struct editor *editor, const char *format, ...) PRINTF_LIKE(2, 3);
/* "queue.h:9", for faults. */
const char *editor_place(const struct editor *editor, const struct editable *source,
                         const struct token *token);

/* Whether a file is there, and as it was built. */
bool editor_check(struct editor *editor, const struct editable *source);
/* One of the user's files that passes that; or NULL. */
struct editable *editor_open(struct editor *editor, const char *path);

struct source_set {
    VEC(struct editable *) list;
    const char *unread; /* one that belongs among them and was not found, or NULL */
};

/* The user's files of the reference's binary that can be read. Free the list. */
struct source_set editor_all_sources(struct editor *editor);
/* False, with a doubt, unless `unread` is NULL. */
bool editor_has_read(struct editor *editor, const char *unread);
/* The binary that the user's code is in; may be NULL. */
const struct image *editor_image(const struct editor *editor);

/* What an edit is for: see struct finding_edit. */
struct purpose {
    const char *kind, *name, *insert;
};

/* Replaces the bytes from `start` up to `end`. "\n" in the format becomes the file's own line end. */
bool editor_replace(struct editor *editor, const struct editable *source, const char *start, const char *end,
                    struct purpose purpose, const char *format, ...) PRINTF_LIKE(6, 7);
/* Adds a line before that of `token`, indented like it. */
bool editor_insert_line(struct editor *editor, const struct editable *source, const struct token *token,
                        struct purpose purpose, const char *line);

/* Whether it moves a field, a type or a variable, and is not just what that entails. */
bool edit_is_declaration(const struct finding_edit *edit);
/* Equal for edits that do the same. */
uint64_t edit_hash(const struct finding_edit *edit);

/* A name without its namespaces, package, keyword and arguments: "Queue" of "app::Queue<int>". */
const char *editor_plain_name(const struct editor *editor, const char *name);
