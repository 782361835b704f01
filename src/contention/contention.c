#include "contention/contention.h"

#include "base/parallel.h"
#include "contention/gather.h"
#include "contention/groups.h"
#include "contention/moving.h"
#include "contention/pools.h"
#include "contention/proof.h"
#include "contention/reuse.h"
#include "contention/stalls.h"
#include "names/names.h"

#include <math.h>

static void clear_line(const struct line *line)
{
    EACH_TOUCH(touch, line)
        touch->share = 0;
}

/* Some cores call a clean forward a HITM. */
static void clear_kernel_constants(const struct evidence *evidence)
{
    struct resolver *resolver = resolver_new(evidence->trace->target);
    VEC_EACH(line, &evidence->lines) {
        bool snooped = false;
        EACH_VISIT(visit, line)
            snooped |= !!(visit->flags & TOUCH_SNOOP);
        if (snooped && !line->met &&
            names_is_kernel_constant(evidence->trace->symbols, resolver,
                                     line->address + line->touches->offset))
            clear_line(line);
    }
    resolver_free(resolver);
}

static double scaled_cost(const struct evidence *evidence, const struct touch *touch)
{
    return ldexp((double)touch->cost * evidence->cost_scale, touch->shift);
}

/* Returns whether the group stays. */
static bool judge_group(struct contention *contention, struct crowd *crowd, struct sharing *sharing,
                        struct group *group)
{
    enum proof proof = proof_find(&contention->evidence, crowd, group);
    bool is_buffer = proof >= PROOF_MEETINGS && sharing_judge(sharing, group) && proof != PROOF_SNOOPS;
    bool is_warm_up = moving_is_warm_up(&contention->evidence, group);
    uint64_t *excused = is_warm_up ? &contention->warm_up_cost : is_buffer ? &contention->buffer_cost : NULL;
    group->proven = proof >= PROOF_MEETINGS && !excused;
    VEC_EACH(line, &group->lines) {
        EACH_TOUCH(touch, *line)
            if (excused && proof >= PROOF_MEETINGS && !touch->rank)
                *excused += (uint64_t)(touch->share * scaled_cost(&contention->evidence, touch));
        if (!group->proven)
            clear_line(*line);
    }
    return proof != PROOF_REFUTED && !excused;
}

/* A sample's cost goes to its touches in order of their rank, to each its share of what is left. Costs and
 * samples are whole numbers, so what rounding takes from one touch goes to the next. */
static void settle_costs(const struct evidence *evidence)
{
    AUTO_FREE float *spent = xcalloc(evidence->sample_count, sizeof *spent);
    double cost = 0.5, samples = 0.5;
    for (unsigned rank = 0, last_rank = 0; rank <= last_rank; rank++) {
        EACH_TOUCH(touch, evidence) {
            if (!(touch->flags & TOUCH_MAY_STALL))
                continue;
            last_rank = MAX(last_rank, touch->rank);
            if (touch->rank != rank)
                continue;
            float part = touch->share * (1 - spent[touch->sample]);
            spent[touch->sample] += part;
            cost += part * scaled_cost(evidence, touch);
            samples += ldexp((double)part * touch->samples, touch->shift);
            touch->cost = (uint64_t)MIN(cost, 0x1p62);
            touch->samples = (uint32_t)MIN(samples, UINT32_MAX);
            cost -= floor(cost);
            samples -= floor(samples);
        }
    }
}

static void sum_up(struct group *group)
{
    struct recapture counts = { 0 };
    size_t met = 0;
    VEC_EACH(line, &group->lines) {
        recapture_add(&counts, *line);
        met += (*line)->met;
        EACH_TOUCH(touch, *line) {
            if (touch->share <= 0)
                continue;
            weight_add_touch(&group->weight, touch);
            group->snoops += (uint64_t) !!(touch->flags & TOUCH_SNOOP) << touch->shift;
            group->remote_snoops += (uint64_t) !!(touch->flags & TOUCH_REMOTE) << touch->shift;
            group->inferred_cost += touch->flags & TOUCH_INFERRED ? touch->cost : 0;
            /* Only a hot line's stores say anything without a latency. */
            group->stores += touch->op == ACCESS_WRITE && !(*line)->thin ? touch->share * touch->weight : 0;
        }
    }
    group->line_count = MAX(MAX((uint64_t)recapture_size(&counts), met), 1);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return COMPARE(b->weight.cost, a->weight.cost) ?: COMPARE(b->weight.touches, a->weight.touches)
                                                   ?: COMPARE(*a->lines.items, *b->lines.items);
}

static void judge(struct contention *contention)
{
    struct evidence *evidence = &contention->evidence;
    struct groups *groups = &contention->groups;
    CLEANUP(crowd_free) struct crowd crowd = crowd_new(evidence);
    CLEANUP(sharing_free) struct sharing sharing = sharing_new(evidence);
    stalls_judge(evidence, &crowd);
    pools_judge(evidence, &crowd);
    clear_kernel_constants(evidence);
    reuse_clear(evidence);
    groups_make(groups, &sharing);
    size_t kept = 0;
    VEC_EACH(group, &groups->list) {
        if (judge_group(contention, &crowd, &sharing, group))
            groups->list.items[kept++] = *group;
        else
            VEC_FREE(&group->lines);
    }
    groups->list.count = kept;
    settle_costs(evidence);
    VEC_EACH(group, &groups->list) {
        sum_up(group);
        moving_align(evidence, group);
    }
    VEC_SORT(&groups->list, compare_groups);
}

/* Two jobs that each take one thread through the whole file. */
struct final_jobs {
    struct contention *contention;
    bool done[2];
    struct error errors[2];
};

static void run_final_jobs(void *context, unsigned worker)
{
    struct final_jobs *jobs = context;
    struct contention *contention = jobs->contention;
    struct evidence *evidence = &contention->evidence;
    const struct coverage *coverage = &evidence->coverage;
    if (worker == 0) {
        judge(contention);
        jobs->done[0] = locks_charge(&contention->locks, evidence, &contention->groups, &jobs->errors[0]);
    }
    if (worker == 1 || evidence->trace->jobs == 1)
        jobs->done[1] =
            schedule_read(&contention->schedule, evidence->trace, &coverage->cpus,
                          (struct time_range){ coverage->first_time, coverage->last_time }, &jobs->errors[1]);
}

bool contention_find(struct contention *contention, struct trace *trace, unsigned line_size,
                     struct error *error)
{
    contention->evidence = (struct evidence){ trace, line_size };
    AUTO_FREE struct thinning *thinning = xcalloc(1, sizeof *thinning);
    if (!census_run(&contention->evidence, thinning, error) ||
        !gather_run(&contention->evidence, thinning, error) || !moving_prepare(&contention->evidence, error))
        return false;
    struct final_jobs jobs = { contention };
    parallel_run(MIN(trace->jobs, 2), run_final_jobs, &jobs);
    if (jobs.done[0] && jobs.done[1])
        return true;
    *error = jobs.errors[jobs.done[0]];
    return false;
}

void contention_free(struct contention *contention)
{
    struct evidence *evidence = &contention->evidence;
    groups_free(&contention->groups);
    locks_free(&contention->locks);
    schedule_free(&contention->schedule);
    coverage_free(&evidence->coverage);
    VEC_FREE(&evidence->lines);
    free(evidence->touches);
    free(evidence->visits);
    free(evidence->java_places);
    java_names_free(evidence->java);
    VEC_FREE(&evidence->sites);
    arena_free(&evidence->arena);
}
