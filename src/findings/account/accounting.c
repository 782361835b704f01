#include "findings/account/accounting.h"

#include "findings/account/kernel.h"
#include "findings/account/user_code.h"
#include "findings/blindness.h"
#include "findings/cores.h"
#include "findings/hot_code.h"

#include <math.h>

/* What a command takes before its first sample and after its last; and a few ticks of /proc's clock. */
#define EDGE_NS 50e6
/* What the kernel may take, unsampled, to make and to end a small process, and a thread. */
#define PROCESS_NS 500e3
#define THREAD_NS 50e3

void accounting_begin(struct explanation *run, const struct coverage *coverage,
                      const struct schedule *schedule, const struct trace *trace)
{
    const struct sampler *sampler = &trace->sampler;
    run->samples = coverage->samples;
    /* A task also has its CPU while a VM's host has taken that away, but is neither sampled nor charged for
     * it. */
    uint64_t charged = trace->recording->charged.user + trace->recording->charged.system;
    uint64_t cpu_time =
        charged && !sampler->omits_kernel ? MIN(schedule->cpu_time, charged) : schedule->cpu_time;
    uint64_t program_time = cpu_time - MIN(cpu_time, trace->overhead.cost);
    run->cost = sampler->cost_is_time ? MAX(coverage->cost, program_time) : coverage->cost ?: coverage->samples;
    if (!sampler->cost_is_time && coverage->cost)
        run->effective_samples = (uint64_t)llround((double)coverage->cost * (double)coverage->cost /
                                                   (double)coverage->squared_cost);
    memcpy(run->origins, coverage->origins, sizeof run->origins);
    run->duration = coverage->last_time - coverage->first_time;
    run->thread_count = coverage->actors.count;
    run->cpu_count = bitset_count(&coverage->cpus);
    run->user_only = trace->recording->charged.user_only;
    if (sampler->omits_kernel && !schedule->cpu_time && coverage->samples > 1)
        notes_add(trace->notes, NOTE_INFO,
                  "%s: it has neither kernel samples nor context switches, so shares are of user time alone",
                  trace->recording->name);
}

/* Time in the kernel and spinning that is a lock's. */
static double slow_path_time(const struct explanation *run)
{
    double percent = run->left_out_slow_path_percent;
    for (size_t i = 0; i < run->finding_count; i++)
        percent +=
            run->findings[i].object.kind == OBJECT_KERNEL ? 0 : run->findings[i].lock.slow_path_percent;
    return percent / 100 * (double)run->cost;
}

static double kernel_findings_time(const struct explanation *run)
{
    double time = run->left_out_kernel_percent / 100 * (double)run->cost;
    for (size_t i = 0; i < run->finding_count; i++)
        time += run->findings[i].object.kind == OBJECT_KERNEL ? (double)run->findings[i].cost : 0;
    return time;
}

static double inferred_slow_path_time(const struct explanation *run)
{
    double percent = 0;
    for (size_t i = 0; i < run->finding_count; i++)
        percent += run->findings[i].lock.inferred_slow_path_percent;
    return percent / 100 * (double)run->cost;
}

static void add_contended(struct account_draft *draft, const struct explanation *run)
{
    draft->times[ACCOUNT_CONTENDED] = run->left_out_percent / 100 * (double)run->cost;
    for (size_t i = 0; i < run->finding_count; i++) {
        const struct finding *finding = &run->findings[i];
        const struct finding_access *access = finding_costliest_access(finding);
        draft->times[ACCOUNT_CONTENDED] += (double)finding->cost;
        if (access && finding->cost)
            account_add_place(draft, ACCOUNT_CONTENDED,
                              (struct account_place){ access->code, NULL, finding->cost });
    }
}

/* The findings' costs are estimates, so what they leave for the other rows is handed out in this order. */
static void add_timer_rows(struct account_draft *draft, struct explanation *run,
                           const struct coverage *coverage, const struct schedule *schedule,
                           const struct trace *trace)
{
    static const enum account_kind order[] = { ACCOUNT_CONTENDED, ACCOUNT_KERNEL, ACCOUNT_NOT_SAMPLED,
                                               ACCOUNT_NOT_DECODED, ACCOUNT_SPINNING };
    double *times = draft->times;
    add_contended(draft, run);
    times[ACCOUNT_KERNEL] = (double)coverage->kernel_cost;
    times[trace->sampler.omits_kernel ? ACCOUNT_KERNEL : ACCOUNT_NOT_SAMPLED] +=
        (double)(run->cost - coverage->cost);
    double inferred = inferred_slow_path_time(run), contended = kernel_findings_time(run);
    times[ACCOUNT_KERNEL] -= inferred + contended;
    draft->examined_kernel = MAX((double)coverage->examined_kernel_cost - contended, 0);
    kernel_add_running(draft, &schedule->calls, trace, slow_path_time(run) - inferred, &run->arena);
    user_code_add(draft, run, coverage, &schedule->calls, trace);
    double left = (double)run->cost;
    for (size_t i = 0; i < ARRAY_SIZE(order); i++) {
        times[order[i]] = MAX(MIN(times[order[i]], left), 0);
        left -= times[order[i]];
    }
    times[ACCOUNT_EXAMINED] = left;
    times[ACCOUNT_RECORDER] = (double)trace->overhead.cost;
}

