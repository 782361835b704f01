/* A pthread mutex is several words, which its functions use together. Without its type, that shows in the
 * names of those functions; and without names, in a waiter that found the holder's id in it. */
#pragma once

#include "decode/locks/locks.h"
#include "units/units.h"

/* Before any field is asked for. */
void mutexes_learn(struct units *units, const struct lock_times *times);

/* Whether two accesses that a lock's code makes, at these offsets in a line, can be to one lock. */
bool mutex_may_span(unsigned a_offset, unsigned b_offset);
