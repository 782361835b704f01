#include "record/events/counters.h"

#include "base/file.h"
#include "record/events/pmu.h"
#include "record/events/probe.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    DATA_BYTES = 512 << 10, /* with its first page, what kernel.perf_event_mlock_kb allows by default */
    MOST_DATA_BYTES = 8 << 20,
    ALL_DATA_BYTES = 32 << 20,
    AUX_BYTES = 4 << 20,
    LEAST_BYTES = 16 << 10,
    /* Each counter of each CPU makes a thread's birth and its switches slower. With more CPUs, the samples
     * soon add up to enough for the slow gear. */
    MOST_CPUS_FOR_MIDDLE_GEAR = 8,
};

struct refusal {
    struct planned_event *event;
    int32_t tid;
    int number; /* an errno */
};

int counters_open_event(const struct perf_event_attr *attr, int32_t tid, int32_t cpu, int leader)
{
    return pmu_open_event(attr, NULL, tid, cpu, leader);
}

/* Tries some attributes on the most harmless event there is. */
static bool kernel_accepts(const struct perf_event_attr *attributes)
{
    struct perf_event_attr attr = *attributes;
    attr.size = PERF_ATTR_SIZE_VER0;
    attr.type = PERF_TYPE_SOFTWARE;
    attr.config = PERF_COUNT_SW_DUMMY;
    attr.disabled = attr.exclude_kernel = true;
    AUTO_CLOSE int fd = counters_open_event(&attr, 0, -1, -1);
    return fd >= 0;
}

static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    rlim_t most = MAX(limit.rlim_max, (rlim_t)1 << 20);
    if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most }) != 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

/* The slow gear is the event as it was planned, but for its period. */
static struct perf_event_attr attr_for_gear(const struct planned_event *event, enum gear gear)
{
    struct perf_event_attr attr = event->attr;
    if (gear != GEAR_SLOW)
        plan_set_tracking(&attr, false);
    if (gear != GEAR_FAST) {
        attr.freq = false;
        attr.sample_period = gear_period(gear);
    }
    attr.enable_on_exec &= gear != GEAR_MIDDLE;
    return attr;
}

/* False with errno set. */
static bool open_counter(struct cpu_counters *cpu, const struct planned_event *event,
                         const struct perf_event_attr *attr, struct counter counter, int32_t tid, int leader)
{
    counter.fd = pmu_open_event(attr, &event->later, tid, cpu->cpu, leader);
    if (counter.fd < 0 || ioctl(counter.fd, PERF_EVENT_IOC_ID, &counter.id) != 0) {
        int failure = errno;
        file_close(&counter.fd);
        errno = failure;
        return false;
    }
    VEC_PUSH(&cpu->counters, counter);
    return true;
}

static bool open_event(struct cpu_counters *cpu, const struct plan *plan, const struct planned_event *event,
                       int32_t tid, int leader)
{
    struct counter counter = { .event = (size_t)(event - plan->list.events.items) };
    if (counter.event || !plan_follows_command(plan) || !plan_may_slow_timer(plan))
        return open_counter(cpu, event, &event->attr, counter, tid, leader);
    for (int gear = GEAR_SLOW; gear >= GEAR_FAST; gear--) {
        struct perf_event_attr attr = attr_for_gear(event, counter.gear = (enum gear)gear);
        if ((gear != GEAR_MIDDLE || bitset_count(&event->cpus) <= MOST_CPUS_FOR_MIDDLE_GEAR) &&
            !open_counter(cpu, event, &attr, counter, tid, -1))
            return false;
    }
    return true;
}

static bool open_task(struct cpu_counters *cpu, struct plan *plan, int32_t tid, struct refusal *refusal)
{
    int leader = -1;
    VEC_EACH(event, &plan->list.events) {
        if (!event->in_group)
            leader = -1;
        if (!bitset_has(&event->cpus, (size_t)cpu->cpu) || plan_watches_cpus(plan, event) != (tid < 0))
            continue;
        size_t first = cpu->counters.count;
        if (!open_event(cpu, plan, event, tid, leader)) {
            *refusal = (struct refusal){ event, tid, errno };
            /* The task has ended, or the CPU has gone offline. */
            return refusal->number == ESRCH || (refusal->number == ENODEV && tid < 0);
        }
        if (leader < 0)
            leader = cpu->counters.items[first].fd;
    }
    return true;
}

