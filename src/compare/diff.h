/* What became of each finding between two runs, each of which may be merged from several. */
#pragma once

#include "base/vec.h"
#include "findings/findings.h"

/* In the order in which they are listed. */
enum change_kind {
    CHANGE_NEW,
    CHANGE_WORSE,
    CHANGE_UNKNOWN, /* one run was blind, was saved without findings of this cost, or lacks names */
    CHANGE_BETTER,
    CHANGE_FIXED,
    CHANGE_UNCHANGED,
    CHANGE_KIND_COUNT,
};

extern const char *const change_names[CHANGE_KIND_COUNT];

enum side {
    BEFORE,
    AFTER,
    SIDE_COUNT,
};

struct change_side {
    const struct finding *finding; /* the costliest, if the run has it as several; NULL if it has none */
    double percent;                /* finding_larger_share; without a finding, the most it could be */
    double false_percent;          /* the part of it that is false sharing */
    double least, most;            /* of `percent`, in the runs that this side was merged from */
    double squares;                /* the sum of its squared deviations there */
    double cost;                   /* in one run */
};

struct change {
    enum change_kind kind;
    struct change_side sides[SIDE_COUNT];
    double growth; /* in percentage points, at least; negative if it shrank */
    /* With the uncontended work held equal: the cost after over the cost before, or 0 if a run lacks it; and
     * the cost that was added, in percent of all the earlier run's, or `growth` if that is more. */
    double ratio, added;
    double noise;         /* the growth that runs of one program may show */
    bool only_false_part; /* the cost is as it was, and the growth is that of its false sharing */
    bool only_share;      /* its share moved because other findings did, and its own cost is as it was */
    bool names_differ;    /* unknown, as it may be one that moved the other way and has more or fewer names */
};

struct diff {
    const struct explanation *runs; /* by side */
    VEC(struct change) changes;     /* by kind, then costliest first */
    size_t counts[CHANGE_KIND_COUNT];
    bool names_differ; /* for some change */
    /* How many CPUs each run kept busy on average, if that differs enough to be why findings are better or
     * worse; else 0. */
    double busy_cpus[SIDE_COUNT];
};

/* A finding with a smaller share in both runs is not listed, and no smaller change counts. */
#define DIFF_LEAST_PERCENT 1.0

/* Fills a zeroed diff, which points into the runs. Fails if they cannot be compared. */
bool diff_make(struct diff *diff, const struct explanation runs[SIDE_COUNT], struct error *error);
void diff_free(struct diff *diff);

static inline size_t diff_run_count(const struct explanation *side)
{
    return MAX(side->merged_runs, 1);
}

/* The finding as it is now, or else as it was. */
static inline const struct finding *change_finding(const struct change *change)
{
    return change->sides[change->sides[AFTER].finding ? AFTER : BEFORE].finding;
}
