#include "cli/commands.h"
#include "cli/fix_trial.h"
#include "cli/load.h"
#include "cli/record.h"
#include "findings/blindness.h"
#include "view/findings/trials.h"

enum {
    DEFAULT_RUNS = 3,
    MOST_RUNS = 50,
    STATUS_INTERRUPTED = 128 + SIGINT,
};

enum {
    OPTION_BUILD,
    OPTION_CHECK,
    OPTION_RUNS,
    OPTION_DRY_RUN,
    OPTION_FORMAT,
    OPTION_INPUT,
    OPTION_CHAINS,
    OPTION_HEAP,
    OPTION_QUIET,
};

static const struct option_spec specs[] = {
    { OPTION_BUILD, 0, "build", "CMD", "the shell command that builds the program, with -g" },
    { OPTION_CHECK, 0, "check", "CMD",
      "a shell command that must pass after each edit. With it, edits that are likely but not proven "
      "harmless "
      "are tried too" },
    { OPTION_RUNS, 0, "runs", "N", "time the command N times before and after each edit (default: 3)" },
    { OPTION_DRY_RUN, 0, "dry-run", NULL, "build and record, list what would be tried, and edit nothing" },
    { OPTION_FORMAT, 0, "format", "FORMAT", "text (the default) or json" },
    { OPTION_INPUT, 'i', "input", "FILE", "take the first findings from this recording of the same build" },
    { OPTION_CHAINS, 'g', "call-chains", NULL, "record callers, by frame pointers" },
    { OPTION_HEAP, 0, "heap", NULL, "record the command's heap blocks and their callers" },
    { OPTION_QUIET, 'q', "quiet", NULL, "print only the trials, warnings and errors" },
    { 0 },
};

struct tried_edit {
    uint64_t key;     /* of the candidate */
    size_t kept_then; /* how many edits had been kept */
    bool was_timed;
};

struct fix {
    struct fix_bench bench;
    struct record_options recording;
    struct input input;
    const char *first_recording; /* until it has been read */
    bool dry_run, as_json;

    struct trials trials;
    struct table tried;
    size_t kept;
    unsigned line_size;
};

static bool set_option(void *context, int id, const char *value, struct error *error)
{
    struct fix *fix = context;
    uint64_t runs;
    switch (id) {
    case OPTION_BUILD:
    case OPTION_CHECK:
        *(id == OPTION_BUILD ? &fix->bench.build : &fix->bench.check) = value;
        return *value || error_set(error, "expected a command");
    case OPTION_RUNS:
        if (!text_to_u64(value, 2, MOST_RUNS, &runs))
            return error_set(error, "expected a number from 2 to %d", MOST_RUNS);
        fix->bench.runs = (unsigned)runs;
        return true;
    case OPTION_FORMAT:
        fix->as_json = strcmp(value, "json") == 0;
        return fix->as_json || strcmp(value, "text") == 0 || error_set(error, "expected text or json");
    case OPTION_INPUT:
        fix->first_recording = value;
        return true;
    default:
        *(id == OPTION_DRY_RUN  ? &fix->dry_run
          : id == OPTION_CHAINS ? &fix->recording.call_chains
          : id == OPTION_HEAP   ? &fix->recording.heap
                                : &fix->bench.quiet) = true;
        return true;
    }
}

static const char *keep_text(struct fix *fix, const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    return arena_strdup(&fix->trials.arena, printable);
}

static bool find_contention(struct fix *fix, struct explanation *explanation, struct error *error)
{
    struct explain_options options = EXPLAIN_DEFAULTS;
    options.sources = &fix->input.sources;
    options.candidates = true;
    const char *given = fix->first_recording;
    fix->first_recording = NULL;
    if (given)
        return load_findings(explanation, &fix->input, given, &options, error);
    if (!fix->bench.quiet)
        fputs("c2c: recording the command\n", stderr);
    AUTO_FREE char *path = workplace_path(&fix->bench.workplace, "perf.data");
    fix->recording.output = path;
    CLEANUP(destination_free) struct destination destination = { 0 };
    CLEANUP(notes_free) struct notes notes = { 0 };
    bool recorded = runner_record(&fix->bench.runner, &fix->recording, &destination, &notes, error);
    command_print_notes(&notes, fix->input.verbose, true);
    return recorded && load_findings(explanation, &fix->input, destination.name, &options, error);
}

