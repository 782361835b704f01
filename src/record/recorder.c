#include "record/recorder.h"

#include "base/clock.h"
#include "base/parallel.h"
#include "record/command/child.h"
#include "record/command/heap_log.h"
#include "record/command/shutdown.h"
#include "record/events/priority.h"
#include "record/events/rescue.h"
#include "record/files/machine.h"
#include "record/files/synthesize.h"
#include "record/live/cutter.h"

#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

/* The kernel wakes the recorder when a ring is half full. It also looks in by itself: soon after an exec, to
 * get hold of the new program's files, and then ever more rarely, so as to leave the CPUs to the program. */
enum {
    MOST_OPENINGS = 4,
    FIRST_PAUSE_MS = 10,
    PAUSE_GROWTH = 3,
    LONGEST_PAUSE_MS = 200,
    GRACE_MS = 2000, /* for the command to act on the signal that ended the recording */
};

enum ending {
    ENDING_NONE,
    ENDING_TARGET, /* the command or the tasks ended */
    ENDING_SIGNAL,
    ENDING_DURATION,
    ENDING_SAMPLE_LIMIT,
    ENDING_FAILURE,
};

struct recorder {
    const struct record_options *options;
    struct notes *notes;
    struct signals signals;
    struct child child;
    struct tasks tasks;
    struct plan plan;
    struct counters counters;
    struct destination *destination;
    struct writer *writer;
    struct intake intake;
    struct heap_log heap_log;
    struct charges charges;
    struct cutter cutter; /* under options->windows */
    bool sampling;
    int pause_ms, jit_pause_ms;
    /* One event that can still produce records for each ring, and last the signals. */
    struct pollfd *watched;
    size_t *watched_counter;
};

static bool prepare_command(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    if (!options->command)
        return true;
    if (options->heap && !heap_log_plan(&recorder->heap_log, recorder->destination, error))
        return false;
    if (!child_prepare(&recorder->child, options, recorder->heap_log.environment, &recorder->signals, error))
        return false;
    if (!record_attaches(options))
        VEC_PUSH(&recorder->tasks.list, (struct task){ recorder->child.pid, recorder->child.pid });
    return true;
}

static bool open_events(struct recorder *recorder, struct error *error)
{
    struct plan *plan = &recorder->plan;
    CLEANUP(watch_reserve_release) struct watch_reserve reserve = { 0 };
    watcher_reserve(&reserve, recorder->options);
    if (counters_open(&recorder->counters, plan, &recorder->tasks, error))
        return true;
    struct error reason = *error;
    return plan->may_use_timer && plan_use_timer(plan, reason.cause, error) &&
           counters_open(&recorder->counters, plan, &recorder->tasks, error);
}

/* A task that is born while the events are being opened inherits none of them, or only some, and nothing
 * tells which. So they are opened anew, unless tasks are born all the time. */
static bool open_for_all_tasks(struct recorder *recorder, struct error *error)
{
    for (int attempt = 1; open_events(recorder, error); attempt++) {
        CLEANUP(tasks_free) struct tasks now = { 0 };
        if (attempt == MOST_OPENINGS || recorder->plan.cpu_wide || !record_attaches(recorder->options) ||
            !tasks_named(&now, recorder->options, &(struct error){ 0 }) ||
            !tasks_were_born(&recorder->tasks, &now))
            return true;
        counters_close(&recorder->counters);
        struct tasks stale = recorder->tasks;
        recorder->tasks = now;
        now = stale;
    }
    return false;
}

static void note_forbidden(const struct recorder *recorder)
{
    size_t count = bitset_count(&recorder->counters.forbidden);
    if (count)
        notes_add(recorder->notes, NOTE_WARNING,
                  "not allowed to watch %zu of the descendant processes, so they are left out; record as "
                  "root, or with CAP_PERFMON",
                  count);
}