/* A descendant may have changed its user, as a server's workers do. Others having opened shows that the
 * refusal is about the task, and not about the events. */
static bool open_tasks(struct counters *counters, struct cpu_counters *cpu, struct plan *plan,
                       const struct tasks *tasks, bool descendants, struct refusal *refusal)
{
    VEC_EACH(task, &tasks->list) {
        if (task->is_descendant != descendants || open_task(cpu, plan, task->tid, refusal))
            continue;
        if (!descendants || !cpu->counters.count || (refusal->number != EACCES && refusal->number != EPERM))
            return false;
        bitset_add(&counters->forbidden, (size_t)task->pid);
    }
    return true;
}

static bool open_all(struct counters *counters, struct plan *plan, const struct tasks *tasks,
                     struct refusal *refusal)
{
    CLEANUP(bitset_free) struct bitset cpus = { 0 };
    VEC_EACH(event, &plan->list.events)
        bitset_merge(&cpus, &event->cpus);
    counters->plan = plan;
    BITSET_EACH(number, &cpus) {
        struct cpu_counters cpu = { .cpu = (int32_t)number };
        bool opened = open_task(&cpu, plan, -1, refusal) &&
                      open_tasks(counters, &cpu, plan, tasks, false, refusal) &&
                      open_tasks(counters, &cpu, plan, tasks, true, refusal);
        if (cpu.counters.count)
            VEC_PUSH(&counters->cpus, cpu);
        if (!opened)
            return false;
    }
    return counters->cpus.count > 0;
}

/* Debian, Ubuntu and Android add levels above 2. They are older than CAP_PERFMON, and do not know it. */
static bool explain_ban(int number, struct error *error)
{
    int64_t paranoid = sysctl_number("perf_event_paranoid", 2);
    if (number == ENODEV) {
        error_set(error, "this kernel cannot sample at all (%s), as under gVisor", strerror(number));
        return error_hint(error,
                          "no flag or capability changes that: run the program on a Linux kernel, such "
                          "as in a VM or with `docker run --runtime runc`");
    }
    if (number == EACCES || (paranoid > 2 && prctl(PR_GET_SECCOMP) <= 0)) {
        error_set(error, "perf_event_open is refused: %s (kernel.perf_event_paranoid is %" PRId64 ")",
                  strerror(number), paranoid);
        return error_hint(error, "run `sudo sysctl kernel.perf_event_paranoid=2`%s",
                          paranoid > 2
                              ? ", or record as root; above 2, a container or a binary needs CAP_SYS_ADMIN"
                              : " if it is higher on the host; else SELinux or AppArmor forbids it");
    }
    error_set(error, "perf_event_open is refused: %s, as under a container's seccomp filter%s",
              strerror(number), number == ENOSYS ? " or a kernel without CONFIG_PERF_EVENTS" : "");
    return error_hint(error, "start the container with %s, or record from the host with -p",
                      paranoid > 2
                          ? "`--cap-add SYS_ADMIN` (`--cap-add PERFMON` is enough only after `sudo sysctl "
                            "kernel.perf_event_paranoid=2` on the host)"
                          : "`--cap-add PERFMON` or `--security-opt seccomp=unconfined`");
}

