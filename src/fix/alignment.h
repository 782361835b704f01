/* Giving fields, types and variables lines of their own, in any language: the edits, and the words for them.
 */
#pragma once

#include "fix/cuts.h"
#include "fix/phrases.h"

/* Each adds a clause such as "alignas(64) at queue.h:9", ends the sentence, and says what grows. */

void alignment_of_fields(struct advice *advice, const struct memory_ref *ref, const struct type *type,
                         const struct cuts *cuts);
/* `array` holds the objects, and may be NULL. A type that is not the user's is wrapped. */
void alignment_of_type(struct advice *advice, const struct memory_ref *ref, const struct type *type,
                       const struct type *array);
void alignment_of_variables(struct advice *advice, const struct memory_ref *const *refs, size_t count);
/* Of blocks without a type. */
void alignment_of_blocks(struct advice *advice, const struct memory_ref *ref,
                         const struct location *allocation);
