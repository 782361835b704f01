#include "contention/contention.h"

#include "base/parallel.h"
#include "contention/judge.h"
#include "evidence/gather.h"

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
        contention->judgement = judge(evidence);
        jobs->done[0] = locks_charge(&contention->locks, evidence, &contention->judgement, &jobs->errors[0]);
    }
    if (worker == 1 || evidence->trace->jobs == 1)
        jobs->done[1] =
            schedule_read(&contention->schedule, evidence->trace, &coverage->cpus,
                          (struct time_range){ coverage->first_time, coverage->last_time }, &jobs->errors[1]);
}

bool contention_find(struct contention *contention, struct trace *trace, unsigned line_size,
                     struct error *error)
{
    contention->evidence =
        (struct evidence){ trace, units_open(trace), line_size, .cost_is_time = trace->sampler.cost_is_time,
                           .has_times = trace->sampler.has_times };
    AUTO_FREE struct thinning *thinning = xcalloc(1, sizeof *thinning);
    if (!census_run(&contention->evidence, thinning, error) ||
        !gather_run(&contention->evidence, thinning, error))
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
    judgement_free(&contention->judgement);
    locks_free(&contention->locks);
    schedule_free(&contention->schedule);
    evidence_free(&contention->evidence);
}
