/* A group of contended lines as a finding's totals, and how those spread over CPUs. */
#pragma once

#include "contention/judgement.h"
#include "findings/findings.h"

/* Only the totals, which are enough to tell whether the finding is shown. */
struct finding totals_outline(const struct evidence *evidence, const struct group *group,
                              const struct explanation *explanation);
/* Fills in the pairs of CPUs, and whether only adjacent lines are contended. */
void totals_break_down(const struct evidence *evidence, const struct group *group,
                       struct explanation *explanation, struct finding *finding);
