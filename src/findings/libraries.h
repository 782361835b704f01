/* What is known of libraries and idioms: which data threads share through them, and what to do instead. */
#pragma once

#include "findings/patterns.h"

/* The three patterns are for fnmatch, and may be NULL. */
struct library_use {
    const char *functions; /* that touch the data, or that the user calls */
    const char *types;
    const char *fields; /* the user's own names for such data, in lower case */
    bool is_private;    /* the data is the library's, not an object that the user made */
    enum pattern pattern;
    const char *noun;   /* "the C library's random generator" */
    const char *advice; /* whole sentences */
};

/* What an access with this stack uses, or NULL. `type` and `field` are those of its bytes, and may be NULL.
 */
const struct library_use *libraries_find(const struct finding_stack *stack, const char *type,
                                         const char *field);
/* What a call of a function uses, or NULL. The allocator, which every program calls, is left out. */
const struct library_use *libraries_find_entry(const char *function);

/* Whether the allocator makes the access. Its view of a block says nothing about the program's bytes. */
bool libraries_is_allocator(const struct finding_stack *stack);
/* Whether a type holds the counts that make_shared or Arc::new puts just before an object. */
bool libraries_is_count_block(const char *type);
const struct library_use *libraries_shared_count(void);
