#include "contention/contention.h"

#include "contention/judge.h"
#include "evidence/gather.h"
#include "evidence/kernel_locks.h"
#include "names/names.h"

struct choice {
    const struct evidence *evidence;
    struct thinning thinning;
};

static bool is_judged(const void *context, uint64_t time)
{
    const struct choice *choice = context;
    return thinning_level(time / choice->evidence->slice) >= choice->thinning.shift;
}

static struct place callee_of(struct symbols *symbols, struct place return_address)
{
    struct callee callee;
    names_callee(symbols, return_address, &callee);
    return callee.entry;
}

static bool gather(struct contention *contention, const struct choice *choice, struct error *error)
{
    struct evidence *evidence = &contention->evidence;
    const struct coverage *coverage = &evidence->coverage;
    struct time_range times = { coverage->first_time, coverage->last_time };
    struct listener schedule =
        schedule_listen(&contention->schedule, evidence->trace, &coverage->cpus, times);
    struct listener locks = lock_times_listen(
        &contention->locks.times, evidence->trace,
        (struct lock_query){ times, bitset_count(&coverage->cpus), is_judged, choice, callee_of });
    const struct listener listeners[MOST_LISTENERS] = { schedule, locks, units_listen(evidence->units) };
    bool is_read = gather_run(evidence, &choice->thinning, listeners, error);
    schedule_finish(schedule);
    lock_times_finish(locks);
    units_learn_locks(evidence->units, &contention->locks.times);
    kernel_locks_locate(evidence, &contention->locks.times);
    return is_read;
}

bool contention_find(struct contention *contention, struct trace *trace, unsigned line_size,
                     struct error *error)
{
    struct evidence *evidence = &contention->evidence;
    *evidence =
        (struct evidence){ trace, units_open(trace), line_size, .cost_is_time = trace->sampler.cost_is_time,
                           .has_times = trace->sampler.has_times };
    AUTO_FREE struct choice *choice = xcalloc(1, sizeof *choice);
    choice->evidence = evidence;
    if (!census_run(evidence, &choice->thinning, error) || !gather(contention, choice, error))
        return false;
    contention->judgement = judge(evidence);
    locks_charge(&contention->locks, evidence, &contention->judgement);
    return true;
}

void contention_free(struct contention *contention)
{
    judgement_free(&contention->judgement);
    locks_free(&contention->locks);
    schedule_free(&contention->schedule);
    evidence_free(&contention->evidence);
}
