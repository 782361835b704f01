#include "record/events/probe.h"

#include "base/file.h"
#include "perfdata/event.h"
#include "perfdata/recording.h"
#include "record/events/pmu.h"
#include "record/events/ring.h"

#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum {
    TRIAL_NS = 25000000, /* 100 samples, of which IBS gives an address in about a third */
    TRIAL_FREQUENCY = 4000,
    LEAST_INTEL_LDLAT = 3,
    AREA_BYTES = 256 << 10,
    STRIDE_BYTES = 67 * 64,
    LOADS_A_ROUND = 1 << 14,
    RING_PAGES = 2,
};

/* The sampler's load event, on this thread's CPU. */
struct trial {
    int leader, fd; /* `leader` is -1 without a group */
    struct event event;
    struct ring ring;
    volatile uint8_t *area;
};

static void trial_close(struct trial *trial)
{
    ring_unmap(&trial->ring);
    file_close(&trial->fd);
    file_close(&trial->leader);
    if (trial->area != MAP_FAILED)
        munmap((void *)trial->area, AREA_BYTES);
}

/* The planned event without whatever the user chose that could keep the trial's loads out. */
static struct perf_event_attr trial_attr(const struct planned_event *event)
{
    const struct perf_event_attr *planned = &event->attr;
    struct perf_event_attr attr = {
        .type = planned->type,
        .size = planned->size,
        .config = planned->config,
        .config1 = planned->config1,
        .config2 = planned->config2,
        .freq = true,
        .sample_freq = MIN(MAX(sysctl_number("perf_event_max_sample_rate", 100000), 1), TRIAL_FREQUENCY),
        .sample_type = planned->sample_type & (PERF_SAMPLE_IP | PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC),
        .precise_ip = planned->precise_ip,
        .exclude_kernel = planned->exclude_kernel,
        .exclude_guest = planned->exclude_guest,
    };
    if (attr.config1)
        pmu_set_field(event->pmu, "ldlat", event->kind == EVENT_IBS ? 0 : LEAST_INTEL_LDLAT, &attr);
    return attr;
}

/* `first` is the load event, or the leader that it needs. */
static bool trial_open(struct trial *trial, const struct plan *plan, const struct planned_event *first,
                       int cpu)
{
    const struct planned_event *end = plan->list.events.items + plan->list.events.count;
    struct perf_event_attr attr = trial_attr(first);
    attr.disabled = true;
    int pid = plan_watches_cpus(plan, first) ? -1 : 0;
    if (first + 1 < end && first[1].in_group) {
        if ((trial->leader = pmu_open_event(&attr, NULL, pid, cpu, -1)) < 0)
            return false;
        attr = trial_attr(first + 1);
    }
    event_read_attr(&trial->event, (const uint8_t *)&attr, sizeof attr, false);
    trial->fd = pmu_open_event(&attr, NULL, pid, cpu, trial->leader);
    trial->area = mmap(NULL, AREA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial->fd >= 0 && trial->area != MAP_FAILED &&
           ring_map(&trial->ring, trial->fd, RING_PAGES * (size_t)sysconf(_SC_PAGESIZE), 0) &&
           ioctl(trial->leader >= 0 ? trial->leader : trial->fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

/* So that a busy machine does not cut the trial short. */
static int64_t thread_time_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool has_address_in_area(const struct trial *trial, const struct text *records)
{
    struct cursor rest = cursor_over((const uint8_t *)records->chars, records->length, false);
    struct sample sample;
    for (struct record record; record_next(&rest, &record);)
        if (record.type == PERF_RECORD_SAMPLE && event_read_sample(&trial->event, record.body, &sample) &&
            sample.addr - (uintptr_t)trial->area < AREA_BYTES)
            return true;
    return false;
}

static bool trial_run(struct trial *trial)
{
    CLEANUP(text_free) struct text records = { 0 };
    for (int64_t end = thread_time_ns() + TRIAL_NS; thread_time_ns() < end;) {
        for (size_t i = 0, at = 0; i < LOADS_A_ROUND; i++, at = (at + STRIDE_BYTES) % AREA_BYTES)
            (void)trial->area[at];
        ring_take_records(&trial->ring, &records);
        if (records.length && has_address_in_area(trial, &records))
            return true;
    }
    return false;
}

/* The first event whose PMU serves a CPU. The loads of each PMU are planned before its stores. */
static const struct planned_event *first_event_on(const struct plan *plan, int cpu)
{
    VEC_EACH(event, &plan->list.events) {
        CLEANUP(bitset_free) struct bitset served = { 0 };
        if ((event->kind == EVENT_MEMORY || event->kind == EVENT_IBS) &&
            (!pmu_cpus(event->pmu, &served) || bitset_has(&served, (size_t)cpu)))
            return event;
    }
    return NULL;
}

static bool pin_to(int cpu, cpu_set_t *before)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    return sched_getaffinity(0, sizeof *before, before) == 0 && sched_setaffinity(0, sizeof one, &one) == 0;
}

bool probe_addresses(const struct plan *plan, struct error *error)
{
    int cpu = sched_getcpu();
    const struct planned_event *first = cpu < 0 ? NULL : first_event_on(plan, cpu);
    cpu_set_t allowed;
    if (plan->options->events.count || !first || !pin_to(cpu, &allowed))
        return true;
    struct trial trial = { -1, -1, .area = MAP_FAILED };
    bool passed = !trial_open(&trial, plan, first, cpu) || trial_run(&trial);
    trial_close(&trial);
    sched_setaffinity(0, sizeof allowed, &allowed);
    if (passed)
        return true;
    bool is_ibs = first->kind == EVENT_IBS;
    error_set(error, "%s but gives no data addresses, as %s", is_ibs ? "IBS opens" : "mem-loads opens",
              is_ibs ? "before Linux 6.1" : "in a KVM guest");
    return error_hint(error, "use `--sampler timer`; `-e %s` records without this trial",
                      is_ibs ? "mem-ldst" : "ldlat-loads,ldlat-stores");
}
