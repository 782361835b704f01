/* How much of the stalls at a hot line the samples put down to moves.
 *
 * Samples are not counts, so nothing here divides writes by reads. A user's stalls are due to moves as far as
 * its rivals' time on the line can explain them; or as far as hardware says that the line keeps moving. */
#pragma once

#include "contention/judging.h"

/* Fills in the facts of all lines but their pools, and `inferred` for snoops and for hot lines. */
void stalls_infer(struct judging *judging);
