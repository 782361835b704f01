/* Whether a run could have shown contention, and if not, why. */
#pragma once

#include "contention/coverage.h"
#include "decode/schedule.h"
#include "findings/findings.h"

/* Fills in the run's totals and its blindness, from all the samples. */
void blindness_assess(const struct coverage *coverage, const struct schedule *schedule,
                      const struct trace *trace, struct explanation *run);

/* Makes a run blind that is not yet, if its `origins` show that too little of it was decoded. `harmless`
 * samples lack an address, but hide nothing. */
void blindness_check_decoding(struct explanation *run, uint64_t harmless);
/* The same if it has findings, and too few latencies to weigh them. Without findings, few slow loads are what
 * a good fix leaves. */
void blindness_check_weights(struct explanation *run);
/* The same if its weighted samples are so few that they leave room for `percent`, beyond `limit`. */
void blindness_set_uncertain(struct explanation *run, double percent, double limit);

/* For a blind run: the cause and the next step, as a clause. */
static inline const char *blindness_words(const struct explanation *run)
{
    return run->blindness_reason ?: blindness_labels[run->blindness].words;
}
