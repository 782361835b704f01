/* Advice on a lock that threads compete for. */
#pragma once

#include "fix/phrases.h"

/* `name` is the lock's, and `where` its declaration, as phrases.h gives them. */
void locks_advise(struct advice *advice, const char *name, const char *where);
/* Appends what the recording could not show of the waiting, if anything. */
void locks_say_unseen(const struct naming *naming, struct text *more);
