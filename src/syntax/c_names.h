/* What the words of a C or C++ program mean. A file is read only when a name that it contains is asked for.
 */
#pragma once

#include "syntax/c_index.h"

/* Add all files before the first question. `text` must outlive the index. */
void c_add_file(struct c_index *index, const char *text, const void *owner, bool is_cpp, bool is_header);
void c_read_file(struct c_index *index, struct c_file *file);
/* The entity of a word, with all its declarations and uses; or NULL. `word` may be NULL. */
const struct c_entity *c_entity(struct c_index *index, const struct token *word);

/* False only if it is certain that a use of a declaration's name means another. */
bool c_may_mean(struct c_index *index, const struct token *use, const struct c_declaration *declaration);

struct c_meanings {
    VEC(const struct c_declaration *) list;
};

/* The program's own declarations that a word may mean; none if it is a library's. */
struct c_meanings c_meanings(struct c_index *index, const struct token *word);
void c_meanings_free(struct c_meanings *meanings);

/* The record, typedef or template parameter that a word names, or NULL. */
const struct c_declaration *c_type_named(struct c_index *index, const struct token *word);

/* A declaration's type, with the typedefs resolved. */
struct c_type {
    const struct c_declaration *innermost; /* the declaration itself, or the last typedef */
    const struct c_declaration *named;     /* a record or a template's parameter; else NULL */
    unsigned stars, dimensions;
};

struct c_type c_type_of(struct c_index *index, const struct c_declaration *declaration);
/* The member or the parameter at a position, among those that an initialiser or a call gives; or NULL. */
const struct c_declaration *c_child_at(const struct c_declaration *parent, size_t position);
