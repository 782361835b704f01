/* Lines and pools join one group when the same code contends them in the same way, and they are not of
 * different variables. Each is compared with the group's first, so that no chain of likenesses joins
 * strangers. */
#pragma once

#include "contention/judging.h"

/* Adds a group to the judgement for all lines that are under suspicion, the heaviest first. Fills in only
 * their lines and `is_pool`. */
void groups_make(struct judging *judging);
