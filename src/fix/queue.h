/* True sharing in a queue, which is the queue's job. */
#pragma once

#include "findings/patterns.h"
#include "fix/phrases.h"

/* Whether a type is a queue, by its name; and whether a reference is to a field of one. */
bool queue_is_named(const char *type);
bool queue_holds(const struct memory_ref *ref);
/* `name` is that of the shared bytes, and `where` their declaration, as phrases.h gives them. */
enum pattern queue_advise(struct advice *advice, const char *name, const char *where);
