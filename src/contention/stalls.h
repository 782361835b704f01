/* How much of the stalls at a line are due to transfers: the `share` of its touches.
 *
 * Samples are not counts, so nothing here divides writes by reads. A user's stalls are due to transfers as
 * far as the others' visits can account for them; or as far as hardware says that the line keeps moving. */
#pragma once

#include "contention/crowd.h"

/* Marks the lines that are thin or have met, and gives a share to every snoop and to the touches of the lines
 * that are not thin. */
void stalls_judge(struct evidence *evidence, struct crowd *crowd);

/* Raises the share of a visit's touches to `share`, at most 1. */
void stalls_raise(const struct visit *visit, double share);

/* Sets `readers_disturb` for the visits of a crowd. */
void stalls_find_readers(const struct crowd *crowd, struct visit *visits);
