/* Under --heap: threads that use one address by turns, because each got it from the allocator after the other
 * had freed it, share nothing. */
#pragma once

#include "contention/evidence.h"

/* Clears the shares of such lines. */
void reuse_clear(struct evidence *evidence);
