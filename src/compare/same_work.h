/* Whether the runs of --gain did the same work, so that their CPU times may be compared.
 *
 * Each check fails with the reason and the next step, in words that follow "The gain was not measured: ". */
#pragma once

#include "compare/gain.h"

/* Whether the recorded run is one that is worth repeating. */
bool same_work_check_first(const struct explanation *explanation, struct error *reason);
/* `first_cpu_time` is that of the recorded run, in ns. */
bool same_work_check_at_once(const struct timing *at_once, double first_cpu_time, struct error *reason);

/* Whether the threads of a run as it is were kept from running at once, by other work or by the scheduler. */
bool same_work_was_crowded(const struct timing *at_once);

/* How many samples a run on one CPU may take before it is stopped: by then it is only waiting for itself. */
uint64_t same_work_sample_limit(const struct timing *at_once);
/* What one pair is enough to show. */
bool same_work_check_pair(const struct timing_pair *pair, bool was_stopped, struct error *reason);
bool same_work_check_all(const struct explanation *explanation, const struct timing_pair *pairs, size_t count,
                         struct error *reason);
