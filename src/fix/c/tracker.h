/* The state of following a type through a program: which names hold its objects, and what is left to look at.
 * Internal to uses.c and its parts. */
#pragma once

#include "fix/c/library.h"
#include "fix/c/program.h"

enum value_kind {
    VALUE_TYPE,    /* a name for the type, or for one that contains it: the family */
    VALUE_OBJECT,  /* an object of the family, or a pointer or an array that leads to one */
    VALUE_HELD,    /* a container of C++'s library with such objects, or anything that it hands out */
    VALUE_ERASED,  /* a `void *` that leads to one */
    VALUE_FIELD,   /* a pointer to one field, whose neighbours are going to move */
    VALUE_ELEMENT, /* the same for an element of an array */
    VALUE_ADDRESS, /* a pointer as a number */
    VALUE_SIZE,    /* a number that grows with the type */
};

struct c_value {
    enum value_kind kind;
    unsigned stars, dimensions;
    bool is_held;                       /* a name for a container's type */
    bool is_place;                      /* the field or the element itself, whose address may yet be taken */
    bool is_sum;                        /* a size that is no multiple of the type's */
    const struct c_declaration *record; /* which of the family; NULL if unknown */
};

/* A call of one of the library's functions that has to do with the objects. */
struct c_call {
    uint64_t key;
    const struct token *open;
    const struct c_function *function; /* NULL for the `/` between two sizes, which is then `open` */
    unsigned objects;                  /* as in struct c_function: those that were seen */
    bool needs_size;                   /* its objects are the family's own, and not pointers to them */
    bool has_size, is_sum;
    bool is_fixed; /* it maps a file, which does not grow */
    const struct c_declaration *record;
};

struct tracked {
    const struct c_declaration *declaration;
    struct c_value value;
};

/* The name of a type in an expression, or `this`. */
struct mention {
    const struct token *word;
    struct c_value value;
};

struct tracker {
    struct editor *editor;
    struct c_index *index;
    struct table seen, typed;
    struct table names;                /* the hashes of the types and globals among them */
    VEC(struct tracked) types, values; /* to be looked at */
    VEC(struct mention) pending;
    VEC(const struct c_declaration *) records; /* of the family */
    VEC(const struct c_declaration *) holders; /* structs with a member that leads to one of the family */
    struct table calls;                        /* of struct c_call */
    const char *misaligned;                    /* why an object may not be aligned, as a clause; or NULL */
    bool is_indexed;                           /* some pointer may lead to more than one object */
    bool has_new;                              /* C++ allocates objects */
    /* The family is the holders of the type. Their layout stays, so only tracker_retype raises a doubt. */
    bool follows_holders;
};

void tracker_free(struct tracker *tracker);

/* Notes that a name can have a value. */
void tracker_add(struct tracker *tracker, const struct c_declaration *declaration, struct c_value value);
/* The same for one that is declared with a type of the family. */
void tracker_add_typed(struct tracker *tracker, const struct c_declaration *declaration,
                       struct c_value value);
const struct c_value *tracker_typed(const struct tracker *tracker, const struct c_declaration *declaration);
/* Valid until the next call. */
struct c_call *tracker_call(struct tracker *tracker, const struct token *open,
                            const struct c_function *function);

/* Each takes what the code at a token does: "casts it to another type". They return false. */
bool tracker_doubt(struct tracker *tracker, const struct token *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool tracker_forbid(struct tracker *tracker, const struct token *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
bool tracker_misalign(struct tracker *tracker, const struct token *at, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Notes that memory of the family may be seen as another type, or another's as the family's. */
void tracker_retype(struct tracker *tracker, const struct token *at);
/* Forbids the change if a token is a part of an assertion, and returns whether it is. */
bool tracker_forbid_assertion(struct tracker *tracker, const struct token *token);

/* The value of a declaration that is a `void *`, or an array of them or a pointer to one. False if it is not.
 */
bool tracker_is_void(struct tracker *tracker, const struct c_declaration *declaration, struct c_value *value);
/* Whether its type is that of whatever it is given: `auto`, or a macro's parameter. */
bool tracker_is_deduced(const struct c_declaration *declaration);

/* Whether a value points at the objects themselves. */
static inline bool value_is_direct(struct c_value value)
{
    return value.stars == 0 || (value.stars == 1 && !value.dimensions);
}

static inline bool value_is_whole(struct c_value value)
{
    return value.kind == VALUE_OBJECT && !value.stars && !value.dimensions;
}
