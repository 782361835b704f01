/* An edit that `c2c fix` tried, and whether the command's times show that it helped. */
#pragma once

#include "base/arena.h"
#include "base/vec.h"

#include <stdbool.h>

enum {
    MAX_TRIAL_RUNS = 100
};

struct trial_times {
    double seconds[MAX_TRIAL_RUNS];
    unsigned count;
};

enum trial_outcome {
    TRIAL_KEPT,
    TRIAL_REPLACED, /* it was kept, until a later trial did better */
    TRIAL_REVERTED,
    TRIAL_SKIPPED,
    TRIAL_PLANNED, /* under --dry-run */
};

/* Its strings are printable. */
struct edit_trial {
    const char *finding, *summary;
    const char **files;
    size_t file_count;
    const char *doubt; /* why the edit is not proven harmless, or NULL */
    unsigned width;
    enum trial_outcome outcome;
    const char *reason; /* why it was reverted or skipped, as a clause */
    size_t replaces;    /* the number of an earlier trial, from 1; or 0 */
    struct trial_times before, after;
};

/* What the last recording still shows. */
struct unmended {
    const char *finding, *verdict, *advice;
    double percent;
};

struct trials {
    VEC(struct edit_trial) list;
    VEC(struct unmended) left;
    const char *blindness; /* why the last recording could not show contention, or NULL */
    bool is_complete;      /* `c2c fix` ran to its end */
    struct arena arena;
};

void trials_free(struct trials *trials);

enum trial_speed {
    TRIAL_NO_FASTER,
    TRIAL_UNCLEAR, /* it looks faster, but the runs differ too much among themselves */
    TRIAL_FASTER,
};

/* Each side has at least one run. */
enum trial_speed trial_compare(const struct trial_times *before, const struct trial_times *after);
double trial_median(const struct trial_times *times);
