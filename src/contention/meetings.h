/* Whether samples show that users had some memory at the same time, or only handed it over.
 *
 * Two samples *meet* if they are of rivals, and one of them writes. If the users have the memory at once,
 * their samples meet as often after a short lag as after a long one. If they take turns, meetings after a
 * short lag are missing. */
#pragma once

#include "contention/tally.h"

enum {
    LAG_COUNT = 3 /* an instant; and longer ones, for memory that is sampled seldom */
};

/* A zeroed one is empty. */
struct meetings {
    double count; /* samples that meet the one before */
    /* Those that meet an earlier one within each lag; and how many would, if the samples were spread evenly
     * over their whole time, or over each slice. */
    double near[LAG_COUNT], by_span[LAG_COUNT], by_slice[LAG_COUNT];
};

/* Adds the samples of one line or page, in order of time, which had `span` ns to fall in. Uses the tally, and
 * leaves it empty. */
void meetings_add(struct meetings *sum, const struct evidence *evidence, struct user_tally *tally,
                  const struct line_sample *samples, size_t count, double span);

/* At the shortest lag that can tell. */
struct meeting_rate {
    double seen, expected;
};

/* `expected` is `by_span` or `by_slice`. */
struct meeting_rate meetings_rate(const struct meetings *sum, const double *expected);
/* Whether the users took turns, beyond doubt. */
bool meetings_show_turns(struct meeting_rate rate);
/* From 0 to 1: for how much of their time the users can have been there together. */
double meetings_overlap(struct meeting_rate rate);
/* Whether they were seen at once too often for chance or a few hand-overs, by the first `lag_count` lags. */
bool meetings_are_proof(const struct meetings *sum, int lag_count);

/* A sweep over samples, in either direction, that knows who else was there last. A zeroed one is new. */
struct sweep {
    const struct line_sample *last[2][2]; /* any sample, or a write; the last, and the last of another user */
};

/* The latest sample that the sweep has passed and that meets this one, or NULL. */
static inline const struct line_sample *sweep_rival(const struct sweep *sweep,
                                                    const struct line_sample *sample)
{
    const struct line_sample *const *last = sweep->last[!sample->writes];
    return last[0] && samples_are_rivals(last[0], sample)   ? last[0]
           : last[1] && samples_are_rivals(last[1], sample) ? last[1]
                                                            : NULL;
}

static inline void sweep_pass(struct sweep *sweep, const struct line_sample *sample)
{
    for (int kind = 0; kind <= sample->writes; kind++) {
        const struct line_sample **last = sweep->last[kind];
        if (last[0] && samples_are_rivals(last[0], sample))
            last[1] = last[0];
        last[0] = sample;
    }
}
