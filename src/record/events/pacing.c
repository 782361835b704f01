#include "record/events/pacing.h"

#include "base/clock.h"
#include "base/table.h"
#include "record/host/sysfs.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NS_PER_SECOND = 1000000000,
    NS_PER_MS = 1000000,
    SAMPLES_PER_THREAD = 3, /* then a sixth of the time is missed */
    MOST_SPEEDUP = 5,       /* sampling costs in proportion: see docs/benchmarks.md */
    LEAST_STRETCH_MS = 20,
    LEAST_EXITS = 16, /* fewer in a stretch leave too little unseen to matter */
    SEAT_BITS = 20,
    /* What --call-graph dwarf adds to a sample was asked for, and must not cost samples. */
    MOST_CHARGED_BYTES = 1024,
};

static bool set_period(const struct counters *counters, uint64_t period)
{
    bool done = true;
    VEC_EACH(cpu, &counters->cpus)
        VEC_EACH(counter, &cpu->counters)
            if (counter->event == 0 && counter->gear == GEAR_FAST)
                done &= ioctl(counter->fd, PERF_EVENT_IOC_PERIOD, &period) == 0;
    return done;
}

/* The slowest runs all the time, since it also reports tasks and mappings. */
static void engage(const struct counters *counters, enum gear gear)
{
    VEC_EACH(cpu, &counters->cpus)
        VEC_EACH(counter, &cpu->counters)
            if (counter->event == 0 && counter->gear != GEAR_SLOW)
                ioctl(counter->fd, counter->gear == gear ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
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
    pacing->may_thin = plan_may_thin(plan);
    pacing->quota.kind = plan_has(plan, EVENT_TIMER) ? QUOTA_TIMER_SAMPLES : QUOTA_PMU_SAMPLES;
    if (!plan_paces_timer(plan))
        return;
    uint64_t usual = NS_PER_SECOND / timer->attr.sample_freq + 1;
    uint64_t allowed = NS_PER_SECOND / MAX(sysctl_number("perf_event_max_sample_rate", 100000), 1) + 1;
    if (!set_period(counters, usual))
        return;
    pacing->usual = pacing->period = pacing->wanted = pacing->shortest = usual;
    pacing->least = MAX(usual / MOST_SPEEDUP, allowed);
    pacing->follows_tasks = timer->attr.inherit;
    pacing->has_gears = counters_have_gear(counters, GEAR_SLOW);
    pacing->stretch_began_ms = clock_now_ms();
    if (pacing->follows_tasks)
        anchor_events(pacing, tasks);
}

void pacing_free(struct pacing *pacing)
{
    VEC_EACH(fd, &pacing->anchors)
        close(*fd);
    VEC_FREE(&pacing->anchors);
    bitset_free(&pacing->seats);
}

static uint8_t *period_in(const struct event *event, struct cursor body)
{
    const uint64_t words_before = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_TID |
                                  PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
                                  PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
    return (uint8_t *)body.at + 8 * __builtin_popcountll(event->attr.sample_type & words_before);
}

bool pacing_see_sample(struct pacing *pacing, const struct event *event, struct cursor body)
{
    if (!pacing->usual)
        return true;
    uint8_t *period = period_in(event, body);
    if (load_u64(period, false) == pacing->usual - 1)
        memcpy(period, &pacing->period, sizeof pacing->period);
    uint64_t time = load_u64(period, false);
    enum gear gear = time == SLOW_PERIOD_NS ? GEAR_SLOW : time == MIDDLE_PERIOD_NS ? GEAR_MIDDLE : GEAR_FAST;
    if (pacing->has_gears && gear != pacing->gear) {
        pacing->is_unsettled |= gear != GEAR_SLOW; /* an exec turns the fast one on */
        return false;
    }
    pacing->sampled_time += time;
    return true;
}

bool pacing_keeps(struct pacing *pacing, const struct event *event, struct cursor body,
                  const struct sample *sample)
{
    unsigned shift = pacing->quota.shift;
    if (shift && hash_mix(hash_mix(1, sample->time), (uint32_t)sample->cpu) >> (64 - shift))
        return false;
    if (shift) {
        uint8_t *period = period_in(event, body);
        memcpy(period, &(uint64_t){ load_u64(period, false) << shift }, sizeof(uint64_t));
    }
    quota_spend(&pacing->quota, MIN(RECORD_HEADER_SIZE + cursor_left(&body), MOST_CHARGED_BYTES));
    return true;
}

void pacing_see_switch(struct pacing *pacing, const struct record *record, struct record_stamp stamp)
{
    if (!pacing->follows_tasks || record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        return;
    pacing->exits += record->type == PERF_RECORD_EXIT;
    size_t seat = hash_mix(1, (uint64_t)stamp.cpu << 32 | (uint32_t)stamp.tid) >> (64 - SEAT_BITS);
    if (bitset_has(&pacing->seats, seat))
        return;
    if (++pacing->seat_count > 1 << SEAT_BITS >> 2) {
        bitset_free(&pacing->seats);
        pacing->seat_count = 0;
    }
    bitset_add(&pacing->seats, seat);
    pacing->arrivals++;
}

/* A thread keeps the period that it began with, so one burst of exits, as of a pool, changes nothing. */
static uint64_t fast_period(struct pacing *pacing)
{
    uint64_t wanted = pacing->exits < LEAST_EXITS ? pacing->usual
                                                  : pacing->sampled_time / pacing->exits / SAMPLES_PER_THREAD;
    uint64_t period = MAX(MAX(wanted, pacing->wanted), pacing->least);
    pacing->wanted = wanted;
    return period >= pacing->usual - 1 ? pacing->usual : period;
}

/* A thread that is born during a change may miss it, so each is made twice. */
static void change_gear(struct pacing *pacing, const struct counters *counters, enum gear gear)
{
    if (gear == GEAR_MIDDLE && pacing->has_gears && !counters_have_gear(counters, gear))
        gear = GEAR_FAST;
    if (pacing->has_gears && (gear != pacing->gear || pacing->is_unsettled))
        engage(counters, gear);
    pacing->is_unsettled = gear != pacing->gear;
    pacing->gear = gear;
}

void pacing_adjust(struct pacing *pacing, const struct counters *counters)
{
    int64_t now = clock_now_ms(), length_ms = now - pacing->stretch_began_ms;
    if (pacing->may_thin)
        pacing->most_shift = MAX(pacing->most_shift, quota_settle(&pacing->quota, now));
    if (!pacing->usual || length_ms < LEAST_STRETCH_MS)
        return;
    pacing->stretch_began_ms = now;
    struct pace_stretch stretch = { (uint64_t)length_ms * NS_PER_MS, pacing->sampled_time, pacing->arrivals };
    enum gear gear = gearbox_choose(&pacing->gearbox, stretch);
    change_gear(pacing, counters,
                plan_may_slow_timer(counters->plan) ? MIN(gear, pacing->slowest) : GEAR_FAST);
    uint64_t period = fast_period(pacing);
    if (!pacing->has_gears && pacing->gear != GEAR_FAST)
        period = gear_period(pacing->gear);
    if (period != pacing->period && set_period(counters, period))
        pacing->period = period;
    pacing->shortest = MIN(pacing->shortest, pacing->period);
    pacing->exits = pacing->arrivals = pacing->sampled_time = 0;
}

void pacing_report(const struct pacing *pacing, struct notes *notes)
{
    if (pacing->shortest < pacing->usual)
        notes_add(notes, NOTE_INFO,
                  "many threads were short, so the timer ran at up to %" PRIu64 " Hz; -F fixes its rate",
                  NS_PER_SECOND / pacing->shortest);
    if (pacing->most_shift)
        notes_add(
            notes, NOTE_INFO,
            "to keep the file small, as few as one in %u of the later samples was kept. `explain` weighs "
            "them by that, but `report` counts them; -F keeps all",
            1U << pacing->most_shift);
}
