#include "record/live/cutter.h"

#include "base/clock.h"
#include "base/file.h"

#include <errno.h>
#include <sys/mman.h>

enum {
    LEAST_SAMPLES = 500,           /* of a window: the timer slows down no further */
    MOST_WINDOW_BYTES = 256 << 20, /* a window that has so many ends early */
    /* What the intake knows of threads and of generated code only grows, and each window needs all of the
     * code log. So it starts afresh now and then. */
    RENEWAL_MS = 60000,
    MOST_CODE_LOG_BYTES = 8 << 20,
};

void window_free(struct live_window *window)
{
    file_close(&window->fd);
    notes_free(&window->notes);
}

void cutter_begin(struct cutter *cutter, struct window_sink *sink, struct intake *intake,
                  struct charges *charges, struct notes *notes, uint64_t event_id)
{
    struct text *records = writer_held_records(intake->writer);
    *cutter = (struct cutter){ sink,
                               intake,
                               charges,
                               notes,
                               0,
                               { intake, event_id, charges->options->all_cpus },
                               *records,
                               clock_now_ms(),
                               clock_now_ms() + sink->interval_ms,
                               clock_now_ms() };
    *records = (struct text){ 0 };
    intake->pacing.gearbox.least_rate = LEAST_SAMPLES * 1e3 / (double)sink->interval_ms;
}

void cutter_free(struct cutter *cutter)
{
    roster_free(&cutter->roster);
    text_free(&cutter->opening);
}

int64_t cutter_pause_ms(const struct cutter *cutter)
{
    bool is_full = writer_held_records(cutter->intake->writer)->length >= MOST_WINDOW_BYTES;
    return is_full ? 0 : MAX(cutter->due_ms - clock_now_ms(), 0);
}

static bool write_window(struct cutter *cutter, int fd, struct error *error)
{
    struct intake *intake = cutter->intake;
    struct text *records = writer_held_records(intake->writer);
    struct writer *window = writer_new_like(intake->writer, fd, "the samples in memory");
    writer_kernel_records(window, cutter->opening.chars, cutter->opening.length);
    roster_introduce(&cutter->roster, records, window);
    writer_kernel_records(window, records->chars, records->length);
    if (binaries_make_room(intake->binaries))
        roster_doubt(&cutter->roster);
    roster_advance(&cutter->roster, records);
    text_cut(records, 0);

    CLEANUP(tasks_free) struct tasks processes = { 0 };
    roster_list(&cutter->roster, &processes);
    charges_cut(cutter->charges, &processes, window);
    jit_recorder_copy_log(intake->jit, window);
    if (intake->sees_kernel)
        kernel_keeper_write(&intake->kernel, intake->counts.samples - cutter->samples_before, window,
                            cutter->notes);
    kernel_keeper_forget_samples(&intake->kernel);
    cutter->samples_before = intake->counts.samples;
    bool written = writer_finish(window, error);
    writer_free(window);
    return written;
}

static void pass_notes(struct cutter *cutter, struct notes *to)
{
    struct notes *notes = cutter->notes;
    VEC_EACH(note, &notes->list)
        notes_add(to, note->level, "%s", note->text);
    while (notes->list.count > cutter->lasting_notes)
        free(notes->list.items[--notes->list.count].text);
}

static void renew_in_time(struct cutter *cutter)
{
    struct intake *intake = cutter->intake;
    if (clock_now_ms() - cutter->renewed_ms < RENEWAL_MS &&
        jit_recorder_log_size(intake->jit) < MOST_CODE_LOG_BYTES)
        return;
    cutter->renewed_ms = clock_now_ms();
    uint64_t turns = intake->sleepers.turns;
    sleepers_free(&intake->sleepers);
    intake->sleepers = (struct sleepers){ .waiters.jit = intake->jit, .turns = turns };
    jit_recorder_forget(intake->jit);
    tree_filter_free(&intake->tree);
    process_maps_sweep(&intake->maps);
    roster_remind(&cutter->roster);
}

bool cutter_cut(struct cutter *cutter, bool is_last, struct error *error)
{
    int64_t interval = cutter->sink->interval_ms, now = clock_now_ms();
    struct live_window window = { memfd_create("c2c-window", MFD_CLOEXEC), clock_now_ns(CLOCK_REALTIME),
                                  now - cutter->began_ms, is_last };
    cutter->began_ms = now;
    /* After a delay, the next window is not cut short to keep the beat. */
    cutter->due_ms = (llabs(now - cutter->due_ms) < interval / 4 ? cutter->due_ms : now) + interval;
    sleepers_report(&cutter->intake->sleepers, cutter->notes);
    watcher_finish(cutter->intake->watcher);
    bool written = window.fd >= 0
                       ? write_window(cutter, window.fd, error)
                       : error_set(error, "cannot keep the samples in memory: %s", strerror(errno));
    if (!written) {
        window_free(&window);
        return error_hint(error, "check the limits on memory, open files and file size (`ulimit -a`)");
    }
    pass_notes(cutter, &window.notes);
    cutter->sink->take(cutter->sink, &window);
    renew_in_time(cutter);
    return true;
}
