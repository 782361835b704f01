/* Lines and pools join one group when the same code contends them in the same way, and they are not of
 * different variables. Each is compared with the group's first, so that no chain of likenesses joins
 * strangers.
 */
#pragma once

#include "contention/sharing.h"

/* Fills in only the groups' lines. */
void groups_make(struct groups *groups, struct sharing *sharing);