static bool open_output(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    int fd = options->windows ? -1 : recorder->destination->recording.fd;
    recorder->writer = writer_new(fd, options->output, options->zstd_level);
    intake_begin(&recorder->intake, recorder->writer, &recorder->counters);
    machine_write_features(recorder->writer, options);
    recorder->intake.binaries = binaries_new(recorder->writer, !options->no_cache && !options->windows,
                                             recorder->plan.cpu_wide, recorder->notes);
    recorder->intake.jit = jit_recorder_new(recorder->destination, recorder->writer, recorder->notes);
    recorder->intake.watcher = watcher_new(&recorder->plan, recorder->writer, recorder->intake.binaries,
                                           recorder->intake.jit, recorder->notes);
    bool has_spe = plan_has(&recorder->plan, EVENT_SPE);
    struct tick_clock ticks = ring_clock(&recorder->counters.cpus.items[0].ring);
    if (has_spe)
        intake_describe_spe(&recorder->intake, recorder->plan.list.events.items[0].attr.type, &ticks);
    if (options->heap &&
        !heap_log_create(&recorder->heap_log, recorder->writer, has_spe ? &ticks : NULL, error))
        return false;
    return writer_check(recorder->writer, error);
}

static bool open_destination(struct destination *destination, const struct record_options *options,
                             struct error *error)
{
    return options->windows ||
           (options->repeat ? destination_open_nameless(destination, options->output, error)
                            : destination_open(destination, options->output, error));
}

struct recorder *recorder_open(const struct record_options *options, struct destination *destination,
                               struct notes *notes, struct error *error)
{
    struct recorder *recorder = xmalloc(sizeof *recorder);
    *recorder = (struct recorder){ options, notes, .signals.fd = -1, .destination = destination };
    if (plan_make(&recorder->plan, options, error) && tasks_named(&recorder->tasks, options, error) &&
        signals_hold(&recorder->signals, error) && open_destination(destination, options, error) &&
        prepare_command(recorder, error) && open_for_all_tasks(recorder, error) &&
        open_output(recorder, error)) {
        plan_report(&recorder->plan, notes);
        note_forbidden(recorder);
        return recorder;
    }
    recorder_close(recorder);
    return NULL;
}

void recorder_close(struct recorder *recorder)
{
    child_free(&recorder->child);
    counters_close(&recorder->counters);
    cutter_free(&recorder->cutter);
    watcher_free(recorder->intake.watcher);
    binaries_free(recorder->intake.binaries);
    jit_recorder_free(recorder->intake.jit);
    intake_free(&recorder->intake);
    writer_free(recorder->writer);
    heap_log_free(&recorder->heap_log);
    plan_free(&recorder->plan);
    tasks_free(&recorder->tasks);
    signals_release(&recorder->signals);
    free(recorder->watched);
    free(recorder->watched_counter);
    free(recorder);
}

const struct plan *recorder_plan(const struct recorder *recorder)
{
    return &recorder->plan;
}

static struct synthesis new_synthesis(const struct recorder *recorder)
{
    const struct counter *first = recorder->counters.cpus.items[0].counters.items;
    return (struct synthesis){ .event_id = recorder->intake.has_ids ? first->id : 0 };
}

static void write_synthesis(struct recorder *recorder, struct synthesis *synthesis)
{
    intake_records(&recorder->intake, &synthesis->records);
    text_free(&synthesis->records);
}

static void write_kernel(struct recorder *recorder)
{
    bool is_sampled = false;
    VEC_EACH(event, &recorder->plan.list.events)
        is_sampled |= !event->attr.exclude_kernel;
    struct synthesis synthesis = new_synthesis(recorder);
    recorder->intake.sees_kernel = is_sampled && synthesize_kernel(&synthesis);
    if (is_sampled && !recorder->intake.sees_kernel)
        notes_add(recorder->notes, NOTE_INFO, "the kernel's symbols are hidden by kernel.kptr_restrict");
    write_synthesis(recorder, &synthesis);
}

static void write_running_tasks(struct recorder *recorder)
{
    struct tasks *tasks = &recorder->tasks;
    if (recorder->plan.cpu_wide)
        tasks_all(tasks);
    /* What was forked between the events' opening and their start has inherited them, without a record. */
    else if (!recorder->options->no_children)
        tasks_add_descendants(tasks, recorder->options->pids.items, recorder->options->pids.count);
    VEC_EACH(task, &tasks->list)
        tree_filter_add(&recorder->intake.tree, task->tid);
    struct synthesis synthesis = new_synthesis(recorder);
    size_t hidden = 0;
    for (size_t first = 0, end = 0; first < tasks->list.count; first = end) {
        while (end < tasks->list.count && tasks->list.items[end].pid == tasks->list.items[first].pid)
            end++;
        if (!bitset_has(&recorder->counters.forbidden, (size_t)tasks->list.items[first].pid))
            hidden += !synthesize_process(&synthesis, &tasks->list.items[first], end - first);
        write_synthesis(recorder, &synthesis);
    }
    if (hidden)
        notes_add(recorder->notes, NOTE_WARNING,
                  "the mappings of %zu process%s may not be read, so there are no symbols there%s", hidden,
                  hidden == 1 ? "" : "es", geteuid() ? "; record as root" : "");
}

