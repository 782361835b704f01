/* The functions of the system's libraries that are known not to look inside an object, and those that do. */
#pragma once

#include "syntax/tokens.h"

enum c_role {
    ROLE_OPAQUE, /* it takes any pointer, and neither reads through it nor keeps it */
    ROLE_ALLOCATES,
    ROLE_SPANS,      /* it fills, copies or sorts as many bytes as its size says */
    ROLE_STARTS,     /* it hands its object to a function, as the first argument */
    ROLE_ATOMIC,     /* it reads or writes the one thing that its first argument points to */
    ROLE_LOCKS,      /* it uses the one lock, or the like, that each argument points to */
    ROLE_SEES_BYTES, /* what it does depends on the layout */
};

enum {
    NO_ARGUMENT = -1
};

struct c_function {
    const char *names; /* for fnmatch */
    enum c_role role;
    unsigned objects; /* a bit for each argument that must point to the objects */
    int size;         /* the positions of those arguments */
    int alignment;
    int callback;
    bool misaligns; /* it may put objects where they are not aligned, and cannot be told otherwise */
};

/* NULL for any other name. */
const struct c_function *c_library_function(const struct token *name);

enum c_holder {
    HOLDER_NOT,
    HOLDER_INLINE, /* it contains the objects */
    HOLDER_HEAP,   /* it allocates them */
    HOLDER_REFERS,
};

/* What a template of C++'s library does with the objects of its arguments' types. */
enum c_holder c_library_holder(const struct token *name);
/* Whether a name is one of C++'s library, as far as its spelling tells. */
bool c_library_is_standard(const struct token *name);