static bool explain_denial(const struct plan *plan, const struct refusal *refusal, struct error *error)
{
    const char *subject = plan->concessions & WITHOUT_TASK_SCOPE ? "IBS on this kernel"
                          : plan->cpu_wide                       ? "recording whole CPUs (-a, -C)"
                          : refusal->event->attr.exclude_user    ? "recording the kernel"
                                                                 : NULL;
    if (subject) {
        error_set(error, "%s needs more privilege", subject);
        return error_hint(error,
                          "record as root or with CAP_PERFMON, or run `sudo sysctl "
                          "kernel.perf_event_paranoid=%d`",
                          plan_watches_cpus(plan, refusal->event) ? 0 : 1);
    }
    if (record_attaches(plan->options)) {
        error_set(error, "not allowed to watch task %d", refusal->tid);
        return error_hint(error, "record as its owner, as root, or with CAP_PERFMON");
    }
    error_set(error, "%s: %s", refusal->event->name, strerror(refusal->number));
    return error_hint(error, "record as root or with CAP_PERFMON");
}

/* Without `swfilt`, the driver refuses to leave a mode out; and only root may keep the kernel in. */
static bool is_unfilterable_ibs(const struct refusal *refusal)
{
    const struct planned_event *event = refusal->event;
    return refusal->number == EINVAL && event->kind == EVENT_IBS &&
           (event->attr.exclude_kernel || event->attr.exclude_user) && !pmu_has(event->pmu, "format/swfilt");
}

static bool explain_unfilterable_ibs(const struct plan *plan, struct error *error)
{
    if (plan->concessions & WITHOUT_KERNEL) {
        error_set(error, "IBS needs root on this kernel, whose driver cannot sample user code alone");
        return error_hint(error, "record as root or with CAP_PERFMON");
    }
    error_set(error, "this kernel's IBS driver cannot sample user code or the kernel alone");
    return error_hint(error, "record both, without -u or -k; that needs root or CAP_PERFMON");
}

static bool explain(const struct plan *plan, const struct refusal *refusal, struct error *error)
{
    if (refusal->number == EMFILE || refusal->number == ENFILE) {
        error_set(error, "too many open files: each event needs one for each thread on each CPU");
        return error_hint(error, "raise the hard limit (`ulimit -Hn`), or record with -a or -t");
    }
    if (!kernel_accepts(&(struct perf_event_attr){ 0 }))
        return explain_ban(errno, error);
    if (refusal->number == ESRCH || !refusal->event) {
        error_set(error, "the tasks to record have ended");
        return error_hint(error, "name a running process with -p");
    }
    if (refusal->number == EACCES || refusal->number == EPERM)
        return explain_denial(plan, refusal, error);
    if (is_unfilterable_ibs(refusal))
        return explain_unfilterable_ibs(plan, error);
    error_set(error, "the kernel refuses %s: %s", refusal->event->name, strerror(refusal->number));
    return error_hint(error, "--dry-run shows its attributes; `--sampler timer` needs no PMU");
}

static void unmap_rings(struct counters *counters)
{
    VEC_EACH(cpu, &counters->cpus)
        ring_unmap(&cpu->ring);
}

static const struct planned_event *event_of(const struct counters *counters, const struct counter *counter)
{
    return &counters->plan->list.events.items[counter->event];
}

static bool try_rings(struct counters *counters, size_t data_size, size_t aux_size)
{
    VEC_EACH(cpu, &counters->cpus) {
        const struct counter *owner = cpu->counters.items;
        bool has_aux = event_of(counters, owner)->kind == EVENT_SPE;
        if (!ring_map(&cpu->ring, owner->fd, data_size, has_aux ? aux_size : 0)) {
            unmap_rings(counters);
            return false;
        }
    }
    return true;
}

/* A ring must last until the recorder's next turn on a CPU. The fewer CPUs the threads share, the longer that
 * can take. SPE's samples go elsewhere. */
static size_t default_data_size(const struct counters *counters)
{
    size_t size = plan_has(counters->plan, EVENT_SPE) ? DATA_BYTES : MOST_DATA_BYTES;
    while (size > DATA_BYTES && size * counters->cpus.count > ALL_DATA_BYTES)
        size /= 2;
    return size;
}

