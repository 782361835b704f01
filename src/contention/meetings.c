#include "contention/meetings.h"

#include "contention/model.h"

#include <math.h>

static double lag_at(const struct evidence *evidence, const struct line_sample *sample, int level)
{
    uint64_t lag = instant_of(sample->sightings->period);
    while (level-- > 0)
        lag *= LAG_STEP;
    return (double)MIN(lag, MAX(evidence->slice / FAR, 1));
}

static void expect(double *sums, const struct evidence *evidence, struct user_tally *tally,
                   const struct line_sample *samples, size_t count, double span)
{
    if (count < 2)
        return;
    tally_set(tally, samples, count);
    for (size_t i = 0; i < count; i++) {
        double rate = tally_meetings(tally, &samples[i]) / MAX(span, 1);
        for (int level = 0; level < LAG_COUNT; level++)
            sums[level] += MIN(rate * lag_at(evidence, &samples[i], level), 1);
    }
}

void meetings_add(struct meetings *sum, const struct evidence *evidence, struct user_tally *tally,
                  const struct line_sample *samples, size_t count, double span)
{
    struct sweep sweep = { 0 };
    for (const struct line_sample *sample = samples; sample < samples + count; sweep_pass(&sweep, sample++)) {
        const struct line_sample *rival = sweep_rival(&sweep, sample);
        if (!rival)
            continue;
        sum->count += samples_are_rivals(sample - 1, sample);
        for (int level = 0; level < LAG_COUNT; level++)
            sum->near[level] += (double)(sample->time - rival->time) <= lag_at(evidence, sample, level);
    }
    expect(sum->by_span, evidence, tally, samples, count, span);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        uint64_t last_time = samples[first].time / evidence->slice * evidence->slice + (evidence->slice - 1);
        while (end < count && samples[end].time <= last_time)
            end++;
        expect(sum->by_slice, evidence, tally, samples + first, end - first,
               (double)MIN(evidence->slice, evidence->busy_time));
    }
    tally_set(tally, NULL, 0);
}

struct meeting_rate meetings_rate(const struct meetings *sum, const double *expected)
{
    int level = 0;
    while (level + 1 < LAG_COUNT && expected[level] < TELLING_COUNT)
        level++;
    return (struct meeting_rate){ sum->near[level], expected[level] };
}

/* The bound on the mean of a Poisson count, with 97% confidence. */
static double most_meetings(struct meeting_rate rate)
{
    return rate.seen + 2 * sqrt(rate.seen) + LEAST_COUNT;
}

/* Turns of length T give lag / T of what is expected, so this is for turns of a few lags or more. */
bool meetings_show_turns(struct meeting_rate rate)
{
    return FAR * most_meetings(rate) < rate.expected;
}

/* Random times give at least 1 - 1/e of what is expected, which is over half. */
double meetings_overlap(struct meeting_rate rate)
{
    return 2 * most_meetings(rate) < rate.expected ? 2 * most_meetings(rate) / rate.expected : 1;
}

bool meetings_are_proof(const struct meetings *sum, int lag_count)
{
    for (int level = 0; level < lag_count; level++)
        if (sum->near[level] > LEAST_COUNT)
            return FAR * sum->near[level] >= sum->by_slice[level];
    return false;
}
