/* A pthread mutex is several words, which its functions use together. Without its type, that shows in the
 * names of those functions; and without names, in a waiter that found the holder's id in it. */
#pragma once

#include <stdbool.h>

/* Whether two accesses that a lock's code makes, at these offsets in a line, can be to one lock. */
bool mutex_may_span(unsigned a_offset, unsigned b_offset);
