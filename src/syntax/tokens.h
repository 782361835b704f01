/* The tokens of a C, C++, Rust or Go file, as they stand: no macro is expanded, and every branch of an #if is
 * there. That is enough to find a declaration whose name and shape are known. */
#pragma once

#include "base/vec.h"
#include "symbols/dwarf/types.h"

enum token_kind {
    TOKEN_END, /* one stands before the first and after the last, and a few more beyond those */
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_MARK, /* an operator or a bracket. ">>" is two */
    TOKEN_DIRECTIVE,
};

struct token {
    const char *text; /* in the file's */
    unsigned length, line;
    enum token_kind kind : 8;
    bool in_cpp, in_macro;
    bool is_list;                /* the brace of an initialiser, once the file is in an index */
    unsigned branch;             /* equal for the tokens that the same #if conditions enclose */
    const struct token *parent;  /* the bracket that encloses it, or NULL */
    const struct token *partner; /* of a bracket, or NULL. Those of C++'s templates count */
    /* Once the file is in an index: see c_index.h. */
    struct c_entity *entity;
    struct c_declaration *declaration; /* whose type it is a part of, or whose initialiser it begins */
    struct c_declaration *function;    /* that a name is used in */
};

struct tokens {
    VEC(struct token) list;
    VEC(struct token) directives; /* each a whole line for the preprocessor */
};

/* Fills a zeroed one. `text` must outlive it. */
void tokens_read(struct tokens *tokens, const char *text, enum language language);
/* The same for the words of a directive, after its #. */
void tokens_read_directive(struct tokens *tokens, const struct token *directive);
void tokens_free(struct tokens *tokens);

#define EACH_TOKEN(item, of) \
    for (const struct token *item = (of)->list.items + 1; item->kind != TOKEN_END; item++)

bool token_is_word_byte(char byte);
/* Whether a directive begins with `word`, as "#  ifdef" does with "if". */
bool token_is_directive(const struct token *directive, const char *word);
/* Whether it is one of some texts, which spaces separate. */
bool token_is_among(const struct token *token, const char *choices);
bool token_same(const struct token *a, const struct token *b);
/* Whether `text` is a part of it. */
bool token_contains(const struct token *token, const char *text);
/* Whether it is spelt as macros are, without small letters. */
bool token_is_capitals(const struct token *token);
/* The next or the previous token, past all that a bracket encloses. An end stays where it is. */
const struct token *token_next(const struct token *token);
const struct token *token_previous(const struct token *token);

static inline bool token_equals(const struct token *token, const char *text)
{
    return token->length && strlen(text) == token->length && memcmp(text, token->text, token->length) == 0;
}

/* As token_is_among, and false for NULL. */
static inline bool token_is(const struct token *token, const char *choices)
{
    return token && token_is_among(token, choices);
}

/* For "%.*s". */
#define TOKEN_FORMAT(token) (int)(token)->length, (token)->text

static inline const char *token_end(const struct token *token)
{
    return token->text + token->length;
}