/* Sizes that the user did not choose shrink until they fit in the locked memory that is left. */
static bool map_rings(struct counters *counters, struct error *error)
{
    const struct record_options *options = counters->plan->options;
    counters->rings_shrank = false;
    size_t page = (size_t)sysconf(_SC_PAGESIZE), least = MAX((size_t)LEAST_BYTES, 2 * page);
    size_t data = options->data_pages ? options->data_pages * page : default_data_size(counters);
    size_t aux = !plan_has(counters->plan, EVENT_SPE) ? 0
                 : options->aux_pages                 ? options->aux_pages * page
                                                      : AUX_BYTES;
    while (!try_rings(counters, data, aux)) {
        bool is_short = errno == EPERM || errno == ENOMEM;
        counters->rings_shrank = true;
        bool data_shrinks = is_short && !options->data_pages && data > least;
        if (is_short && !options->aux_pages && aux > least && (aux > data || !data_shrinks)) {
            aux /= 2;
        } else if (data_shrinks) {
            data /= 2;
        } else {
            error_set(error, "cannot map a buffer of %zu KiB for each CPU: %s", (data + aux) >> 10,
                      strerror(errno));
            return error_hint(error, "use a smaller -m, or raise `ulimit -l` or kernel.perf_event_mlock_kb");
        }
    }
    return true;
}

static bool share_rings(const struct counters *counters, struct error *error)
{
    VEC_EACH(cpu, &counters->cpus) {
        for (size_t i = 1; i < cpu->counters.count; i++) {
            const struct counter *counter = &cpu->counters.items[i];
            if (ioctl(counter->fd, PERF_EVENT_IOC_SET_OUTPUT, cpu->counters.items[0].fd) == 0)
                continue;
            error_set(error, "%s cannot share the buffer of CPU %d: %s", event_of(counters, counter)->name,
                      cpu->cpu, strerror(errno));
            return error_hint(error, "record one event at a time");
        }
    }
    return true;
}

bool counters_open(struct counters *counters, struct plan *plan, const struct tasks *tasks,
                   struct error *error)
{
    raise_descriptor_limit();
    struct refusal refusal = { 0 };
    while (!open_all(counters, plan, tasks, &refusal)) {
        counters_close(counters);
        if (!refusal.event || !plan_relax(plan, refusal.event, refusal.number, kernel_accepts))
            return explain(plan, &refusal, error);
    }
    if (probe_addresses(plan, error) && map_rings(counters, error) && share_rings(counters, error))
        return true;
    counters_close(counters);
    return false;
}

void counters_close(struct counters *counters)
{
    unmap_rings(counters);
    VEC_EACH(cpu, &counters->cpus) {
        VEC_EACH(counter, &cpu->counters)
            file_close(&counter->fd);
        VEC_FREE(&cpu->counters);
    }
    VEC_FREE(&counters->cpus);
    bitset_free(&counters->forbidden);
}

bool counters_have_gear(const struct counters *counters, enum gear gear)
{
    VEC_EACH(counter, &counters->cpus.items->counters)
        if (counter->gear == gear)
            return true;
    return false;
}

void counters_enable(const struct counters *counters, bool sampling)
{
    VEC_EACH(cpu, &counters->cpus)
        VEC_EACH(counter, &cpu->counters) {
            const struct planned_event *event = event_of(counters, counter);
            if (!event->attr.enable_on_exec && counter->gear != GEAR_MIDDLE &&
                (sampling || event->kind == EVENT_SIDE_BAND))
                ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
        }
}

void counters_disable(const struct counters *counters)
{
    VEC_EACH(cpu, &counters->cpus)
        VEC_EACH(counter, &cpu->counters)
            ioctl(counter->fd, PERF_EVENT_IOC_DISABLE, 0);
}

void counters_restart_aux(const struct counters *counters, const struct cpu_counters *cpu)
{
    VEC_EACH(counter, &cpu->counters)
        if (event_of(counters, counter)->kind == EVENT_SPE)
            ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
}

uint64_t counters_lost(const struct cpu_counters *cpu)
{
    uint64_t total = 0;
    VEC_EACH(counter, &cpu->counters) {
        struct {
            uint64_t value, id, lost;
        } reading;
        if (read(counter->fd, &reading, sizeof reading) == sizeof reading)
            total += reading.lost;
    }
    return total;
}
