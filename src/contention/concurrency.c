#include "contention/concurrency.h"

#include <math.h>

enum {
    LAG_STEP = 8,
    TELLING_COUNT = 24, /* so many expected meetings show turns, even if a hand-over gives one */
    LEAST_NEAR = 4,     /* one hand-over can give one */
};

/* Near meetings over those expected. Random times give at least 1 - 1/e. Turns of length T give lag / T, so
 * the lower bound is for turns of a few lags. */
#define AT_ONCE 0.5
#define BY_TURNS 0.25

static double lag_of(const struct evidence *evidence, int level)
{
    uint64_t lag = evidence->instant;
    while (level--)
        lag *= LAG_STEP;
    return (double)MIN(lag, MAX(evidence->slice / 4, 1));
}

static void expect(double *sums, const double *lags, struct crowd *crowd, const struct visit *visits,
                   size_t count, double span)
{
    if (count < 2)
        return;
    crowd_set(crowd, visits, count);
    for (size_t i = 0; i < count; i++) {
        double rate = crowd_meetings(crowd, &visits[i]) / MAX(span, 1);
        for (int level = 0; level < LAG_COUNT; level++)
            sums[level] += MIN(rate * lags[level], 1);
    }
}

void concurrency_add(struct concurrency *sum, const struct evidence *evidence, struct crowd *crowd,
                     const struct visit *visits, size_t count, double span)
{
    double lags[LAG_COUNT];
    for (int level = 0; level < LAG_COUNT; level++)
        lags[level] = lag_of(evidence, level);
    /* A run of one user's visits after another's is one meeting, however long the lag. */
    struct sweep sweep = { 0 };
    for (const struct visit *visit = visits; visit < visits + count; sweep_pass(&sweep, visit++)) {
        const struct visit *other = sweep_other(&sweep, visit, !visit->writes);
        if (!other)
            continue;
        sum->meetings += visits_move(visit - 1, visit);
        for (int level = 0; level < LAG_COUNT; level++)
            sum->near[level] += (double)(visit->time - other->time) <= lags[level];
    }
    expect(sum->by_span, lags, crowd, visits, count, span);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        uint64_t last_time = visits[first].time / evidence->slice * evidence->slice + (evidence->slice - 1);
        while (end < count && visits[end].time <= last_time)
            end++;
        expect(sum->by_slice, lags, crowd, visits + first, end - first,
               (double)MIN(evidence->slice, evidence->busy_time));
    }
    crowd_set(crowd, NULL, 0);
}

/* The most that near meetings over expected ones can be, at the shortest lag that can tell. */
static double most_ratio(const double *near, const double *expected)
{
    int level = 0;
    while (level + 1 < LAG_COUNT && expected[level] < TELLING_COUNT)
        level++;
    /* The bound on the mean of a Poisson count, with 97% confidence. */
    double most = near[level] + 2 * sqrt(near[level]) + 3;
    return most < expected[level] ? most / expected[level] : 1;
}

double concurrency_bound(const struct concurrency *sum, const double *expected)
{
    return MIN(MAX(most_ratio(sum->near, expected) - BY_TURNS, 0) / (AT_ONCE - BY_TURNS), 1);
}

double concurrency_overlap(const struct concurrency *sum)
{
    return MIN(most_ratio(sum->near, sum->by_span) / AT_ONCE, 1);
}

bool concurrency_is_seen(const struct concurrency *sum)
{
    for (int level = 0; level < LAG_COUNT; level++)
        if (sum->near[level] >= LEAST_NEAR)
            return sum->near[level] >= BY_TURNS * sum->by_slice[level];
    return false;
}