static bool start(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    recorder->sampling = !options->delay_ms;
    write_kernel(recorder);
    pacing_begin(&recorder->intake.pacing, &recorder->counters, &recorder->tasks);
    counters_enable(&recorder->counters, recorder->sampling);
    charges_begin(&recorder->charges, options);
    if (options->windows)
        cutter_begin(&recorder->cutter, options->windows, &recorder->intake, &recorder->charges,
                     recorder->notes, new_synthesis(recorder).event_id);
    if (!plan_follows_command(&recorder->plan))
        write_running_tasks(recorder);
    recorder->cutter.lasting_notes = recorder->notes->list.count;
    writer_record(recorder->writer, RECORD_FINISHED_INIT, NULL, 0);
    if (!writer_check(recorder->writer, error))
        return false;
    bool in_copy = recorder->intake.pacing.follows_tasks && !record_attaches(options);
    if (options->command && !child_start(&recorder->child, options->command[0], in_copy, error))
        return false;
    if (!options->windows)
        destination_publish(recorder->destination);
    return true;
}

static void drain(struct recorder *recorder)
{
    bool had_data = false;
    recorder->pause_ms = MIN(recorder->pause_ms * PAUSE_GROWTH, LONGEST_PAUSE_MS);
    jit_recorder_begin_round(recorder->intake.jit);
    intake_take_rings(&recorder->intake, &recorder->counters);
    for (uint32_t i = 0; i < recorder->counters.cpus.count; i++) {
        struct cpu_counters *cpu = &recorder->counters.cpus.items[i];
        had_data |= intake_ring(&recorder->intake, &cpu->ring, i, cpu->cpu);
        if (recorder->intake.saw_exec)
            recorder->pause_ms = FIRST_PAUSE_MS * PAUSE_GROWTH;
        if (cpu->ring.aux && recorder->sampling)
            counters_restart_aux(&recorder->counters, cpu);
    }
    recorder->jit_pause_ms = jit_recorder_end_round(recorder->intake.jit);
    if (recorder->sampling)
        pacing_adjust(&recorder->intake.pacing, &recorder->counters);
    if (had_data)
        writer_record(recorder->writer, RECORD_FINISHED_ROUND, NULL, 0);
}

static void take_turn(struct recorder *recorder)
{
    struct sleepers *sleepers = &recorder->intake.sleepers;
    if (recorder->sampling)
        intake_survey(&recorder->intake);
    drain(recorder);
    if (!recorder->options->windows)
        charges_look(&recorder->charges);
    if (!recorder->sampling)
        return;
    if (sleepers_poll(sleepers)) {
        drain(recorder);
        intake_polls(&recorder->intake);
    }
    int pause_ms = sleepers_pause_ms(sleepers);
    recorder->pause_ms = MIN(recorder->pause_ms, pause_ms);
}

/* The events that watch a whole CPU come first on it. They never end, so they do not tell when tasks do. */
static size_t first_to_watch(const struct plan *plan, const struct cpu_counters *cpu)
{
    size_t index = 0;
    while (!plan->cpu_wide && index < cpu->counters.count &&
           plan_watches_cpus(plan, &plan->list.events.items[cpu->counters.items[index].event]))
        index++;
    return index;
}

/* Moves on from the events whose tasks have all ended. False when no other is left. */
static bool watch_live_events(struct recorder *recorder)
{
    bool any = false;
    for (size_t i = 0; i < recorder->counters.cpus.count; i++) {
        const struct cpu_counters *cpu = &recorder->counters.cpus.items[i];
        size_t index = recorder->watched_counter[i] +=
            (recorder->watched[i].revents & (POLLHUP | POLLERR)) != 0;
        int fd = index < cpu->counters.count ? cpu->counters.items[index].fd : -1;
        recorder->watched[i] = (struct pollfd){ fd, POLLIN, 0 };
        any |= fd >= 0;
    }
    return any;
}

