/* The shapes of C and C++ declarations, among a file's tokens. */
#pragma once

#include "fix/edits.h"

/* The `struct`, `class` or `union` whose body a brace opens; NULL for any other token. */
const struct token *c_struct_key(const struct token *brace);
/* The name between the two, or NULL. */
const struct token *c_struct_tag(const struct token *key);

/* Whether a word stands where a declaration gives it its type. */
bool c_is_declarator(const struct token *name);
/* The first token of the declaration or the statement that a token is a part of; or of the parameter. */
const struct token *c_statement_start(const struct token *token);
/* The one declarator of that name on a line, in a struct or outside any; or NULL. */
const struct token *c_find_declarator(const struct tokens *tokens, unsigned line, const char *name,
                                      bool is_member);
/* The brace that opens the definition of a type, or NULL. */
const struct token *c_find_body(const struct editor *editor, const struct tokens *tokens,
                                const struct type *type);

/* The start of a line after the file's first includes, which no #if encloses but an include guard. */
const char *c_after_includes(const struct editable *source);
/* Adds `#include <header>` there, unless it stands before. */
bool c_include(struct editor *editor, const struct editable *source, const char *header);
