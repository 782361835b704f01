#include "cli/top_analyst.h"

#include "base/file.h"
#include "diagnose/diagnose.h"
#include "symbols/store.h"

struct analyst {
    struct analyst_setup setup;
    struct binary_store binaries;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_changed;
    struct live_window waiting; /* its fd is -1 for none */
    bool is_finishing;
};

static bool explain_window(struct analyst *analyst, const struct live_window *window,
                           struct interval *interval, struct error *error)
{
    const struct explain *explain = analyst->setup.explain;
    AUTO_FREE char *path = file_descriptor_path(window->fd);
    struct trace_options reading = explain->input.options;
    reading.path = "c2c top";
    reading.held_recording = path;
    reading.symbols.store = &analyst->binaries;
    reading.jobs = reading.jobs ?: 1;
    reading.verbose = explain->input.verbose;
    interval->sources =
        (struct source_access){ explain->input.sources.symfs, explain->input.sources.directory };
    struct explain_options judging = explain->options;
    judging.sources = &interval->sources;
    AUTO_TRACE struct trace *trace = trace_open(&reading, &interval->notes, error);
    if (!trace || !diagnose(&interval->explanation, trace, &judging, error))
        return false;
    symbols_add_source_paths(trace->symbols, &interval->sources);
    interval->explanation.command = analyst->setup.command;
    if (interval->explanation.blindness == BLIND_TOO_SHORT)
        interval->explanation.blindness_reason =
            "it hardly ran in this interval; give it more work, or use a longer --interval";
    return true;
}

static bool await_window(struct analyst *analyst, struct live_window *window)
{
    pthread_mutex_lock(&analyst->lock);
    while (analyst->waiting.fd < 0 && !analyst->is_finishing)
        pthread_cond_wait(&analyst->has_changed, &analyst->lock);
    *window = analyst->waiting;
    analyst->waiting = (struct live_window){ .fd = -1 };
    pthread_mutex_unlock(&analyst->lock);
    return window->fd >= 0;
}

static void *analyse(void *context)
{
    struct analyst *analyst = context;
    for (struct live_window window; await_window(analyst, &window);) {
        struct interval *interval = interval_new();
        interval->ended = window.ended;
        VEC_EACH(note, &window.notes.list)
            notes_add(&interval->notes, note->level, "%s", note->text);
        struct error error = { 0 };
        bool is_explained = explain_window(analyst, &window, interval, &error);
        window_free(&window);
        analyst->setup.deliver(analyst->setup.context, is_explained ? interval : NULL, &error);
        interval_release(interval);
    }
    return NULL;
}

struct analyst *analyst_start(struct analyst_setup setup, struct error *error)
{
    struct analyst *analyst = xmalloc(sizeof *analyst);
    *analyst = (struct analyst){ setup, .lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_changed = PTHREAD_COND_INITIALIZER, .waiting.fd = -1 };
    int failure = pthread_create(&analyst->thread, NULL, analyse, analyst);
    if (!failure)
        return analyst;
    free(analyst);
    error_set(error, "cannot start a thread: %s", strerror(failure));
    return NULL;
}

void analyst_give(struct analyst *analyst, struct live_window *window)
{
    pthread_mutex_lock(&analyst->lock);
    struct live_window stale = analyst->waiting;
    if (stale.fd >= 0)
        notes_add(&window->notes, NOTE_WARNING,
                  "intervals before this one were left out, since explaining or writing one took longer than "
                  "the next; use a longer --interval, or -j");
    analyst->waiting = *window;
    pthread_cond_signal(&analyst->has_changed);
    pthread_mutex_unlock(&analyst->lock);
    window_free(&stale);
}

void analyst_finish(struct analyst *analyst)
{
    if (!analyst)
        return;
    pthread_mutex_lock(&analyst->lock);
    analyst->is_finishing = true;
    pthread_cond_signal(&analyst->has_changed);
    pthread_mutex_unlock(&analyst->lock);
    pthread_join(analyst->thread, NULL);
    binary_store_free(&analyst->binaries);
    free(analyst);
}
