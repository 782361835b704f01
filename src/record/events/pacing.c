#include "record/events/pacing.h"

#include "base/clock.h"
#include "record/host/sysfs.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000,
    SAMPLES_PER_THREAD = 3, /* then a sixth of the time is missed */
    MOST_SPEEDUP = 5,       /* sampling costs in proportion: see docs/benchmarks.md */
    LEAST_STRETCH_MS = 20,
    LEAST_EXITS = 16, /* fewer in a stretch leave too little unseen to matter */
};

static bool set_period(const struct counters *counters, uint64_t period)
{
    bool done = true;
    VEC_EACH(cpu, &counters->cpus)
        VEC_EACH(counter, &cpu->counters)
            if (counter->event == 0)
                done &= ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0;
    return done;
}

/* On a switch between two threads with the same events, the kernel only swaps the events. Those that c2c
 * opened would so end with some short thread, and their period could no longer be set. One more event, which
 * new threads do not inherit, prevents that. It also makes switches between the task's new threads slower, by
 * 3 microseconds on a VM, so a command starts as a copy of the task, and its threads swap freely. */
static void anchor_events(struct pacing *pacing, const struct tasks *tasks)
{
    struct perf_event_attr attr = { PERF_TYPE_SOFTWARE, PERF_ATTR_SIZE_VER0, PERF_COUNT_SW_DUMMY,
                                    .disabled = true, .exclude_kernel = true };
    VEC_EACH(task, &tasks->list) {
        int fd = (int)syscall(SYS_perf_event_open, &attr, task->tid, -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (fd >= 0)
            VEC_PUSH(&pacing->anchors, fd);
    }
}

/* After a change of period, the events that c2c opened go on reporting their first one, while their copies in
 * new threads report the truth. To tell the two apart, the first period is given up at once. */
void pacing_begin(struct pacing *pacing, const struct counters *counters, const struct tasks *tasks)
{
    const struct plan *plan = counters->plan;
    const struct planned_event *timer = plan->list.events.items;
    if (timer->kind != EVENT_TIMER || !timer->has_default_rate || !timer->attr.inherit ||
        !timer->attr.sample_regs_user)
        return;
    uint64_t usual = NS_PER_SECOND / timer->attr.sample_freq + 1;
    uint64_t allowed = NS_PER_SECOND / MAX(sysctl_number("perf_event_max_sample_rate", 100000), 1) + 1;
    if (!set_period(counters, usual))
        return;
    *pacing = (struct pacing){ usual, MAX(usual / MOST_SPEEDUP, allowed), usual, usual, usual };
    anchor_events(pacing, tasks);
}

void pacing_free(struct pacing *pacing)
{
    VEC_EACH(fd, &pacing->anchors)
        close(*fd);
    VEC_FREE(&pacing->anchors);
}

void pacing_see_sample(struct pacing *pacing, const struct event *event, struct cursor body)
{
    const uint64_t words_before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    if (!pacing->usual || event->attr.type != PERF_TYPE_SOFTWARE ||
        event->attr.config != PERF_COUNT_SW_CPU_CLOCK)
        return;
    uint8_t *period = (uint8_t *)body.at + 8 * __builtin_popcountll(event->attr.sample_type & words_before);
    if (load_u64(period, false) == pacing->usual - 1)
        memcpy(period, &pacing->period, sizeof pacing->period);
    pacing->sampled_time += load_u64(period, false);
}

/* A thread keeps the period that it began with, so one burst of exits, as of a pool, changes nothing. */
void pacing_adjust(struct pacing *pacing, const struct counters *counters)
{
    if (!pacing->usual || clock_now_ms() - pacing->stretch_began_ms < LEAST_STRETCH_MS)
        return;
    pacing->stretch_began_ms = clock_now_ms();
    uint64_t wanted = pacing->exits < LEAST_EXITS ? pacing->usual
                                                  : pacing->sampled_time / pacing->exits / SAMPLES_PER_THREAD;
    uint64_t period = MAX(MAX(wanted, pacing->wanted), pacing->least);
    period = period >= pacing->usual - 1 ? pacing->usual : period;
    if (period != pacing->period && set_period(counters, period))
        pacing->period = period;
    pacing->wanted = wanted;
    pacing->shortest = MIN(pacing->shortest, pacing->period);
    pacing->exits = pacing->sampled_time = 0;
}

void pacing_report(const struct pacing *pacing, struct notes *notes)
{
    if (pacing->shortest < pacing->usual)
        notes_add(notes, NOTE_INFO,
                  "many threads were short, so the timer ran at up to %" PRIu64 " Hz; -F fixes its rate",
                  NS_PER_SECOND / pacing->shortest);
}
