/* What the watchpoints allow of the stalls that the samples measured.
 *
 * Each move stalls a user for at most MOVE_NS. So a burst says what part of its user's time on the line the
 * moves can explain, and bursts are drawn in proportion to that time. Watching slows the users down, so this
 * is an interval. What the samples infer is kept where it lies within it, and is else brought to its nearer
 * end.
 *
 * A hot line has its own bursts. The others go by those on lines that are like them: the same code uses them,
 * and the samples suspect them too, or do not. */
#pragma once

#include "contention/judging.h"

/* Fills in `shares` and `misled`. */
void bounds_apply(struct judging *judging);
