/* Where the parts of a C or C++ expression begin and end. */
#pragma once

#include "syntax/c_names.h"

#define C_ASSIGNMENTS "= += -= *= /= %= &= |= ^="
#define C_NAMED_CASTS "static_cast reinterpret_cast dynamic_cast const_cast"
#define C_COMPARISONS "== != < > <= >= && || and or"

struct c_span {
    const struct token *first, *last; /* `last` is before `first` if it is empty */
};

/* Whether a bracket is that of `(type)x` or `(type){ ... }`. */
bool c_is_cast(const struct token *open);
/* Whether an operator after a token takes what ends there as its left side. */
bool c_ends_operand(const struct token *token);
/* The first token of a chain such as `a.b[i]->c()`, given its last. */
const struct token *c_chain_start(const struct token *at);
/* The last token of an operand such as `(T *)&a.b[i]`, given its first. */
const struct token *c_operand_end(const struct token *at);
/* The name whose value or element such a chain ends in, `c`; or NULL. */
const struct token *c_chain_name(const struct token *at);
/* Takes in the neighbours, up to a comma, the end of the statement, or one of `stops`. */
struct c_span c_widen(struct c_span span, const char *stops);
/* An item between brackets. It is empty if there is none. */
struct c_span c_item(const struct token *open, size_t position);
/* Which item of its bracket a token is in. */
size_t c_position(const struct token *token);
/* The name before a bracket, past a template's arguments; or NULL if the bracket is no call's. */
const struct token *c_callee(const struct token *open);
/* The value of a number, or of a name that stands for one in all builds. */
bool c_constant(struct c_index *index, struct c_span span, uint64_t *value);

/* The member, or else the array, that an item of an initialiser list gives a value; or NULL. */
const struct c_declaration *c_list_target(struct c_index *index, const struct token *item);
