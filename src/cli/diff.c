#include "base/text.h"
#include "cli/commands.h"
#include "cli/explain.h"
#include "cli/limit.h"
#include "cli/load.h"
#include "cli/output.h"
#include "compare/merge.h"
#include "view/findings/changes.h"

/* Recordings are explained well below what is listed, so that a finding near that limit is seen in both. */
#define EXPLAINED_PERCENT (DIFF_LEAST_PERCENT / 10)

struct diff_request {
    struct input input;
    struct explain_options options;
    struct gate gate;
    const char *format, *output_path;
    VEC(const char *) paths[SIDE_COUNT];
    struct explanation *parts[SIDE_COUNT]; /* one for each path, where a side has several */
    struct explanation runs[SIDE_COUNT];
    struct diff diff;
};

enum option_id {
    FORMAT,
    OUTPUT_REPORT,
    DOUBLE_LINES,
};

static const struct option_spec side_specs[] = {
    { BEFORE, 0, "before", "FILE", "a run of the earlier program; may be repeated" },
    { AFTER, 0, "after", "FILE", "a run of the later program; may be repeated" },
    { 0 },
};

static bool add_path(void *context, int side, const char *value, struct error *error)
{
    struct diff_request *comparison = context;
    VEC_PUSH(&comparison->paths[side], value);
    return true;
}

static const struct option_spec specs[] = {
    { FORMAT, 0, "format", "FORMAT", "text or json (default: by the report's suffix, else text)" },
    { OUTPUT_REPORT, 0, "output-report", "FILE", "write the changes there, not to standard output" },
    { DOUBLE_LINES, 0, "double-cl", NULL, "judge pairs of lines, which some CPUs fetch together" },
    { 0 },
};

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct diff_request *comparison = context;
    if (id == DOUBLE_LINES)
        return comparison->options.double_lines = true;
    if (id == OUTPUT_REPORT) {
        comparison->output_path = value;
        return true;
    }
    comparison->format = value;
    return strcmp(value, "text") == 0 || strcmp(value, "json") == 0 ||
           error_set(error, "choose text or json");
}

static void comparison_free(struct diff_request *comparison)
{
    diff_free(&comparison->diff);
    for (enum side side = BEFORE; side < SIDE_COUNT; side++) {
        explanation_free(&comparison->runs[side]);
        for (size_t i = 0; comparison->parts[side] && i < comparison->paths[side].count; i++)
            explanation_free(&comparison->parts[side][i]);
        free(comparison->parts[side]);
        VEC_FREE(&comparison->paths[side]);
    }
    gate_free(&comparison->gate);
    input_free(&comparison->input);
}

/* The format that was given, or else the one that the report's suffix asks for. */
static bool wants_json(struct diff_request *comparison)
{
    const char *path = comparison->output_path;
    if (comparison->format)
        return strcmp(comparison->format, "json") == 0;
    if (!path || text_ends_with(path, ".txt"))
        return false;
    if (text_ends_with(path, ".json"))
        return true;
    if (explain_names_report(path))
        notes_add(&comparison->input.notes, NOTE_WARNING,
                  "%s: diff writes only text and JSON, so this file gets text", path);
    return false;
}

static bool write_changes(struct diff_request *comparison, struct error *error)
{
    bool json = wants_json(comparison);
    if (comparison->diff.names_differ)
        notes_add(&comparison->input.notes, NOTE_WARNING,
                  "some findings cannot be compared, as one run lacks names that the other has; build both "
                  "programs with -g, and strip neither");
    input_flush(&comparison->input);
    struct output output = { 0 };
    if (!output_open(&output, comparison->output_path, error))
        return false;
    if (json)
        changes_print_json(output.stream, &comparison->diff);
    else
        changes_print_text(output.stream, &comparison->diff, command_wants_colour(fileno(output.stream)));
    return output_close(&output, error);
}

