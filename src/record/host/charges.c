#include "record/host/charges.h"

#include "base/clock.h"
#include "record/host/tasks.h"

#include <sys/resource.h>
#include <unistd.h>

enum {
    LOOK_PAUSE_MS = 100,
    FIELDS_BEFORE_TIMES = 11, /* in /proc/PID/stat, after the name */
};

/* With `children`, also the time of those that it has waited for. */
static void add_process(struct charged_time *sum, int32_t pid, bool children)
{
    AUTO_FREE char *stat = task_file(pid, "stat");
    char *at = stat ? strrchr(stat, ')') : NULL;
    for (int i = 0; at && i <= FIELDS_BEFORE_TIMES; i++)
        at = strchr(at + 1, ' ');
    uint64_t tick = 1000000000 / (uint64_t)sysconf(_SC_CLK_TCK);
    for (int i = 0; at && i <= children; i++) {
        sum->user += tick * strtoull(at, &at, 10);
        sum->system += tick * strtoull(at, &at, 10);
    }
}

static uint64_t nanoseconds(struct timeval time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_usec * 1000;
}

static struct charged_time time_of_ended_children(void)
{
    struct rusage ended;
    getrusage(RUSAGE_CHILDREN, &ended);
    return (struct charged_time){ nanoseconds(ended.ru_utime), nanoseconds(ended.ru_stime) };
}

/* Parents come first, so a child that ends meanwhile is missed, and not counted twice. */
static struct charged_time read_time(const struct record_options *options, bool descendants)
{
    struct charged_time sum = { 0 };
    CLEANUP(tasks_free) struct tasks tasks = { 0 };
    if (record_attaches(options)) {
        CLEANUP(bitset_free) struct bitset named = { 0 };
        VEC_EACH(id, &options->pids) {
            int32_t pid = task_status(*id, "Tgid");
            if (pid > 0)
                bitset_add(&named, (size_t)pid);
        }
        BITSET_EACH(pid, &named)
            add_process(&sum, (int32_t)pid, !options->no_children);
        if (descendants && !options->no_children)
            tasks_add_descendants(&tasks, options->pids.items, options->pids.count);
    } else {
        sum = time_of_ended_children();
        if (descendants)
            tasks_add_descendants(&tasks, &(int32_t){ getpid() }, 1);
    }
    VEC_EACH(task, &tasks.list)
        if (task->tid == task->pid)
            add_process(&sum, task->pid, true);
    return sum;
}

/* The events of a whole CPU miss no task, and those of some CPUs are not meant to see all of one. */
static bool can_be_compared(const struct record_options *options)
{
    return !options->all_cpus && !bitset_count(&options->cpus) && !options->repeat;
}

static void take_reading(struct charges *charges, bool descendants)
{
    if (!can_be_compared(charges->options))
        return;
    struct charged_time now = read_time(charges->options, descendants);
    if (now.user + now.system > charges->most.user + charges->most.system)
        charges->most = now;
}

void charges_begin(struct charges *charges, const struct record_options *options)
{
    *charges = (struct charges){ options };
    take_reading(charges, record_attaches(options));
    charges->before = charges->most;
}

void charges_look(struct charges *charges)
{
    if (!record_attaches(charges->options) || clock_now_ms() < charges->next_look_ms)
        return;
    charges->next_look_ms = clock_now_ms() + LOOK_PAUSE_MS;
    take_reading(charges, false);
}

void charges_end(struct charges *charges)
{
    take_reading(charges, true);
}

void charges_write(const struct charges *charges, struct writer *writer)
{
    const struct charged_time *before = &charges->before, *most = &charges->most;
    CLEANUP(text_free) struct text record = { 0 };
    charged_time_pack(&record, &(struct charged_time){ most->user - MIN(most->user, before->user),
                                                       most->system - MIN(most->system, before->system),
                                                       charges->options->user_only });
    writer_kernel_records(writer, record.chars, record.length);
}

void charges_cut(struct charges *charges, const struct tasks *processes, struct writer *writer)
{
    const struct record_options *options = charges->options;
    if (!can_be_compared(options))
        return;
    charges->most = record_attaches(options) ? (struct charged_time){ 0 } : time_of_ended_children();
    VEC_EACH(process, &processes->list)
        add_process(&charges->most, process->pid, !options->no_children);
    charges_write(charges, writer);
    charges->before = charges->most;
}
