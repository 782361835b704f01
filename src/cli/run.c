#include "cli/commands.h"
#include "cli/explain.h"
#include "cli/limit.h"
#include "cli/record.h"

#include <sys/stat.h>

/* Whatever would stop the explaining must show before the recording, or it costs the user a run. */
static int check_explaining(const char *recording, struct explain *explain)
{
    if (explain_names_report(recording))
        return command_misuse(&run_command,
                              "-o names the recording; for the findings, use --output-report %s", recording);
    struct stat file;
    struct error error;
    if (stat(recording, &file) == 0 && S_ISCHR(file.st_mode)) {
        error_set(&error, "%s: a recording cannot be read back from a device", recording);
        error_hint(&error, "name a regular file with -o");
        return command_fail(&error);
    }
    int status = explain_check(explain, &run_command);
    if (status == STATUS_CONTINUE && !symbols_check_options(&explain->input.options.symbols, &error))
        return command_fail(&error);
    return status;
}

/* By now, the names may be those of another run's files. */
static int explain_held(const struct destination *destination, struct explain *explain)
{
    explain->input.paths.items[0] = destination->name;
    input_hold(&explain->input.options, destination);
    int status = explain_run(explain);
    input_release(&explain->input.options);
    return status;
}

static int record_and_explain(const struct record_request *request, struct explain *explain,
                              struct gain_request *gain)
{
    VEC_PUSH(&explain->input.paths, request->options.output);
    explain->input.verbose = request->verbose;
    explain->input.quiet = request->quiet;
    int status = check_explaining(request->options.output, explain);
    if (status != STATUS_CONTINUE)
        return status;
    CLEANUP(destination_free) struct destination destination = { 0 };
    if (gain->pairs) {
        explain->gain = gain;
        gain->standard_input = standard_input_watch();
    }
    gain->first = record_perform(request, &destination);
    status = gain->first.recorded ? explain_held(&destination, explain) : STATUS_DONE;
    if (gain->pairs)
        standard_input_free(&gain->standard_input);
    return gain->first.status ?: status;
}

static int run_main(int argc, char **argv)
{
    CLEANUP(record_request_free) struct record_request request = { 0 };
    CLEANUP(explain_free) struct explain explain = EXPLAIN_INIT;
    struct gain_request gain = { .record = &request, .input = &explain.input };
    const struct option_group groups[] = {
        record_options(&request),
        explain_output_options(&explain),
        gain_options(&gain),
        limit_finding_options(&explain.gate),
        input_filter_options(&explain.input),
        input_reading_options(&explain.input),
    };
    int status = record_parse(&run_command, groups, ARRAY_SIZE(groups), argc, argv, &request);
    if (status == STATUS_CONTINUE)
        status = gain_check(&gain);
    return status == STATUS_CONTINUE ? record_and_explain(&request, &explain, &gain) : status;
}

const struct command run_command = {
    .name = "run",
    .summary = "record a program and explain what its threads contend for",
    .arguments = "[options] [--] COMMAND [ARGUMENT...]",
    .description =
        "`c2c record` and `c2c explain` in one step. The recording is kept. The findings follow the\n"
        "command's own output, unless --output-report sends them to a file. Ctrl-C ends the recording, and\n"
        "what was recorded is explained. A command that fails passes on its exit status.\n",
    .examples =
        "  c2c run -- ./app                               find what ./app contends for\n"
        "  c2c run -g --heap -- ./app                     with callers, and heap blocks by name\n"
        "  c2c run --gain -- ./app                        repeat it, to measure what each fix would save\n"
        "  c2c run --output-report found.html -- ./app    as a page\n"
        "  c2c run --fail-over 5 -- ./app                 in CI: no false sharing over 5%\n"
        "  c2c run -p 4711 --duration 10                  ten seconds of a running process\n",
    .runs_program = true,
    .main = run_main,
};
