/* Giving fields, types and variables lines of their own, in any language: the edits, and the words for them.
 */
#pragma once

#include "fix/c/uses.h"
#include "fix/phrases.h"
#include "fix/replay.h"

/* A struct that is going to change. */
struct reshaping {
    struct editor editor;
    const struct type *type;
    struct c_uses uses;
    bool pads; /* since its language cannot align, or not all its objects would be aligned */
};

struct reshaping reshaping_begin(const struct advice *advice, const struct memory_ref *ref,
                                 const struct type *type);
void reshaping_free(struct reshaping *change);

/* Each adds a clause such as "alignas(64) at queue.h:9", ends the sentence, and says what grows. */

/* `has_neighbours` if objects of the type lie side by side. */
void alignment_of_fields(struct advice *advice, struct reshaping *change, const struct cuts *cuts,
                         bool has_neighbours);
/* For the type of a conflict that is not between fields. A type that is not the user's is wrapped. `doubt`
 * says why the edit may not help, and may be NULL. */
void alignment_of_type(struct advice *advice, const struct memory_ref *ref, const struct conflict *conflict,
                       const char *doubt);
/* Of globals, or of variables on the stack. */
void alignment_of_variables(struct advice *advice, const struct memory_ref *const *refs, size_t count);
/* Of blocks without a type. */
void alignment_of_blocks(struct advice *advice, const struct memory_ref *ref,
                         const struct location *allocation);
