/* What became of each finding between two runs, each of which may be merged from several. */
#pragma once

#include "compare/matching.h"

/* In the order in which they are listed. */
enum change_kind {
    CHANGE_NEW,
    CHANGE_WORSE,
    CHANGE_UNKNOWN, /* a run was blind, lacks findings of this cost or names, or is unlike those of its side
                     */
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
    double percent;                /* by the measure; without a finding, the most it could be */
    double false_percent;          /* the part of it that is false sharing, if that is what changed */
    double least, most;            /* of `percent`, in the runs that this side was merged from */
    double squares;                /* the sum of its squared deviations there */
    double cost;                   /* in one run */
};

struct change {
    enum change_kind kind;
    const struct match *match;
    struct change_side sides[SIDE_COUNT];
    double growth; /* in percentage points, at least; negative if it shrank */
    /* With the uncontended work held equal: the cost after over the cost before, or 0 if a run lacks it; and
     * the cost that was added, in percent of all the earlier run's, or `growth` if that is more. */
    double ratio, added;
    double noise;         /* the growth that runs of one program may show */
    bool only_false_part; /* the kind and the growth are those of its false sharing */
    bool runs_disagree;   /* unknown, as the sides are alike on the whole, but two of their runs are not */
    bool only_share;      /* its share moved because other findings did, and its own cost is as it was */
    bool names_differ;    /* unknown, as it may be one that moved the other way and has more or fewer names */
};

struct diff {
    const struct explanation *runs; /* by side */
    struct matches matches;
    VEC(struct change) changes; /* by kind, then costliest first */
    size_t counts[CHANGE_KIND_COUNT];
    bool names_differ; /* for some change */
    /* How many CPUs each run kept busy on average, if that differs enough to be why findings are better or
     * worse; else 0. */
    double busy_cpus[SIDE_COUNT];
};

/* A finding with a smaller share in both runs is not listed, and no smaller change counts. */
#define DIFF_LEAST_PERCENT 1.0
/* Runs that follow each other can agree closely, and still differ by this part from those of another minute.
 * So no smaller change counts either, however many runs show it. */
#define DIFF_DRIFT 0.15

/* Fills a zeroed diff, which points into the runs. Fails if they cannot be compared. */
bool diff_make(struct diff *diff, const struct explanation runs[SIDE_COUNT], struct error *error);
void diff_free(struct diff *diff);

/* What is compared: from 0 to 1, the part of a finding's cost, and of its time asleep. */
struct diff_part {
    double cost, wait;
};

struct diff_measure {
    struct diff_part (*part)(const void *context, const struct finding *finding, enum side side);
    const void *context;
};

/* What became of a part of one of the diff's changes. */
struct change diff_judge_part(const struct diff *diff, const struct change *whole,
                              struct diff_measure measure);

static inline bool change_grew(const struct change *change)
{
    return change->kind == CHANGE_NEW || change->kind == CHANGE_WORSE;
}

static inline size_t diff_run_count(const struct explanation *side)
{
    return MAX(side->merged_runs, 1);
}

/* The finding as it is now, or else as it was. */
static inline const struct finding *change_finding(const struct change *change)
{
    return change->sides[change->sides[AFTER].finding ? AFTER : BEFORE].finding;
}