/* An edit that gained nothing gets another chance once some other has been kept, since that may have hidden
 * its gain. */
static struct tried_edit *begin_if_due(struct fix *fix, const struct finding_candidate *candidate)
{
    uint64_t key = hash_text(hash_text(candidate->width, candidate->summary), candidate->edits->file) +
                   !candidate->doubt;
    struct tried_edit *tried = TABLE_FIND(&fix->tried, struct tried_edit, &key);
    if (tried && (!tried->was_timed || tried->kept_then == fix->kept))
        return NULL;
    tried = TABLE_GET(&fix->tried, struct tried_edit, &key);
    *tried = (struct tried_edit){ key, fix->kept };
    return tried;
}

static struct edit_trial describe_trial(struct fix *fix, const struct finding *finding,
                                        const struct finding_candidate *candidate,
                                        const struct source_change *change)
{
    const char **files = ARENA_NEW(&fix->trials.arena, const char *, change->files.count);
    for (size_t i = 0; i < change->files.count; i++)
        files[i] = keep_text(fix, workplace_name(&fix->bench.workplace, change->files.items[i].path));
    bool is_wide = candidate->width > fix->line_size;
    AUTO_FREE char *summary =
        xasprintf(is_wide ? "%s, at %u bytes" : "%s", candidate->summary, candidate->width);
    return (struct edit_trial){
        keep_text(fix, finding->object.title), keep_text(fix, summary), files,        change->files.count,
        keep_text(fix, candidate->doubt),      candidate->width,        TRIAL_SKIPPED
    };
}

/* The best of a finding's candidates so far. */
struct best_change {
    struct source_change change; /* from the source as it was recorded */
    size_t number;               /* of its trial, from 1; 0 while none is kept */
    unsigned width;
};

static void best_change_free(struct best_change *best)
{
    change_free(&best->change);
}

static bool try_candidate(struct fix *fix, struct checkout *checkout, const struct finding *finding,
                          const struct finding_candidate *candidate, struct best_change *best,
                          struct error *error)
{
    struct tried_edit *tried = begin_if_due(fix, candidate);
    if (!tried)
        return true;
    CLEANUP(change_free) struct source_change change = { 0 };
    const char *fault = change_make(&change, checkout, candidate);
    struct edit_trial trial = describe_trial(fix, finding, candidate, &change);
    change_supplant(&change, &best->change);
    AUTO_FREE char *objection = fault ? NULL : workplace_objection(&fix->bench.workplace, &change);
    trial.reason = keep_text(fix, fault ?: objection ?: trial.doubt && !fix->bench.check ? "it needs --check" : NULL);
    bool goes_on = true;
    if (!trial.reason && fix->dry_run)
        trial.outcome = TRIAL_PLANNED;
    else if (!trial.reason)
        goes_on = fix_bench_try(&fix->bench, &change, &trial, &fix->trials.arena, error);
    tried->was_timed = trial.outcome == TRIAL_REVERTED && trial.after.count >= fix->bench.runs;
    if (trial.outcome == TRIAL_KEPT) {
        trial.replaces = best->number;
        if (best->number)
            fix->trials.list.items[best->number - 1].outcome = TRIAL_REPLACED;
        change_free(&best->change);
        change_make(&best->change, checkout, candidate);
        best->number = fix->trials.list.count + 1;
        best->width = candidate->width;
    }
    VEC_PUSH(&fix->trials.list, trial);
    if (!fix->as_json)
        trials_print_one(stdout, &fix->trials, fix->trials.list.count - 1);
    return goes_on;
}

/* Many CPUs fetch lines in pairs, so a wider edit may do better than one that already helps. */
static bool try_finding(struct fix *fix, const struct finding *finding, bool *is_mended, struct error *error)
{
    CLEANUP(checkout_free) struct checkout checkout = { &fix->input.sources };
    CLEANUP(best_change_free) struct best_change best = { 0 };
    bool goes_on = true;
    for (size_t i = 0; goes_on && i < finding->advice.candidate_count; i++) {
        const struct finding_candidate *candidate = &finding->advice.candidates[i];
        if (!best.number || (candidate->width > best.width && (!candidate->doubt || fix->bench.check)))
            goes_on = try_candidate(fix, &checkout, finding, candidate, &best, error);
    }
    *is_mended = best.number;
    return goes_on;
}

