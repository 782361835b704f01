#include "trial/runner.h"

#include "base/clock.h"
#include "base/file.h"
#include "record/command/shutdown.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STREAM_COUNT = 3,
    SHOWN_BYTES = 2000,
    SHOWN_LINES = 12,
};

/* c2c's own standard streams, while a child that is being made gets others. */
struct own_streams {
    int fds[STREAM_COUNT];
};

bool runner_open(struct runner *runner, bool shows_output, void (*announce)(const char *message),
                 struct error *error)
{
    *runner = (struct runner){
        .signals.fd = -1, .input = standard_input_watch(), .output = -1, .announce = announce
    };
    return (shows_output || (runner->output = file_temporary(error)) >= 0) &&
           signals_hold(&runner->signals, error);
}

void runner_close(struct runner *runner)
{
    signals_release(&runner->signals);
    standard_input_free(&runner->input);
    file_close(&runner->output);
}

static struct own_streams divert_streams(const struct runner *runner, bool gives_input)
{
    fflush(NULL);
    struct own_streams own;
    for (int fd = 0; fd < STREAM_COUNT; fd++)
        own.fds[fd] = fcntl(fd, F_DUPFD_CLOEXEC, STREAM_COUNT);
    AUTO_CLOSE int input =
        standard_input_again(gives_input ? &runner->input : &(struct standard_input){ -1 });
    bool is_kept =
        runner->output >= 0 && ftruncate(runner->output, 0) == 0 && lseek(runner->output, 0, SEEK_SET) == 0;
    dup2(input, STDIN_FILENO);
    dup2(is_kept ? runner->output : STDERR_FILENO, STDOUT_FILENO);
    dup2(STDOUT_FILENO, STDERR_FILENO);
    return own;
}

static void restore_streams(struct own_streams *own)
{
    for (int fd = 0; fd < STREAM_COUNT; fd++) {
        dup2(own->fds[fd], fd);
        file_close(&own->fds[fd]);
    }
}

static bool may_go_on(struct runner *runner, struct error *error)
{
    runner->interrupted |= child_check_signals(&(struct child){ 0 }, &runner->signals);
    return !runner->interrupted || error_set(error, "interrupted");
}

static bool finish(struct runner *runner, struct child *child, const char *name, double limit,
                   struct finished_run *run, struct error *error)
{
    int64_t began = clock_now_ns(CLOCK_MONOTONIC);
    if (!child_start(child, name, false, error))
        return false;
    int limit_ms = limit > 0 ? (int)MIN(limit * 1000, INT_MAX) : -1;
    runner->interrupted |= !child_wait(child, &runner->signals, limit_ms);
    *run = (struct finished_run){ child->status, (double)(clock_now_ns(CLOCK_MONOTONIC) - began) / 1e9,
                                  child_runs(child) };
    if (runner->interrupted || child_runs(child))
        shutdown_command(child, &runner->signals, runner->announce);
    runner->interrupted |= child->saw_interrupt;
    if (!may_go_on(runner, error))
        return false;
    if (!child_runs(child))
        return true;
    error_set(error, "%s does not end", name);
    return error_hint(error, "end it yourself, with `kill -9 %d`", child->pid);
}

static bool run_command(struct runner *runner, char *const *command, bool gives_input, double limit,
                        struct finished_run *run, struct error *error)
{
    if (!may_go_on(runner, error))
        return false;
    CLEANUP(child_free) struct child child = { 0 };
    struct own_streams own = divert_streams(runner, gives_input);
    bool is_ready = child_prepare(&child, &(struct record_options){ command }, (char *[]){ NULL },
                                  &runner->signals, error);
    restore_streams(&own);
    return is_ready && finish(runner, &child, command[0], limit, run, error);
}

bool runner_run(struct runner *runner, char *const *command, double limit, struct finished_run *run,
                struct error *error)
{
    return run_command(runner, command, true, limit, run, error);
}

bool runner_run_line(struct runner *runner, const char *line, double limit, struct finished_run *run,
                     struct error *error)
{
    return run_command(runner, (char *const *)(const char *[]){ "/bin/sh", "-c", line, NULL }, false, limit,
                       run, error);
}

/* The recorder holds the signals itself, and raises a limit that later children would inherit. */
bool runner_record(struct runner *runner, const struct record_options *options,
                   struct destination *destination, struct notes *notes, struct error *error)
{
    if (!may_go_on(runner, error))
        return false;
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    signals_release(&runner->signals);
    struct own_streams own = divert_streams(runner, true);
    struct recorder *recorder = recorder_open(options, destination, notes, error);
    restore_streams(&own);
    struct record_result result = { 0 };
    bool recorded = recorder && recorder_run(recorder, runner->announce, &result, error);
    if (recorder)
        recorder_close(recorder);
    setrlimit(RLIMIT_NOFILE, &files);
    runner->interrupted |= result.interrupted;
    if (recorded && !result.interrupted && result.command_status)
        notes_add(notes, NOTE_WARNING, "the command ends with status %d", result.command_status);
    return signals_hold(&runner->signals, error) && recorded && may_go_on(runner, error);
}

char *runner_last_output(const struct runner *runner)
{
    char bytes[SHOWN_BYTES + 1] = "";
    uint64_t size = file_size(runner->output);
    file_read_at(runner->output, bytes, SHOWN_BYTES, size - MIN(size, (uint64_t)SHOWN_BYTES));
    const char *start = bytes + strlen(bytes);
    for (unsigned lines = 0; start > bytes && (start[-1] != '\n' || lines++ < SHOWN_LINES);)
        start--;
    return text_printable_lines(start);
}
