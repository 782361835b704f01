/* Whether findings, or their changes, are within a limit: the check that a CI job makes. */
#pragma once

#include "compare/diff.h"

/* A zeroed one lets everything pass. */
struct gate {
    bool active;
    double limit;              /* in percent */
    unsigned verdicts;         /* a bit for each that counts; 0 for false sharing and mixed */
    VEC(const char *) ignored; /* shell patterns for variables, fields, types and functions */
};

void gate_free(struct gate *gate);

static inline unsigned gate_verdicts(const struct gate *gate)
{
    return gate->verdicts ?: 1U << VERDICT_FALSE_SHARING | 1U << VERDICT_MIXED;
}

/* A gain that was measured stands in for the cost; a lower one only if equal work was shown. */
bool gate_goes_by_gain(const struct finding *finding);
/* The percentage of a finding that is compared with the limit; 0 if its cost is unknown. */
double gate_share(const struct gate *gate, const struct finding *finding);
/* So is this: its share asleep, where true sharing counts. */
double gate_wait(const struct gate *gate, const struct finding *finding);
bool gate_stops_finding(const struct gate *gate, const struct finding *finding);
/* What became of the part of a change that counts. */
struct change gate_part_of_change(const struct gate *gate, const struct diff *diff,
                                  const struct change *change);
/* It stops what is new, and what has grown beyond noise and added more than the limit to that part. */
bool gate_stops_change(const struct gate *gate, const struct diff *diff, const struct change *change);

/* Each makes a run blind if its shares are too uncertain: to say that they are within the limit, or that they
 * have moved by no more than it. */
void gate_weigh_run(const struct gate *gate, struct explanation *run);
void gate_weigh_side(const struct gate *gate, struct explanation *run);

/* Each fails if something could be over the limit unseen, so that stopping nothing is no pass. */
bool gate_can_judge_run(const struct gate *gate, const struct explanation *run, struct error *error);
bool gate_can_judge_diff(const struct gate *gate, const struct diff *diff, struct error *error);