static void list_what_is_left(struct fix *fix, const struct explanation *explanation)
{
    struct trials *trials = &fix->trials;
    for (const struct finding *finding = explanation->findings;
         finding && finding < explanation->findings + explanation->finding_count; finding++)
        VEC_PUSH(&trials->left,
                 (struct unmended){ keep_text(fix, finding->object.title),
                                    verdict_labels[finding->verdict].words,
                                    keep_text(fix, finding->advice.text), finding_share(finding) });
    trials->blindness = explanation->blindness ? keep_text(fix, blindness_words(explanation)) : NULL;
    trials->is_complete = true;
}

/* An edit that is kept moves the code and the data, so the findings are made anew after each. */
static bool mend(struct fix *fix, struct error *error)
{
    for (;; fix->kept++) {
        CLEANUP(explanation_free) struct explanation explanation = { 0 };
        if (!find_contention(fix, &explanation, error))
            return false;
        fix->line_size = explanation.line_size;
        bool is_mended = false;
        for (size_t i = 0; !is_mended && i < explanation.finding_count; i++)
            if (!try_finding(fix, &explanation.findings[i], &is_mended, error))
                return false;
        if (!is_mended) {
            list_what_is_left(fix, &explanation);
            return true;
        }
    }
}

static int run_fix(struct fix *fix)
{
    struct fix_bench *bench = &fix->bench;
    struct error error = { 0 };
    bool is_prepared = runner_open(&bench->runner, fix->input.verbose, record_announce, &error) &&
                       workplace_open(&bench->workplace, fix->input.sources.directory ?: ".", &error) &&
                       fix_bench_prepare(bench, fix->dry_run, &error);
    bool done = is_prepared && mend(fix, &error);
    if (is_prepared)
        (fix->as_json ? trials_print_json : trials_print_summary)(stdout, &fix->trials);
    fflush(stdout);
    workplace_close(&bench->workplace);
    runner_close(&bench->runner);
    int status = done ? STATUS_DONE : command_fail(&error);
    return !done && bench->runner.interrupted ? STATUS_INTERRUPTED : status;
}

static void fix_free(struct fix *fix)
{
    input_free(&fix->input);
    trials_free(&fix->trials);
    table_free(&fix->tried);
}

static int fix_main(int argc, char **argv)
{
    CLEANUP(fix_free) struct fix fix = { .bench.runs = DEFAULT_RUNS, .recording.no_cache = true };
    const struct option_group groups[] = { { "Fixing", specs, set_option, &fix },
                                           input_reading_options(&fix.input) };
    int first;
    int status = command_parse(&fix_command, groups, ARRAY_SIZE(groups), argc, argv, &first);
    if (status != STATUS_CONTINUE)
        return status;
    if (!fix.bench.build)
        return command_misuse(&fix_command, "say how to build the program, as in --build make");
    if (first == argc)
        return command_misuse(&fix_command, "nothing to time: give the command that runs the program");
    if (fix.first_recording && load_is_saved(fix.first_recording))
        return command_misuse(&fix_command, "-i takes a recording, and %s is saved findings",
                              fix.first_recording);
    fix.bench.command = fix.recording.command = argv + first;
    fix.input.quiet = true;
    return run_fix(&fix);
}

const struct command fix_command = {
    .name = "fix",
    .summary = "edit the source, and keep each edit that makes the program faster",
    .arguments = "--build CMD [--check CMD] [options] [--] COMMAND [ARGUMENT...]",
    .description =
        "Records the command, edits the source for a finding, builds, checks and times it, and goes on to "
        "the\n"
        "next finding. An edit stays only if the build and the check pass, the command's status is the "
        "same,\n"
        "and its time is better beyond the runs' spread. So the command must do a fixed amount of work. "
        "Only\n"
        "files that git tracks, and that have no uncommitted changes, are edited. Nothing is committed.\n",
    .examples = "  c2c fix --build make -- ./bench                       edits that are proven harmless\n"
                "  c2c fix --build make --check 'make test' -- ./bench   likely ones too\n"
                "  c2c fix --build make --dry-run -- ./bench             what it would try\n",
    .runs_program = true,
    .main = fix_main,
};
