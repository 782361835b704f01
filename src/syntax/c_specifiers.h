/* Whether a declaration begins at a token, and with which type. It only looks, and records nothing. */
#pragma once

#include "syntax/c_index.h"

struct c_specifiers {
    const struct token *type; /* the last word of its name, or NULL */
    const struct token *key,
        *body;               /* the `struct`, `class`, `union` or `enum`; and the brace, if it has one */
    const struct token *end; /* the first token of the declarators */
    bool is_typedef, is_static, is_extern;
};

struct c_declarator {
    const struct token *name;       /* may be NULL */
    const struct token *parameters; /* the bracket after the name, or NULL */
    const struct token *end;        /* after the name, dimensions and that bracket */
    unsigned stars, dimensions;
    bool is_reference;
    bool is_nested; /* as in `(*name)(int)` */
};

struct c_specifiers c_read_specifiers(const struct token *at);
struct c_declarator c_read_declarator(const struct token *at);
/* The token after a name such as `::a::b<c>::d`. `word` gets its last word, if it has any. */
const struct token *c_skip_name(const struct token *at, const struct token **word);
/* The first token that is no attribute, nor a macro that may stand for one. */
const struct token *c_skip_attributes(const struct token *at);
