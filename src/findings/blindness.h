/* Whether a run could have shown contention, and if not, why. */
#pragma once

#include "decode/schedule.h"
#include "evidence/coverage.h"
#include "findings/findings.h"

/* Sets the run's blindness, from its account and its recording. `unfollowed` is the time of user code, in ns,
 * that no event followed. */
void blindness_assess(struct explanation *run, const struct coverage *coverage,
                      const struct schedule *schedule, const struct trace *trace, double unfollowed);

/* Makes a run blind that is not yet, if too little of its user code was decoded. */
void blindness_check_decoding(struct explanation *run);
/* The same if its weighted samples are so few that they leave room for `percent`, beyond `limit`. */
void blindness_set_uncertain(struct explanation *run, double percent, double limit);

static inline bool blindness_is_of_decoding(const struct explanation *run)
{
    return run->blindness == BLIND_NO_CODE || run->blindness == BLIND_UNDECODED;
}

/* For a blind run: the cause and the next step, as a clause. */
static inline const char *blindness_words(const struct explanation *run)
{
    return run->blindness_reason ?: blindness_labels[run->blindness].words;
}