static enum ending wait_for_data(struct recorder *recorder, int64_t limit_ms)
{
    size_t rings = recorder->counters.cpus.count;
    bool has_tasks = watch_live_events(recorder);
    if (!has_tasks && record_attaches(recorder->options))
        return ENDING_TARGET;
    recorder->watched[rings] = (struct pollfd){ recorder->signals.fd, POLLIN, 0 };
    int64_t until = clock_now_ms() + MIN(limit_ms, recorder->pause_ms);
    while (watcher_poll(recorder->intake.watcher, recorder->watched, rings + 1,
                        (int)MIN(MAX(until - clock_now_ms(), 0), recorder->jit_pause_ms)))
        drain(recorder);
    if (child_check_signals(&recorder->child, &recorder->signals))
        return ENDING_SIGNAL;
    if (recorder->child.ended)
        return ENDING_TARGET;
    const struct repeat *repeat = recorder->options->repeat;
    bool over_limit =
        repeat && repeat->sample_limit && recorder->intake.counts.samples > repeat->sample_limit;
    return over_limit ? ENDING_SAMPLE_LIMIT : ENDING_NONE;
}

/* Cuts the window if it is over, and keeps the next wait within the one that follows. */
static enum ending keep_windows(struct recorder *recorder, int64_t *limit_ms, struct error *error)
{
    if (recorder->options->windows->has_enough)
        return ENDING_DURATION;
    if (!cutter_pause_ms(&recorder->cutter) && !cutter_cut(&recorder->cutter, false, error))
        return ENDING_FAILURE;
    *limit_ms = MIN(*limit_ms, cutter_pause_ms(&recorder->cutter));
    return ENDING_NONE;
}

static enum ending record_until_end(struct recorder *recorder, struct error *error)
{
    const struct record_options *options = recorder->options;
    recorder->watched = xcalloc(recorder->counters.cpus.count + 1, sizeof *recorder->watched);
    recorder->watched_counter = xcalloc(recorder->counters.cpus.count, sizeof *recorder->watched_counter);
    for (size_t i = 0; i < recorder->counters.cpus.count; i++)
        recorder->watched_counter[i] = first_to_watch(&recorder->plan, &recorder->counters.cpus.items[i]);
    recorder->pause_ms = recorder->jit_pause_ms = FIRST_PAUSE_MS;
    int64_t begins = clock_now_ms() + (int64_t)options->delay_ms;
    int64_t ends = options->duration_ms ? begins + (int64_t)options->duration_ms : INT64_MAX;
    for (struct error ignored; writer_check(recorder->writer, &ignored); take_turn(recorder)) {
        int64_t now = clock_now_ms();
        if (!recorder->sampling && now >= begins) {
            recorder->sampling = true;
            counters_enable(&recorder->counters, true);
        }
        int64_t limit_ms = (recorder->sampling ? ends : begins) - now;
        enum ending ending = now >= ends ? ENDING_DURATION : ENDING_NONE;
        if (ending == ENDING_NONE && options->windows)
            ending = keep_windows(recorder, &limit_ms, error);
        if (ending == ENDING_NONE)
            ending = wait_for_data(recorder, limit_ms);
        if (ending != ENDING_NONE)
            return ending;
    }
    return ENDING_FAILURE;
}

/* The kernel reports a loss with the next record that fits, and after the last loss there may be none. */
static void write_last_losses(struct recorder *recorder)
{
    uint64_t lost = 0;
    VEC_EACH(cpu, &recorder->counters.cpus)
        lost += counters_lost(cpu);
    struct synthesis synthesis = new_synthesis(recorder);
    if (lost > recorder->intake.counts.lost)
        synthesize_loss(&synthesis, recorder->counters.cpus.items[0].counters.items[0].id,
                        lost - recorder->intake.counts.lost);
    write_synthesis(recorder, &synthesis);
}

/* The program's and the kernel's. Each can take a tenth of a second, for which the user waits. */
static void read_code(void *context, unsigned worker)
{
    struct recorder *recorder = context;
    struct intake *intake = &recorder->intake;
    if (worker == 0)
        originals_keep_addresses(&intake->originals, &intake->maps, recorder->writer, recorder->destination,
                                 recorder->notes);
    else if (intake->sees_kernel)
        kernel_keeper_prepare(&intake->kernel, intake->counts.samples);
}

