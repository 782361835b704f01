/* Advice on a lock that threads compete for. */
#pragma once

#include "fix/phrases.h"

/* `name` is the lock's or NULL, and `declared` its declaration, as phrases.h gives them. */
void locks_advise(struct advice *advice, const char *name, const char *declared);
/* The same for a runtime's lock that only the runtime can name. False for any other finding. */
bool locks_advise_runtime(struct advice *advice);
/* Appends what the recording could not show of the waiting, if anything. */
void locks_say_unseen(const struct naming *naming, struct text *more);
/* The largest of those whose code is known, unless that is a guess from a glance or two; or NULL. */
const struct lock_party *locks_main_holder(const struct finding_lock *lock);
