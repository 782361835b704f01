#include "cli/commands.h"
#include "cli/output.h"
#include "cli/record.h"
#include "cli/top_analyst.h"
#include "cli/top_output.h"
#include "cli/top_streams.h"
#include "record/recorder.h"
#include "view/browser/browser.h"
#include "view/top/monitor.h"

#include <math.h>
#include <unistd.h>

#define SHORTEST_INTERVAL 0.05
#define LONGEST_INTERVAL 3600.0

enum {
    DEFAULT_INTERVAL_MS = 2000,
    SLIVER_PART =
        4, /* of an interval: a shorter rest at the end would only replace a report by a blind one */
};

struct top {
    struct window_sink sink; /* first, for its functions */
    struct record_request request;
    struct explain explain;
    struct top_streams streams;
    struct analyst *analyst;
    struct monitor *monitor; /* or NULL */
    bool has_given;          /* a window to the analyst */
    /* The analyst's, until it has finished. */
    struct interval *latest;
    bool has_failed;
    struct error failure;
};

static const struct option_spec specs[] = {
    { 0, 0, "interval", "SECONDS", "the time that each report is about (default: 2)" },
    { 0 },
};

static bool set_interval(void *context, int id, const char *value, struct error *error)
{
    struct window_sink *sink = context;
    double seconds;
    if (!text_to_double(value, SHORTEST_INTERVAL, LONGEST_INTERVAL, &seconds))
        return error_set(error, "expected seconds from %g to %g", SHORTEST_INTERVAL, LONGEST_INTERVAL);
    sink->interval_ms = llround(seconds * 1000);
    return true;
}

static void take_window(struct window_sink *sink, struct live_window *window)
{
    struct top *top = (struct top *)sink;
    top_streams_trim(&top->streams);
    if (window->is_last && top->has_given && window->length_ms < sink->interval_ms / SLIVER_PART)
        window_free(window);
    else
        analyst_give(top->analyst, window);
    top->has_given = true;
}

static void leave_screen(struct window_sink *sink)
{
    monitor_stop(((struct top *)sink)->monitor);
}

static void deliver(void *context, struct interval *interval, const struct error *error)
{
    struct top *top = context;
    if (top->has_failed)
        return;
    if (!interval) {
        top->failure = *error;
    } else if (top->monitor) {
        monitor_add(top->monitor, interval);
    } else {
        top_output_notes(&top->explain, interval, top->latest);
    }
    top->has_failed =
        !interval || (!top->monitor && !top_output_write(&top->explain, interval, &top->failure));
    if (top->has_failed || (!top->monitor && ferror(stdout)))
        top->sink.has_enough = true;
    interval_release(top->latest);
    top->latest = interval ? interval_hold(interval) : NULL;
}

static char *save(void *context, struct interval *interval, bool as_page)
{
    return top_output_save(interval, as_page);
}

static void quit(void *context)
{
    ((struct top *)context)->sink.has_enough = true;
}

/* A name that survives a restart; NULL for the whole machine. */
static char *name_program(const struct record_options *options)
{
    if (options->all_cpus)
        return NULL;
    if (!options->pids.count)
        return text_printable(text_basename(options->command[0]));
    AUTO_FREE char *name = task_file(options->pids.items[0], "comm");
    return name ? text_printable(strsep(&(char *){ name }, "\n")) : NULL;
}

static bool start_threads(struct top *top, const char *program, bool has_screen, struct error *error)
{
    struct monitor_setup setup = { program ?: "all processes", command_wants_colour(STDOUT_FILENO), save,
                                   quit, top };
    if (has_screen && !(top->monitor = monitor_open(setup, error)))
        return false;
    top->analyst = analyst_start((struct analyst_setup){ &top->explain, program, deliver, top }, error);
    return top->analyst;
}

/* A screen that was not left by a key is replaced by its last interval, as text. */
static int conclude(struct top *top)
{
    if (top->monitor && top->latest && !top->sink.has_enough) {
        top_output_notes(&top->explain, top->latest, NULL);
        top_output_write(&top->explain, top->latest, &top->failure);
    }
    interval_release(top->latest);
    monitor_free(top->monitor);
    return top->has_failed ? command_fail(&top->failure) : STATUS_DONE;
}

