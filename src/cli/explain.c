#include "cli/explain.h"

#include "base/text.h"
#include "cli/commands.h"
#include "cli/limit.h"
#include "cli/load.h"
#include "cli/output.h"
#include "compare/merge.h"
#include "findings/blindness.h"
#include "findings/json.h"
#include "view/findings/csv.h"
#include "view/findings/folded.h"
#include "view/findings/html.h"
#include "view/findings/patch.h"
#include "view/findings/pprof.h"
#include "view/findings/prometheus.h"
#include "view/findings/sarif.h"
#include "view/findings/text.h"

#include <unistd.h>

struct report_format {
    const char *name, *suffix;
    void (*print)(FILE *out, const struct explanation *explanation, struct explain *explain);
    bool tells_blindness; /* else an empty report would pass for a clean one */
};

static void print_text(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    struct text_style style = { .colour = command_wants_colour(fileno(out)), .layout = explain->layout };
    findings_print(out, explanation, style);
}

static void print_json(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_json(out, explanation);
}

static void print_csv(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_csv(out, explanation);
}

static void print_html(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_html(out, explanation, &explain->input.sources);
}

static void print_pprof(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_pprof(out, explanation);
}

static void print_folded(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_folded(out, explanation);
}

static void print_prometheus(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_prometheus(out, explanation);
}

static void print_patch(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_patch(out, explanation, &explain->input.sources, &explain->input.notes);
    input_flush(&explain->input);
}

static void print_sarif(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    findings_print_sarif(out, explanation, &explain->input.sources);
}

static const struct report_format formats[] = {
    { "text", ".txt", print_text, true },
    { "json", ".json", print_json, true },
    { "csv", ".csv", print_csv, false },
    { "html", ".html", print_html, true },
    { "pprof", ".pb.gz", print_pprof, false },
    { "patch", ".patch", print_patch, false },
    { "sarif", ".sarif", print_sarif, false },
    { "folded", ".folded", print_folded, false },
    { "prometheus", ".prom", print_prometheus, true },
};

#define FORMAT_NAMES "text, json, csv, html, pprof, folded, prometheus, patch or sarif"

enum option_id {
    FORMAT,
    OUTPUT_REPORT,
    MIN_PERCENT,
    TOP,
    DOUBLE_LINES,
    LAYOUT,
};

