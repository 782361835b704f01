#include "contention/evidence.h"

#include "base/parallel.h"

#include <stdatomic.h>

enum {
    MIN_LINE_VISITS = 3,
    /* Where snoops confirm it, less overlap will do. */
    MIN_SNOOPS = 2,
    MIN_CONFIRMED_LINE_SAMPLES = 20,
    JUDGING_BATCH = 16,
};

struct judging {
    struct evidence *evidence;
    atomic_size_t next;
};

static void judge_some(void *context, unsigned worker)
{
    struct judging *judging = context;
    struct evidence *evidence = judging->evidence;
    for (size_t first; (first = atomic_fetch_add(&judging->next, JUDGING_BATCH)) < evidence->suspects.count;)
        for (size_t i = first; i < MIN(first + JUDGING_BATCH, evidence->suspects.count); i++)
            contention_judge(evidence, &evidence->suspects.items[i]);
}

bool evidence_judge(struct evidence *evidence, struct groups *groups, struct error *error)
{
    if (!touches_gather(evidence, error))
        return false;
    parallel_run(evidence->trace->jobs, judge_some, &(struct judging){ evidence });
    reuse_clear(evidence);
    groups_make(groups, evidence);
    return true;
}

bool evidence_suffices(const struct group *group)
{
    const struct judgement *judgement = &group->judgement;
    const struct suspect *best = group->lines.items[0];
    /* Among many lines of a few samples each, some meet by chance. One at least must show it by itself. */
    if (overlap_is_certain(judgement->overlap) && best->judgement.overlap.visits >= MIN_LINE_VISITS)
        return true;
    return judgement->snoops >= MIN_SNOOPS && best->touch_count >= MIN_CONFIRMED_LINE_SAMPLES;
}

void evidence_free(struct evidence *evidence)
{
    VEC_FREE(&evidence->suspects);
    coverage_free(&evidence->coverage);
    free(evidence->touches);
    VEC_FREE(&evidence->sites);
    arena_free(&evidence->arena);
}
