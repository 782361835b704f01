#include "record/watch/watchpoints.h"

#include "base/file.h"
#include "base/statistics.h"
#include "perfdata/writer.h"
#include "record/events/counters.h"

#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    RING_BYTES = 64 << 10,       /* holds the most hits that a thread can have, on any architecture */
    RESERVE_PER_CPU = 256 << 10, /* half of what any user may lock */
    MOST_RESERVE = 4 << 20,
    LONGEST_HOLD_NS = 500000,
    LEAST_HITS_PER_WORD = 4,
    TRIAL_HITS = 12,
};

void watch_reserve_take(struct watch_reserve *reserve)
{
    size_t size = RESERVE_PER_CPU;
    for (long cpus = sysconf(_SC_NPROCESSORS_ONLN); cpus > 1 && size < MOST_RESERVE; cpus /= 2)
        size *= 2;
    struct perf_event_attr attr = counters_dummy(&(struct perf_event_attr){ 0 });
    reserve->fd = counters_open_event(&attr, 0, -1, -1);
    if (reserve->fd >= 0 && !ring_map(&reserve->ring, reserve->fd, size, 0))
        file_close(&reserve->fd);
}

void watch_reserve_release(struct watch_reserve *reserve)
{
    if (reserve->ring.page)
        file_close(&reserve->fd);
    ring_unmap(&reserve->ring);
}

static void close_events(struct watchpoints *points)
{
    for (size_t i = BURST_WORDS; i-- > 0;)
        file_close(&points->fds[i]);
}

void watchpoints_close(struct watchpoints *points)
{
    close_events(points);
    ring_unmap(&points->ring);
    file_close(&points->ring_fd);
}

bool watchpoints_open(struct watchpoints *points, const struct watch_setup *setup, int32_t tid)
{
    struct perf_event_attr attr = counters_dummy(&setup->event.attr);
    attr.disabled = true;
    *points = (struct watchpoints){ tid, counters_open_event(&attr, tid, -1, -1), .fds = { -1, -1, -1, -1 } };
    if (points->ring_fd >= 0 && ring_map(&points->ring, points->ring_fd, RING_BYTES, 0))
        return true;
    watchpoints_close(points);
    return false;
}

/* The events are new each time. In newer kernels, one that has reached its limit and is turned on again
 * traps without reporting it, and so without any limit. */
bool watchpoints_aim(struct watchpoints *points, const struct watch_setup *setup,
                     const uint64_t words[BURST_WORDS], unsigned hits_per_word, bool copies_stack)
{
    points->hits_per_word = hits_per_word;
    struct perf_event_attr attr = setup->event.attr;
    attr.sample_stack_user = copies_stack ? attr.sample_stack_user : 0;
    for (size_t i = 0; i < BURST_WORDS; i++) {
        attr.bp_addr = words[i];
        int fd = points->fds[i] = counters_open_event(&attr, points->tid, -1, points->fds[0]);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, points->ring_fd) != 0 ||
            (i && ioctl(fd, PERF_EVENT_IOC_REFRESH, hits_per_word) != 0)) {
            close_events(points);
            return false;
        }
    }
    return true;
}

bool watchpoints_start(const struct watchpoints *points)
{
    return ioctl(points->fds[0], PERF_EVENT_IOC_REFRESH, points->hits_per_word) == 0;
}

void watchpoints_stop(struct watchpoints *points, struct text *records)
{
    close_events(points);
    ring_take_records(&points->ring, records);
}

/* The usual time from one hit to the next; 0 without hits. */
static uint64_t usual_gap(const struct event *event, const struct text *records)
{
    double gaps[TRIAL_HITS];
    size_t count = 0;
    uint64_t last = 0;
    struct cursor rest = cursor_over(text_string(records), records->length, false);
    struct sample sample;
    for (struct record record; count < TRIAL_HITS && record_next(&rest, &record);) {
        if (record.type != PERF_RECORD_SAMPLE || !event_read_sample(event, record.body, &sample))
            continue;
        if (last)
            gaps[count++] = (double)(sample.time - last);
        last = sample.time;
    }
    return count ? (uint64_t)median_sorting(gaps, count) : 0;
}

bool watch_setup_make(struct watch_setup *setup, const struct perf_event_attr *model)
{
    const struct perf_event_attr attr = {
        .type = PERF_TYPE_BREAKPOINT,
        .size = WRITER_ATTR_SIZE,
        .sample_period = 1,
        .sample_type = PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR |
                       PERF_SAMPLE_CPU | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER,
        .disabled = true,
        .exclude_kernel = true,
        .exclude_hv = true,
        .use_clockid = model->use_clockid,
        .clockid = model->clockid,
        .bp_type = HW_BREAKPOINT_RW,
        .bp_len = WATCHED_WORD_SIZE,
        .sample_regs_user = USER_REGISTERS,
        .sample_stack_user = HIT_STACK_WORDS * sizeof(uint64_t),
    };
    *setup = (struct watch_setup){ 0 };
    event_read_attr(&setup->event, (const uint8_t *)&attr, WRITER_ATTR_SIZE, false);

    AUTO_FREE uint64_t *targets = xcalloc(BURST_WORDS, sizeof *targets);
    struct watchpoints points;
    if (!watchpoints_open(&points, setup, 0))
        return false;
    uint64_t words[BURST_WORDS];
    for (size_t i = 0; i < BURST_WORDS; i++)
        words[i] = (uintptr_t)&targets[i];
    CLEANUP(text_free) struct text records = { 0 };
    if (watchpoints_aim(&points, setup, words, TRIAL_HITS, true) && watchpoints_start(&points)) {
        for (unsigned i = 0; i < TRIAL_HITS; i++)
            *(volatile uint64_t *)targets = i;
        watchpoints_stop(&points, &records);
        errno = EOPNOTSUPP; /* some hypervisors take the registers, and never report a hit */
    }
    watchpoints_close(&points);
    setup->hit_cost = usual_gap(&setup->event, &records);
    if (!setup->hit_cost)
        return false;
    setup->hits_per_word = MIN(LONGEST_HOLD_NS / BURST_WORDS / setup->hit_cost, MOST_HITS_PER_WORD);
    errno = ETIME;
    return setup->hits_per_word >= LEAST_HITS_PER_WORD;
}
