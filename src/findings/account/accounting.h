/* Makes a run's totals and its account. */
#pragma once

#include "decode/schedule.h"
#include "evidence/coverage.h"
#include "findings/findings.h"

/* Fills in the totals that the findings are shares of. */
void accounting_begin(struct explanation *run, const struct coverage *coverage,
                      const struct schedule *schedule, const struct trace *trace);
/* Once it has its findings and its `lock_wait`: fills in its account, its lists of hot code, and its
 * blindness. */
void accounting_finish(struct explanation *run, const struct coverage *coverage,
                       const struct schedule *schedule, const struct trace *trace);