static const struct option_spec specs[] = {
    { FORMAT, 0, "format", "FORMAT", FORMAT_NAMES " (default: by the report's suffix, else text)" },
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
        return error_set(error, "choose " FORMAT_NAMES);
    case OUTPUT_REPORT:
        explain->output_path = value;
        break;
    case MIN_PERCENT:
        return limit_parse_percent(value, &explain->options.min_percent, error);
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

static const struct report_format *format_by_suffix(const char *path)
{
    for (size_t i = 0; path && i < ARRAY_SIZE(formats); i++)
        if (text_ends_with(path, formats[i].suffix))
            return &formats[i];
    return NULL;
}

bool explain_names_report(const char *path)
{
    return format_by_suffix(path) != NULL;
}

static const struct report_format *chosen_format(const struct explain *explain)
{
    const struct report_format *format =
        explain->format ? explain->format : format_by_suffix(explain->output_path);
    return format ? format : &formats[0];
}

const char *explain_format_name(const struct explain *explain)
{
    return chosen_format(explain)->name;
}

void explain_print(FILE *out, const struct explanation *explanation, struct explain *explain)
{
    chosen_format(explain)->print(out, explanation, explain);
}

static size_t input_count(const struct explain *explain)
{
    return MAX(explain->input.paths.count, 1);
}

static const char *nth_input(const struct explain *explain, size_t index)
{
    return explain->input.paths.count ? explain->input.paths.items[index] : input_path(&explain->input);
}

int explain_check(const struct explain *explain, const struct command *command)
{
    for (size_t i = 0; i < input_count(explain); i++)
        if (output_would_replace(explain->output_path, nth_input(explain, i)))
            return command_misuse(command, "--output-report would replace the input %s",
                                  nth_input(explain, i));
    if (chosen_format(explain)->print == print_pprof && output_is_standard(explain->output_path) &&
        isatty(STDOUT_FILENO))
        return command_misuse(command, "a pprof profile is not for a terminal: add --output-report FILE");
    struct error error;
    return output_check(explain->output_path, &error) ? limit_check(&explain->gate, command)
                                                      : command_fail(&error);
}

/* The gate and the gain see what is not shown, and findings that are cheap in each input may add up. */
static struct explain_options options_for_loading(const struct explain *explain)
{
    struct explain_options options = explain->options;
    options.sources = &explain->input.sources;
    if (explain->gate.active)
        options.min_percent = MIN(options.min_percent, MIN(explain->gate.limit, DIFF_LEAST_PERCENT));
    if (explain->gain)
        options.min_percent = MIN(options.min_percent, EXPLAIN_DEFAULTS.min_percent);
    if (input_count(explain) > 1)
        options.min_percent = 0;
    if (explain->gate.active || explain->gain || input_count(explain) > 1)
        options.top = 0;
    return options;
}

static bool write_report(struct explain *explain, const struct explanation *whole, struct error *error)
{
    CLEANUP(explanation_free) struct explanation shown = *whole;
    shown.arena = (struct arena){ 0 };
    explanation_trim(&shown, &explain->options);
    struct output output = { 0 };
    if (!output_open(&output, explain->output_path, error))
        return false;
    explain_print(output.stream, &shown, explain);
    return output_close(&output, error);
}

static int explain_into(struct explain *explain, struct explanation *runs, size_t count)
{
    struct error error;
    struct explain_options options = options_for_loading(explain);
    for (size_t i = 0; i < count; i++)
        if (!load_findings(&runs[i], &explain->input, nth_input(explain, i), &options, &error))
            return command_fail(&error);
    CLEANUP(explanation_free) struct explanation merged = { 0 };
    if (count > 1 && !merge_explanations(&merged, runs, count, &error))
        return command_fail(&error);
    struct explanation *whole = count > 1 ? &merged : runs;
    int interrupted = explain->gain ? gain_measure(explain->gain, whole) : STATUS_DONE;
    if (whole->gain_reason && !chosen_format(explain)->tells_blindness)
        notes_add(&explain->input.notes, NOTE_WARNING, "the gain was not measured: %s", whole->gain_reason);
    gate_weigh_run(&explain->gate, whole);
    for (size_t i = 0; i < count; i++)
        if (runs[i].blindness && (count > 1 || !chosen_format(explain)->tells_blindness))
            notes_add(&explain->input.notes, NOTE_WARNING, "%s could not show contention: %s", runs[i].source,
                      blindness_words(&runs[i]));
    input_flush(&explain->input);
    if (!write_report(explain, whole, &error))
        return command_fail(&error);
    return interrupted ?: limit_judge_findings(&explain->gate, whole, runs, count);
}

int explain_run(struct explain *explain)
{
    size_t count = input_count(explain);
    AUTO_FREE struct explanation *runs = xcalloc(count, sizeof *runs);
    int status = explain_into(explain, runs, count);
    for (size_t i = 0; i < count; i++)
        explanation_free(&runs[i]);
    return status;
}

void explain_free(struct explain *explain)
{
    gate_free(&explain->gate);
    input_free(&explain->input);
}

static int explain_main(int argc, char **argv)
{
    CLEANUP(explain_free) struct explain explain = EXPLAIN_INIT;
    const struct option_group groups[] = {
        explain_output_options(&explain),
        limit_finding_options(&explain.gate),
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
        "Finds the data that threads contend for. Each finding gives a verdict (false sharing, true "
        "sharing,\n"
        "mixed or unknown), its cost, the variable, fields, threads and code, and a fix. An input is a\n"
        "recording, or what --format json saved. The findings of several -i are merged.\n",
    .examples = "  c2c explain                                 the findings in perf.data\n"
                "  c2c explain --format html > findings.html   as a page\n"
                "  c2c explain --fail-over 5                   in CI: no false sharing over 5%\n"
                "  c2c explain -i web1.json -i web2.json       several machines together\n",
    .main = explain_main,
};