static bool samples_kernel(const struct recording *recording)
{
    bool any = false;
    VEC_EACH(event, &recording->events)
        any |= !event->attr.exclude_kernel &&
               !(event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == PERF_COUNT_SW_DUMMY);
    return any;
}

static void add_hardware_rows(struct account_draft *draft, const struct schedule *schedule,
                              const struct recording *recording)
{
    double user = (double)recording->charged.user, system = (double)recording->charged.system;
    double unseen = samples_kernel(recording) ? 0 : system / MAX(user + system, 1);
    draft->times[ACCOUNT_KERNEL] = unseen * (double)schedule->cpu_time;
    draft->times[ACCOUNT_HARDWARE] = (1 - unseen) * (double)schedule->cpu_time;
}

static double turnover_time(const struct recording *recording)
{
    double time = EDGE_NS;
    VEC_EACH(side, &recording->side_records)
        if (side->record.type == PERF_RECORD_EXIT)
            time += side->stamp.pid == side->stamp.tid ? PROCESS_NS : THREAD_NS;
    return time;
}

/* Adds the time that was charged, and that no event followed. Of a part of the recording, that is taken to be
 * in proportion. Returns how much of it may be user code, and not just the kernel's work as tasks begin and
 * end. */
static double add_unfollowed(struct account_draft *draft, const struct coverage *coverage,
                             const struct schedule *schedule, const struct trace *trace)
{
    const struct filter *filter = &trace->options->filter;
    if (filter->names.count || bitset_count(&filter->pids) || bitset_count(&filter->tids))
        return 0;
    double user = (double)trace->recording->charged.user, system = (double)trace->recording->charged.system;
    double counted = 0;
    for (enum account_kind kind = 0; kind < ACCOUNT_LOCK; kind++)
        counted += draft->times[kind];
    double followed = MAX((double)schedule->followed_time, counted);
    double part = followed > counted + EDGE_NS ? counted / followed : 1;
    double missing = MAX(part * (user + system - (part < 1 ? followed : counted)), 0);
    draft->times[ACCOUNT_NOT_SAMPLED] += missing;
    double sampled_user = trace->sampler.cost_is_time
                              ? (double)(coverage->cost - MIN(coverage->kernel_cost, coverage->cost))
                              : 0;
    return MIN(missing, part * user - sampled_user) - part * turnover_time(trace->recording);
}

static void add_waiting_rows(struct account_draft *draft, struct explanation *run,
                             const struct schedule *schedule, const struct trace *trace)
{
    draft->times[ACCOUNT_LOCK] = (double)run->lock_wait;
    draft->times[ACCOUNT_CPU] = (double)schedule->preempted;
    draft->times[ACCOUNT_OTHER] =
        (double)schedule->asleep - (double)(run->lock_wait - run->threadless_wait + run->paused);
    draft->times[ACCOUNT_PAUSED] = (double)run->paused;
    for (size_t i = 0; i < run->finding_count; i++) {
        const struct finding_lock *lock = &run->findings[i].lock;
        if (lock->wait && lock->waiters.count)
            account_add_place(draft, ACCOUNT_LOCK,
                              (struct account_place){ lock->waiters.items->code, NULL, lock->wait });
    }
    kernel_add_sleeps(draft, &schedule->calls, trace, &run->arena);
}

void accounting_finish(struct explanation *run, const struct coverage *coverage,
                       const struct schedule *schedule, const struct trace *trace)
{
    struct account_draft draft = { 0 };
    if (trace->sampler.cost_is_time)
        add_timer_rows(&draft, run, coverage, schedule, trace);
    else
        add_hardware_rows(&draft, schedule, trace->recording);
    double unfollowed = add_unfollowed(&draft, coverage, schedule, trace);
    add_waiting_rows(&draft, run, schedule, trace);
    run->account = account_finish(&draft, &run->arena);
    run->atomics = hot_code_list_atomics(coverage, trace->symbols, run);
    cores_mark_findings(run, trace, &coverage->cpus);
    blindness_assess(run, coverage, schedule, trace, unfollowed);
}
