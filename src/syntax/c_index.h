/* What the files of a C or C++ program declare, and where each name is used.
 *
 * It is read from the text as it stands, without a compiler. A local name is resolved by its scope. All else
 * that is spelt alike is one entity, so a use may mean several declarations: see c_may_mean. A macro counts
 * as a function whose parameters have no type. */
#pragma once

#include "base/arena.h"
#include "base/bitset.h"
#include "base/table.h"
#include "syntax/tokens.h"

#define C_QUALIFIERS "const volatile restrict __restrict __restrict__ _Atomic"
#define C_NUMBER_TYPES "char short int long signed unsigned float double bool _Bool __int128"
#define C_RECORD_KEYS "struct class union"
#define C_ATTRIBUTES "alignas _Alignas __attribute__ __attribute __declspec asm __asm __asm__"
#define C_TYPEOF "typeof __typeof__ __typeof decltype"

enum c_kind {
    C_VARIABLE, /* a member, a base class and a parameter too */
    C_FUNCTION,
    C_MACRO,
    C_TYPEDEF,
    C_RECORD, /* the definition of a struct, class or union */
    C_TYPE_PARAMETER,
};

struct c_declaration {
    enum c_kind kind;
    const struct token *name; /* may be NULL */
    const struct token *start,
        *last;                /* of its statement or parameter; and before its initialiser. A macro's last */
    const struct token *type; /* the last word of the type's name; NULL if it has none */
    struct c_declaration *defined; /* the record that is defined in place of that */
    unsigned stars, dimensions;
    bool is_reference, is_static, is_extern, is_local, is_base;
    bool is_shared;   /* its statement has several declarators */
    bool is_callable; /* it has parameters, as a pointer to a function or a variable with a lambda does too */
    bool is_defined;  /* a callable that needs no other definition */
    bool has_allocator; /* a record with its own `operator new` */
    /* The `=`, `(` or `{` that begins its initialiser, or the `:` of a loop over a range; or NULL. */
    const struct token *initialiser;
    const struct token *body; /* the brace of a record; the first token of a macro */

    struct c_declaration *parent;          /* the record of a member, or the callable of a parameter */
    struct c_declaration *child, *sibling; /* its first member or parameter; and its parent's next */
    struct c_declaration *type_parameters; /* of a template, linked as siblings */
    struct c_declaration
        *next_declarator;           /* of its statement. For a record, the first that it is the type of */
    const struct token *class_name; /* of a method */
    struct c_entity *entity;
};

struct c_entity {
    VEC(struct c_declaration *) declarations;
    /* All but the declarators. A function's include its `return`s. */
    VEC(const struct token *) uses;
    bool has_variable;
    bool is_complete; /* all files that may name it have been read */
};

struct c_file {
    const char *text;
    const void *owner; /* for the caller */
    bool is_cpp, is_header;
    struct bitset words; /* by hash, to tell quickly whether it can name something */
    bool is_left_out;    /* it was asked for, but the index is full */
    bool has_paste;      /* `##` stands somewhere in it */
    /* The rest is empty until it is read. */
    struct tokens tokens;
    VEC(struct tokens) macros;
    VEC(struct c_declaration *) declarations;
    size_t first_macro; /* among them: those of the macros and their bodies come last */
    VEC(const struct token *) strings;
    VEC(const struct token *) lists; /* the braces of its initialisers */
    const struct token *confusion;   /* where its brackets do not pair up or nest too deeply, or NULL */
};

/* A zeroed one is empty. */
struct c_index {
    VEC(struct c_file *) files;
    size_t read_bytes;
    struct table names;
    VEC(struct c_entity *) entities;
    struct arena arena;
};

void c_index_free(struct c_index *index);
/* An entity that only one scope knows. */
struct c_entity *c_index_new_entity(struct c_index *index);
/* The entity of the whole program that is spelt like a word. */
struct c_entity *c_index_entity(struct c_index *index, const struct token *word);
/* The file that a token lies in. */
struct c_file *c_index_file(const struct c_index *index, const struct token *token);

static inline bool c_is_member(const struct c_declaration *declaration)
{
    return declaration->parent && declaration->parent->kind == C_RECORD;
}

static inline bool c_is_parameter(const struct c_declaration *declaration)
{
    return declaration->parent && declaration->parent->kind != C_RECORD;
}

/* Whether a word is spelt as macros are. */
bool c_looks_like_macro(const struct token *word);
/* Whether a word begins a statement or an expression, and so names nothing. */
bool c_is_keyword(const struct token *word);
