#include "record/command/shutdown.h"

#include "base/clock.h"
#include "base/text.h"
#include "record/host/sysfs.h"
#include "record/host/tasks.h"

#include <poll.h>
#include <unistd.h>

enum {
    QUIET_WAIT_MS = 2000,
    LONGER_WAIT_MS = 8000, /* for what does not ignore the signal */
    LOOK_PAUSE_MS = 50,
    MOST_NAMED = 10,
};

struct shutdown {
    struct child *child;
    const struct signals *signals;
    VEC(int32_t) running;
};

static char *status_of(int32_t tid, const char *key)
{
    AUTO_FREE char *status = task_file(tid, "status");
    return keyed_value(status, key);
}

static bool thread_runs(int32_t tid)
{
    AUTO_FREE char *state = status_of(tid, "State");
    return state && *state != 'Z' && *state != 'X';
}

/* Those that were found before count too, since they may have lost their parents. */
static void find_running(struct shutdown *shutdown)
{
    const struct child *child = shutdown->child;
    CLEANUP(tasks_free) struct tasks tasks = { 0 };
    if (child_runs(child))
        VEC_PUSH(&shutdown->running, child->pid);
    VEC_EACH(pid, &shutdown->running)
        VEC_PUSH(&tasks.list, (struct task){ *pid, *pid });
    if (child->adopts_orphans)
        VEC_PUSH(&shutdown->running, getpid());
    tasks_add_descendants(&tasks, shutdown->running.items, shutdown->running.count);
    shutdown->running.count = 0;
    int32_t last = 0;
    VEC_EACH(task, &tasks.list) {
        bool is_command = task->pid == child->pid && child_runs(child);
        if (task->pid != last && task->pid != child->original && (is_command || thread_runs(task->tid)))
            VEC_PUSH(&shutdown->running, last = task->pid);
    }
}

/* False if a signal ended the wait. */
static bool wait_for_all(struct shutdown *shutdown, int timeout_ms)
{
    bool is_interrupted = false;
    for (int64_t ends = clock_now_ms() + timeout_ms;
         shutdown->running.count && !is_interrupted && clock_now_ms() < ends; find_running(shutdown)) {
        poll(&(struct pollfd){ shutdown->signals->fd, POLLIN, 0 }, 1, LOOK_PAUSE_MS);
        is_interrupted = child_check_signals(shutdown->child, shutdown->signals);
    }
    return !is_interrupted;
}

static bool any_heeds_termination(const struct shutdown *shutdown)
{
    VEC_EACH(pid, &shutdown->running) {
        AUTO_FREE char *ignored = status_of(*pid, "SigIgn");
        if (ignored && !(strtoull(ignored, NULL, 16) >> (SIGTERM - 1) & 1))
            return true;
    }
    return false;
}

static char *name_running(const struct shutdown *shutdown)
{
    CLEANUP(text_free) struct text names = { 0 };
    for (size_t i = 0; i < MIN(shutdown->running.count, (size_t)MOST_NAMED); i++) {
        AUTO_FREE char *name = status_of(shutdown->running.items[i], "Name");
        text_printf(&names, "%s%s (pid %d)", i ? ", " : "", name ? name : "?", shutdown->running.items[i]);
    }
    if (shutdown->running.count > MOST_NAMED)
        text_printf(&names, " and %zu more", shutdown->running.count - MOST_NAMED);
    return text_printable(text_string(&names));
}

/* The command comes first, so that a shell does not go on to its next line when its child ends. */
static void terminate_all(const struct shutdown *shutdown)
{
    struct child *child = shutdown->child;
    child->was_terminated = child_runs(child) && kill(child->pid, SIGTERM) == 0;
    VEC_EACH(pid, &shutdown->running)
        if (*pid != child->pid)
            kill(*pid, SIGTERM);
}

void shutdown_command(struct child *child, const struct signals *signals,
                      void (*announce)(const char *message))
{
    struct shutdown shutdown = { child, signals };
    child_reap(child);
    find_running(&shutdown);
    terminate_all(&shutdown);
    if (wait_for_all(&shutdown, QUIET_WAIT_MS) && any_heeds_termination(&shutdown)) {
        AUTO_FREE char *names = name_running(&shutdown);
        AUTO_FREE char *message =
            xasprintf("the recording is finished; waiting up to %d s, or until Ctrl-C, for %s to shut down",
                      LONGER_WAIT_MS / 1000, names);
        announce(message);
        wait_for_all(&shutdown, LONGER_WAIT_MS);
    }
    child_reap(child);
    if (shutdown.running.count) {
        AUTO_FREE char *names = name_running(&shutdown);
        AUTO_FREE char *message = xasprintf("still running after SIGTERM, and left to run: %s", names);
        announce(message);
    }
    VEC_FREE(&shutdown.running);
}
