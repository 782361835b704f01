/* Whether a run could have shown contention, and if not, why. */
#pragma once

#include "findings/findings.h"
#include "findings/lost_loads.h"

/* What one worker's samples show of the run as a whole. A zeroed one is empty. */
struct coverage {
    struct table ticks, actors;
    struct bitset cpus;
    struct lost_loads lost_loads;
    uint64_t origins[ORIGIN_COUNT];
    uint64_t samples, idle, cost, first_time, last_time;
    unsigned __int128 squared_cost;
};

/* For each access that is not `nearby`. `idle` if it is of a CPU that had nothing to do. */
void coverage_add(struct coverage *coverage, const struct access *access, uint32_t cost, bool idle);
/* For each of the others. */
void coverage_add_nearby(struct coverage *coverage, const struct access *access);
void coverage_merge(struct coverage *into, const struct coverage *from);
void coverage_free(struct coverage *coverage);

/* Fills in the run's totals and its blindness, from all the samples. Fails only if the file cannot be read.
 */
bool coverage_conclude(const struct coverage *coverage, const struct trace *trace, struct explanation *run,
                       struct error *error);

/* Makes a run blind that is not yet, if its `origins` show that too little of it was decoded. `harmless`
 * samples lack an address, but hide nothing. */
void blindness_check_decoding(struct explanation *run, uint64_t harmless);
/* The same if its weighted samples are so few that they leave room for `percent`, beyond `limit`. */
void blindness_set_uncertain(struct explanation *run, double percent, double limit);

/* For a blind run: the cause and the next step, as a clause. */
static inline const char *blindness_words(const struct explanation *run)
{
    return run->blindness_reason ?: blindness_labels[run->blindness].words;
}
