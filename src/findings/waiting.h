/* A lock's part of a finding: its time asleep and in the kernel, who waited, and who held it. */
#pragma once

#include "contention/locks.h"
#include "findings/findings.h"

/* Only the totals, which are enough to tell whether the finding is shown. Nothing for a group without locks.
 */
void waiting_outline(const struct group *group, const struct explanation *explanation,
                     struct finding *finding);
/* The rest. */
void waiting_describe(const struct evidence *evidence, const struct locks *locks, const struct group *group,
                      struct explanation *explanation, struct finding *finding);
