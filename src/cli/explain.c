#include "cli/explain.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "view/findings_json.h"
#include "view/findings_text.h"

struct report_format {
    const char *name, *suffix;
    void (*print)(FILE *out, const struct explanation *explanation, const struct explain *explain);
};

static void print_text(FILE *out, const struct explanation *explanation, const struct explain *explain)
{
    struct text_style style = { .colour = command_wants_colour(fileno(out)), .layout = explain->layout };
    findings_print(out, explanation, style);
}

static void print_json(FILE *out, const struct explanation *explanation, const struct explain *explain)
{
    findings_print_json(out, explanation);
}

static const struct report_format formats[] = {
    { "text", ".txt", print_text },
    { "json", ".json", print_json },
};

enum option_id {
    FORMAT,
    OUTPUT_REPORT,
    MIN_PERCENT,
    TOP,
    DOUBLE_LINES,
    LAYOUT,
};

static const struct option_spec specs[] = {
    { FORMAT, 0, "format", "FORMAT", "text or json (default: by the report's suffix, else text)" },
    { OUTPUT_REPORT, 0, "output-report", "FILE", "write the findings there, not to standard output" },
    { MIN_PERCENT, 0, "min-percent", "PERCENT", "leave out findings that cost less (default: 1)" },
    { TOP, 0, "top", "N", "show only the N costliest findings" },
    { DOUBLE_LINES, 0, "double-cl", NULL, "judge pairs of lines, which some CPUs fetch together" },
    { LAYOUT, 0, "layout", NULL, "draw each type with its lines and holes, and who uses each field" },
    { 0 },
};

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct explain *explain = context;
    uint64_t number;
    switch ((enum option_id)id) {
    case FORMAT:
        for (explain->format = formats; explain->format < formats + ARRAY_SIZE(formats); explain->format++)
            if (strcmp(value, explain->format->name) == 0)
                return true;
        return error_set(error, "choose text or json");
    case OUTPUT_REPORT:
        explain->output_path = value;
        break;
    case MIN_PERCENT:
        return text_to_double(value, 0, 100, &explain->options.min_percent) ||
               error_set(error, "expected a number from 0 to 100");
    case TOP:
        if (!text_to_u64(value, 1, SIZE_MAX, &number))
            return error_set(error, "expected a whole number above 0");
        explain->options.top = number;
        break;
    case DOUBLE_LINES:
        explain->options.double_lines = true;
        break;
    case LAYOUT:
        explain->layout = true;
        break;
    }
    return true;
}

struct option_group explain_output_options(struct explain *explain)
{
    return (struct option_group){ "Findings", specs, set_option, explain };
}

static const struct report_format *chosen_format(const struct explain *explain)
{
    if (explain->format)
        return explain->format;
    for (size_t i = 0; explain->output_path && i < ARRAY_SIZE(formats); i++)
        if (text_ends_with(explain->output_path, formats[i].suffix))
            return &formats[i];
    return &formats[0];
}

int explain_check(const struct explain *explain, const struct command *command)
{
    const char *path = input_path(&explain->input);
    if (output_would_replace(explain->output_path, path))
        return command_misuse(command, "--output-report would replace the recording %s", path);
    struct error error;
    return output_check(explain->output_path, &error) ? STATUS_CONTINUE : command_fail(&error);
}

static bool load(struct explain *explain, struct explanation *explanation, struct error *error)
{
    AUTO_TRACE struct trace *trace = input_open(&explain->input, input_path(&explain->input), error);
    return trace && trace_require_addresses(trace, error) &&
           explanation_make(explanation, trace, &explain->options, error);
}

static bool write_report(const struct explain *explain, const struct explanation *explanation,
                         struct error *error)
{
    struct output output = { 0 };
    if (!output_open(&output, explain->output_path, error))
        return false;
    chosen_format(explain)->print(output.stream, explanation, explain);
    return output_close(&output, error);
}

int explain_run(struct explain *explain)
{
    CLEANUP(explanation_free) struct explanation explanation = { 0 };
    struct error error;
    bool loaded = load(explain, &explanation, &error);
    input_flush(&explain->input);
    return loaded && write_report(explain, &explanation, &error) ? STATUS_DONE : command_fail(&error);
}

void explain_free(struct explain *explain)
{
    input_free(&explain->input);
}

static int explain_main(int argc, char **argv)
{
    CLEANUP(explain_free) struct explain explain = EXPLAIN_INIT;
    const struct option_group groups[] = {
        explain_output_options(&explain),
        input_selection_options(&explain.input),
        input_reading_options(&explain.input),
    };
    int status = command_parse(&explain_command, groups, ARRAY_SIZE(groups), argc, argv, NULL);
    if (status == STATUS_CONTINUE)
        status = explain_check(&explain, &explain_command);
    return status == STATUS_CONTINUE ? explain_run(&explain) : status;
}

const struct command explain_command = {
    .name = "explain",
    .summary = "say what is contended in a recording, what it costs and how to fix it",
    .arguments = "[options]",
    .description =
        "Finds the data that threads contend for. Each finding gives a verdict (false sharing, true\n"
        "sharing, mixed or unknown), its cost, the variable, fields, threads and code, and a fix.\n",
    .examples = "  c2c explain                  the findings in perf.data\n"
                "  c2c explain --format json    for a script\n",
    .main = explain_main,
};
