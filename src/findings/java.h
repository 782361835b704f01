/* Findings in Java objects, in Java's words. */
#pragma once

#include "findings/naming.h"

/* Rewrites the finding's object: "TwoVolatiles$Counters (Java heap, 32 bytes)". Where the fields are of
 * several classes, puts its class before each. */
void java_name(const struct naming *naming);

/* Whether it is what `synchronized` uses: a monitor, or the header that a thread writes to lock an object. */
bool java_is_lock(const struct memory_ref *ref);
