/* The fix for data that threads share through a library or a known idiom. */
#pragma once

#include "fix/phrases.h"

/* Says what is shared, through which call of the user's, and what to do instead. */
void library_advise(struct advice *advice, const struct memory_ref *ref, const struct library_use *use);
/* The same for a library that c2c knows nothing of. */
void library_advise_unknown(struct advice *advice, const struct memory_ref *ref);
