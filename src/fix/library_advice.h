/* The fix for data that threads share through a library or a known idiom. */
#pragma once

#include "fix/phrases.h"

/* Says what is shared, through which call of the user's, and what to do instead. */
void library_advise(struct advice *advice, const struct memory_ref *ref, const struct library_use *use);
/* Where a library's code has no names and its callers are out of sight: what the program's only call of it
 * that shares anything uses; or NULL. */
const struct library_use *library_infer_use(const struct naming *naming);
/* Advice for a library that c2c knows nothing of. */
enum pattern library_advise_unknown(struct advice *advice, const struct memory_ref *ref);
