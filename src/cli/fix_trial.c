#include "cli/fix_trial.h"

#include <stdio.h>

enum {
    /* An edit can make a program hang. It gets so many times as long as it took before, and some more. */
    LIMIT_FACTOR = 10,
    LIMIT_SECONDS = 30,
    MORE_RUNS = 4, /* on each side, where the first are unclear */
};

struct ongoing_trial {
    struct fix_bench *bench;
    const struct source_change *change;
    struct edit_trial *trial;
    struct arena *arena;
    int status; /* the command's, without the edit */
    bool was_edited, is_edited;
};

static void show_output(const struct fix_bench *bench)
{
    AUTO_FREE char *output = runner_last_output(&bench->runner);
    if (*output)
        fprintf(stderr, "%s%s", output, text_ends_with(output, "\n") ? "" : "\n");
}

/* For the source without an edit on trial, where a failure is the end. */
static bool must_pass(struct fix_bench *bench, const char *step, const char *line, double *seconds,
                      struct error *error)
{
    struct finished_run run;
    if (!runner_run_line(&bench->runner, line, 0, &run, error))
        return false;
    if (seconds)
        *seconds = run.seconds;
    if (!run.status)
        return true;
    show_output(bench);
    error_set(error, "the %s fails with status %d, with no edit on trial: %s", step, run.status, line);
    return error_hint(error, "make it pass in this directory; -v shows all its output");
}

/* A first Ctrl-C does not stop this. */
static bool take_back(struct fix_bench *bench, struct error *error)
{
    bool was_interrupted = bench->runner.interrupted;
    if (!workplace_revert(&bench->workplace, error))
        return false;
    if (was_interrupted)
        fputs("c2c: the edit is taken back; building once more\n", stderr);
    bench->runner.interrupted = false;
    bool is_built = must_pass(bench, "build", bench->build, NULL, error);
    if (!is_built && bench->runner.interrupted && !was_interrupted) {
        was_interrupted = true;
        bench->runner.interrupted = false;
        is_built = must_pass(bench, "build", bench->build, NULL, error);
    }
    bench->runner.interrupted |= was_interrupted;
    workplace_settle(&bench->workplace, NULL);
    return is_built ||
           error_hint(error, "the edit is taken back, but what was built may still have it: build again");
}

bool fix_bench_prepare(struct fix_bench *bench, bool may_not_write, struct error *error)
{
    AUTO_FREE char *pending = workplace_pending(&bench->workplace);
    AUTO_FREE char *summary = pending ? text_printable(pending) : NULL;
    if (pending && may_not_write) {
        error_set(error, "an earlier `c2c fix` was killed while it tried an edit (%s)", summary);
        return error_hint(error, "run it without --dry-run, which takes that edit back");
    }
    if (pending)
        fprintf(stderr,
                "c2c: warning: an earlier `c2c fix` was killed while it tried an edit; taking it back (%s)\n",
                summary);
    return (pending ? take_back(bench, error) : must_pass(bench, "build", bench->build, NULL, error)) &&
           (!bench->check || may_not_write ||
            must_pass(bench, "check", bench->check, &bench->check_seconds, error));
}

static double limit_after(double seconds)
{
    return seconds * LIMIT_FACTOR + LIMIT_SECONDS;
}

static bool time_unedited(struct ongoing_trial *attempt, unsigned runs, struct error *error)
{
    struct trial_times *times = &attempt->trial->before;
    for (struct finished_run run; times->count < runs; times->seconds[times->count++] = run.seconds) {
        if (!runner_run(&attempt->bench->runner, attempt->bench->command, 0, &run, error))
            return false;
        if (times->count && run.status != attempt->status) {
            show_output(attempt->bench);
            error_set(error,
                      "the command ends with status %d in one run and %d in another, with no edit on trial",
                      attempt->status, run.status);
            return error_hint(error, "give one that does the same each time");
        }
        attempt->status = run.status;
    }
    return true;
}

/* Here and below, what the edit breaks is no error, and becomes the trial's reason. */
static void judge_run(struct ongoing_trial *attempt, const char *step, const struct finished_run *run,
                      int expected)
{
    if (run->was_stopped)
        attempt->trial->reason =
            arena_printf(attempt->arena, "the %s was stopped after %.0f s", step, run->seconds);
    else if (run->status != expected)
        attempt->trial->reason = arena_printf(attempt->arena, "the %s %s with status %d", step,
                                              expected ? "ended" : "failed", run->status);
    if (attempt->trial->reason && !attempt->bench->quiet)
        show_output(attempt->bench);
}

