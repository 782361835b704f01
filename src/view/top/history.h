/* The last intervals of `c2c top`, and each finding's way through them. */
#pragma once

#include "compare/matching.h"

#include <stdatomic.h>

enum {
    HISTORY_LENGTH = 30
};

/* One interval, explained. It does not change once it is shared. */
struct interval {
    struct explanation explanation;
    struct source_access sources;
    struct notes notes;
    int64_t ended; /* by the wall clock, in ns */
    atomic_uint holders;
};

/* A zeroed one, with one holder. The last to release it frees it. Releasing accepts NULL. */
struct interval *interval_new(void);
struct interval *interval_hold(struct interval *interval);
void interval_release(struct interval *interval);

struct clock_text {
    char chars[32];
};

/* Its end in local time, in a format of strftime. */
struct clock_text interval_clock(const struct interval *interval, const char *format);

/* A zeroed one is empty. */
struct top_history {
    struct interval *intervals[HISTORY_LENGTH]; /* the oldest first */
    size_t count;
};

/* Holds the interval, and releases the oldest if there is no room. */
void history_add(struct top_history *history, struct interval *interval);
void history_free(struct top_history *history);

/* A finding, as seen from one interval. */
struct course {
    struct matched nearest; /* in that interval; else in the latest before it; else in the first after */
    double shares[HISTORY_LENGTH]; /* finding_larger_share in each */
    double share, peak;            /* in that interval, and the largest */
    struct match match;
};

struct courses {
    VEC(struct course) list; /* by share, then by peak */
};

void courses_make(struct courses *courses, const struct top_history *history, size_t seen_from);
void courses_free(struct courses *courses);
