/* One trial of `c2c fix`: edit, build, check and time, and then keep the edit or take it back. */
#pragma once

#include "compare/trial.h"
#include "trial/runner.h"
#include "trial/workplace.h"

struct fix_bench {
    const char *build, *check; /* lines for the shell; `check` may be NULL */
    char *const *command;
    unsigned runs;
    bool quiet;

    struct workplace workplace;
    struct runner runner;
    double check_seconds; /* without any edit */
};

/* Takes back what a killed run left, unless it `may_not_write`. Then builds and checks the source as it is.
 */
bool fix_bench_prepare(struct fix_bench *bench, bool may_not_write, struct error *error);

/* Fills in the trial's outcome, reason and times. False if `c2c fix` cannot go on; the outcome is then
 * TRIAL_SKIPPED unless the edit has been taken back. Text goes into `arena`. */
bool fix_bench_try(struct fix_bench *bench, const struct source_change *change, struct edit_trial *trial,
                   struct arena *arena, struct error *error);