static int watch(struct top *top, bool has_screen)
{
    const struct record_request *request = &top->request;
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct error error = { 0 };
    struct recorder *recorder = recorder_open(&request->options, NULL, &notes, &error);
    if (!recorder)
        return command_fail(&error);
    AUTO_FREE char *program = name_program(&request->options);
    struct record_result result = { 0 };
    bool succeeded = start_threads(top, program, has_screen, &error) &&
                     recorder_run(recorder, record_announce, &result, &error);
    monitor_stop(top->monitor);
    recorder_close(recorder);
    analyst_finish(top->analyst);
    top_streams_close(&top->streams);
    int status = conclude(top);
    if (!succeeded)
        status = command_fail(&error);
    else if (result.command_status && !request->quiet)
        fprintf(stderr, "c2c: note: the command ended with status %d\n", result.command_status);
    return result.command_status ?: status;
}

static int check_output(const struct explain *explain)
{
    if (output_is_standard(explain->output_path) && !top_output_is_streamed(explain))
        return command_misuse(&top_command, "one %s report cannot follow another: add --output-report FILE",
                              explain_format_name(explain));
    struct error error;
    return output_check(explain->output_path, &error) &&
                   symbols_check_options(&explain->input.options.symbols, &error)
               ? STATUS_CONTINUE
               : command_fail(&error);
}

static int run_top(struct top *top)
{
    struct record_options *options = &top->request.options;
    struct explain *explain = &top->explain;
    explain->input.verbose = top->request.verbose;
    explain->input.quiet = top->request.quiet;
    options->streams = top->streams.fds;
    bool has_screen = !explain->format && !explain->output_path && browser_is_possible();
    bool is_for_programs =
        output_is_standard(explain->output_path) && strcmp(explain_format_name(explain), "text") != 0;
    struct error error;
    int status = top_streams_open(&top->streams, has_screen, is_for_programs, &error) ? watch(top, has_screen)
                                                                                      : command_fail(&error);
    top_streams_close(&top->streams);
    return status;
}

static int top_main(int argc, char **argv)
{
    struct top top = { { DEFAULT_INTERVAL_MS, take_window, leave_screen }, .explain = EXPLAIN_INIT };
    top.request.options.windows = &top.sink;
    const struct option_group groups[] = {
        { "Watching", specs, set_interval, &top.sink },
        record_live_options(&top.request),
        explain_output_options(&top.explain),
        input_reading_options(&top.explain.input),
    };
    int status = record_parse(&top_command, groups, ARRAY_SIZE(groups), argc, argv, &top.request);
    if (status == STATUS_CONTINUE && top.request.list_events)
        status = record_perform(&top.request, NULL).status;
    if (status == STATUS_CONTINUE)
        status = check_output(&top.explain);
    if (status == STATUS_CONTINUE)
        status = run_top(&top);
    explain_free(&top.explain);
    record_request_free(&top.request);
    return status;
}

const struct command top_command = {
    .name = "top",
    .summary = "watch what a running program contends for, every few seconds",
    .arguments = "[options] [-p PID | -a | [--] COMMAND [ARGUMENT...]]",
    .description =
        "Explains each interval as `c2c explain` would, and writes no recording. In a terminal it shows the\n"
        "findings and the account, each with its history; ? lists the keys. With --format, or without a\n"
        "terminal, it prints each interval: JSON as one object a line, with the `time` of its end. With\n"
        "--output-report, each interval replaces the file whole. It ends with its target.\n",
    .examples = "  c2c top -p 4711                             watch a running process\n"
                "  c2c top -- ./app                            start a program, and watch it\n"
                "  c2c top -a --format json >> log.jsonl       log the whole machine\n"
                "  c2c top -p 4711 --output-report c2c.prom    for node_exporter's textfile collector\n",
    .runs_program = true,
    .main = top_main,
};