static bool try_line(struct ongoing_trial *attempt, const char *step, const char *line, double limit,
                     struct error *error)
{
    struct finished_run run;
    if (!line || attempt->trial->reason)
        return true;
    if (!runner_run_line(&attempt->bench->runner, line, limit, &run, error))
        return false;
    judge_run(attempt, step, &run, 0);
    return true;
}

static bool time_edited(struct ongoing_trial *attempt, unsigned runs, struct error *error)
{
    struct edit_trial *trial = attempt->trial;
    for (struct finished_run run; !trial->reason && trial->after.count < runs;) {
        if (!runner_run(&attempt->bench->runner, attempt->bench->command,
                        limit_after(trial_median(&trial->before)), &run, error))
            return false;
        judge_run(attempt, "command", &run, attempt->status);
        if (!trial->reason)
            trial->after.seconds[trial->after.count++] = run.seconds;
    }
    return true;
}

static bool edit(struct ongoing_trial *attempt, struct error *error)
{
    struct fix_bench *bench = attempt->bench;
    bool is_made = workplace_apply(&bench->workplace, attempt->change, attempt->trial->summary, error);
    AUTO_FREE char *pending = workplace_pending(&bench->workplace);
    attempt->is_edited = pending;
    attempt->was_edited |= attempt->is_edited;
    return is_made && try_line(attempt, "build", bench->build, 0, error);
}

static bool undo(struct ongoing_trial *attempt, struct error *error)
{
    attempt->is_edited = false;
    attempt->was_edited = take_back(attempt->bench, error);
    return attempt->was_edited;
}

/* The old source gets its turn after the new one too, so that a machine that grows faster convinces nobody.
 */
static bool time_again(struct ongoing_trial *attempt, struct error *error)
{
    struct edit_trial *trial = attempt->trial;
    unsigned runs = attempt->bench->runs + MORE_RUNS;
    if (!time_edited(attempt, runs, error))
        return false;
    return trial->reason ||
           (undo(attempt, error) && time_unedited(attempt, runs, error) &&
            (trial_compare(&trial->before, &trial->after) != TRIAL_FASTER || edit(attempt, error)));
}

static bool measure(struct ongoing_trial *attempt, struct error *error)
{
    struct fix_bench *bench = attempt->bench;
    struct edit_trial *trial = attempt->trial;
    if (!time_unedited(attempt, bench->runs, error) || !edit(attempt, error) ||
        !try_line(attempt, "check", bench->check, limit_after(bench->check_seconds), error) ||
        !time_edited(attempt, bench->runs, error))
        return false;
    if (!trial->reason && trial_compare(&trial->before, &trial->after) == TRIAL_UNCLEAR &&
        !time_again(attempt, error))
        return false;
    enum trial_speed speed = trial->reason ? TRIAL_FASTER : trial_compare(&trial->before, &trial->after);
    if (speed != TRIAL_FASTER)
        trial->reason = speed == TRIAL_UNCLEAR ? "no faster beyond the runs' spread" : "no faster";
    return true;
}

bool fix_bench_try(struct fix_bench *bench, const struct source_change *change, struct edit_trial *trial,
                   struct arena *arena, struct error *error)
{
    struct ongoing_trial attempt = { bench, change, trial, arena };
    if (!bench->quiet)
        fprintf(stderr, "c2c: trying %s\n", trial->summary);
    bool is_measured = measure(&attempt, error);
    if (is_measured && !trial->reason) {
        workplace_settle(&bench->workplace, change);
        trial->outcome = TRIAL_KEPT;
        return true;
    }
    if (!is_measured)
        trial->reason = bench->runner.interrupted ? "interrupted" : "c2c could not go on";
    struct error later;
    bool is_clean = !attempt.is_edited || undo(&attempt, &later);
    if (!is_clean)
        *error = later;
    trial->outcome = attempt.was_edited ? TRIAL_REVERTED : TRIAL_SKIPPED;
    return is_measured && is_clean;
}