static bool load_side(struct diff_request *comparison, enum side side, struct error *error)
{
    size_t count = comparison->paths[side].count;
    struct explanation *parts = &comparison->runs[side];
    if (count > 1)
        parts = comparison->parts[side] = xcalloc(count, sizeof *parts);
    for (size_t i = 0; i < count; i++)
        if (!load_findings(&parts[i], &comparison->input, comparison->paths[side].items[i],
                           &comparison->options, error))
            return false;
    return count == 1 || merge_explanations(&comparison->runs[side], parts, count, error);
}

/* One run that is given twice would pass for two that agree. */
static int check_paths(const struct diff_request *comparison, enum side side)
{
    if (!comparison->paths[side].count)
        return command_misuse(&diff_command,
                              "diff needs two files, BEFORE and AFTER, or both --before and --after");
    VEC_EACH(path, &comparison->paths[side]) {
        if (output_would_replace(comparison->output_path, *path))
            return command_misuse(&diff_command, "--output-report would replace the input %s", *path);
        for (const char **earlier = comparison->paths[side].items; earlier < path; earlier++)
            if (strcmp(*earlier, *path) == 0)
                return command_misuse(&diff_command, "%s is given twice on one side: give separate runs",
                                      *path);
    }
    return STATUS_CONTINUE;
}

static int compare(struct diff_request *comparison)
{
    struct error error;
    bool done = output_check(comparison->output_path, &error);
    for (enum side side = BEFORE; done && side < SIDE_COUNT; side++)
        done = load_side(comparison, side, &error);
    for (enum side side = BEFORE; done && side < SIDE_COUNT; side++)
        gate_weigh_side(&comparison->gate, &comparison->runs[side]);
    if (!done || !diff_make(&comparison->diff, comparison->runs, &error) ||
        !write_changes(comparison, &error))
        return command_fail(&error);
    struct side_runs sides[SIDE_COUNT];
    for (enum side side = BEFORE; side < SIDE_COUNT; side++)
        sides[side] = (struct side_runs){ comparison->parts[side] ?: &comparison->runs[side],
                                          comparison->paths[side].count };
    return limit_judge_changes(&comparison->gate, &comparison->diff, sides);
}

static int diff_main(int argc, char **argv)
{
    CLEANUP(comparison_free) struct diff_request comparison = { .options.min_percent = EXPLAINED_PERCENT };
    const struct option_group groups[] = {
        { "Runs", side_specs, add_path, &comparison }, { "Output", specs, set_option, &comparison },
        limit_change_options(&comparison.gate),        input_filter_options(&comparison.input),
        input_reading_options(&comparison.input),
    };
    int first;
    int status = command_parse(&diff_command, groups, ARRAY_SIZE(groups), argc, argv, &first);
    if (status != STATUS_CONTINUE)
        return status;
    if (first < argc && (comparison.paths[BEFORE].count || comparison.paths[AFTER].count))
        return command_misuse(
            &diff_command, "%s is on neither side: each file needs its own --before or --after", argv[first]);
    for (enum side side = BEFORE; argc - first == SIDE_COUNT && side < SIDE_COUNT; side++)
        VEC_PUSH(&comparison.paths[side], argv[first + (int)side]);
    for (enum side side = BEFORE; status == STATUS_CONTINUE && side < SIDE_COUNT; side++)
        status = check_paths(&comparison, side);
    if (status == STATUS_CONTINUE)
        status = limit_check(&comparison.gate, &diff_command);
    return status == STATUS_CONTINUE ? compare(&comparison) : status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "compare the findings of two runs",
    .arguments = "[options] [BEFORE AFTER]",
    .description =
        "Lists each finding as new, worse, better, fixed or unchanged, or as unknown if one run could not\n"
        "have shown it. BEFORE and AFTER are recordings, or what `c2c explain --format json` saved. "
        "Findings\n"
        "are matched by the names of their data and code, so the program may be rebuilt in between. A "
        "change\n"
        "that two runs of one program could show is \"unchanged\". With several runs on a side, their "
        "spread\n"
        "tells how large such a change is.\n",
    .examples = "  c2c diff old.data perf.data                    did the fix work?\n"
                "  c2c diff --fail-over 5 main.json perf.data     in CI: nothing new, nothing that adds 5%\n"
                "  c2c diff --before a1.json --before a2.json --after b1.json --after b2.json\n",
    .main = diff_main,
};