static bool finish(struct recorder *recorder, struct error *error)
{
    recorder->sampling = false;
    charges_end(&recorder->charges);
    drain(recorder);
    charges_write(&recorder->charges, recorder->writer);
    write_last_losses(recorder);
    sleepers_report(&recorder->intake.sleepers, recorder->notes);
    watcher_finish(recorder->intake.watcher);
    heap_log_finish(&recorder->heap_log, recorder->notes);
    jit_recorder_finish(recorder->intake.jit);
    counters_close(&recorder->counters);
    binaries_save(recorder->intake.binaries);
    intake_end(&recorder->intake);
    stills_report(&recorder->intake.stills, recorder->notes);
    parallel_run(2, read_code, recorder);
    if (recorder->intake.sees_kernel) {
        binaries_save_kernel(recorder->intake.binaries);
        kernel_keeper_write(&recorder->intake.kernel, recorder->intake.counts.samples, recorder->writer,
                            recorder->notes);
    }
    return writer_finish(recorder->writer, error) ||
           error_hint(error,
                      "c2c can read what was written; for more, make room, or use -z, a lower -F or -o");
}

static bool finish_windows(struct recorder *recorder, enum ending ending, struct error *error)
{
    recorder->sampling = false;
    drain(recorder);
    bool finished = ending != ENDING_FAILURE &&
                    (recorder->options->windows->has_enough || cutter_cut(&recorder->cutter, true, error));
    recorder->options->windows->end(recorder->options->windows);
    counters_close(&recorder->counters);
    return finished;
}

/* After a failure to write, the command is left to run its course. */
static int end_command(struct recorder *recorder, enum ending ending, void (*announce)(const char *message))
{
    struct child *child = &recorder->child;
    if (ending == ENDING_SIGNAL)
        child_wait(child, &recorder->signals, GRACE_MS);
    if (ending == ENDING_FAILURE)
        child_wait(child, &recorder->signals, -1);
    else if (child_runs(child) || (child->pid && ending != ENDING_TARGET))
        shutdown_command(child, &recorder->signals, announce);
    bool was_stopped = child->was_terminated && child->status == 128 + SIGTERM;
    return was_stopped && ending != ENDING_SIGNAL ? 0 : child->status;
}

static void note_losses(const struct intake_counts *counts, bool rings_shrank, struct notes *notes)
{
    const char *unlock = "use more locked memory (`ulimit -l`, kernel.perf_event_mlock_kb)";
    if (counts->lost)
        notes_add(notes, NOTE_WARNING, "%" PRIu64 " sample%s lost (%.1f%%): %s or a lower rate", counts->lost,
                  text_plural(counts->lost),
                  100.0 * (double)counts->lost / (double)(counts->lost + counts->samples),
                  rings_shrank ? unlock : "use a larger -m");
    if (counts->aux_gaps)
        notes_add(notes, NOTE_WARNING, "SPE stopped %" PRIu64 " time%s with a full buffer: %s or a larger -c",
                  counts->aux_gaps, text_plural(counts->aux_gaps),
                  rings_shrank ? unlock : "use a larger -m ,PAGES");
    if (counts->throttles)
        notes_add(notes, NOTE_WARNING, "the kernel held sampling back %" PRIu64 " time%s: use a lower rate",
                  counts->throttles, text_plural(counts->throttles));
}

bool recorder_run(struct recorder *recorder, void (*announce)(const char *message),
                  struct record_result *result, struct error *error)
{
    *result = (struct record_result){ 0 };
    struct priority priority;
    struct rescue *rescue = priority_raise(&priority) ? NULL : rescue_start(&recorder->counters);
    bool started = start(recorder, error);
    enum ending ending = started ? record_until_end(recorder, error) : ENDING_FAILURE;
    counters_disable(&recorder->counters);
    rescue_stop(rescue);
    priority_restore(&priority);
    if (!started) {
        result->command_status = recorder->child.status == STATUS_CANNOT_START ? STATUS_CANNOT_START : 0;
        return false;
    }
    bool is_live = recorder->options->windows;
    bool finished = is_live ? finish_windows(recorder, ending, error) : finish(recorder, error);
    result->command_status = end_command(recorder, ending, announce);
    result->recorded = true;
    result->over_limit = ending == ENDING_SAMPLE_LIMIT;
    result->cpu_time = recorder->child.cpu_time;
    bool is_named = is_live || destination_finish(recorder->destination, recorder->notes, error);
    result->counts = recorder->intake.counts;
    result->bytes = writer_size(recorder->writer);
    pacing_report(&recorder->intake.pacing, recorder->notes);
    note_losses(&result->counts, recorder->counters.rings_shrank, recorder->notes);
    child_check_signals(&recorder->child, &recorder->signals);
    result->interrupted = recorder->child.saw_interrupt;
    return finished && is_named;
}
