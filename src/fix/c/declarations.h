/* Edits that align or pad the declarations of C and C++. */
#pragma once

#include "fix/c/program.h"

/* "alignas(64)"; or the attribute of gcc and clang, if that is asked for or the dialect has nothing else. */
const char *c_alignment(const struct editor *editor, bool as_attribute);
/* A line's bytes, as a member that no initialiser, comparison or structured binding sees. */
const char *c_padding(const struct editor *editor);
/* Adds the header that alignas needs in C to the file of a token. */
bool c_include_alignas(struct editor *editor, const struct token *token);
/* The first token of a declaration, after any macro that may be a declaration of its own. NULL if an #if is
 * in the way. */
const struct token *c_own_start(const struct c_declaration *declaration);

/* `record` is the definition of the member's struct. */
bool c_align_member(struct editor *editor, const struct c_declaration *record, const struct member *member);
bool c_pad_member(struct editor *editor, const struct c_declaration *record, const struct member *member);
bool c_align_type(struct editor *editor, const struct c_declaration *record, const struct type *type);
bool c_pad_type(struct editor *editor, const struct c_declaration *record, const struct type *type,
                bool in_front);
bool c_align_variable(struct editor *editor, const char *name, struct source_position declared);
