#include "findings/timeline.h"

#include "decode/locks/uses.h"

#include <math.h>

/* A finding comes in bursts if a few stretches of the run hold a good part of it, at a multiple of its mean
 * rate, and chance cannot have put it there. */
#define LEAST_PART 0.25
#define LEAST_DENSITY 2.0
#define LEAST_SHARE_RISE 1.25 /* else it only came and went with the load, and its mean share is true */
#define EDGE_COST 8.0         /* in log likelihood: more than the best of all bins gains by chance */

enum {
    FITTING_ROUNDS = 6,
    LEAST_BURST_NS = 5 * TICK_NS, /* the run's own cost is known only by the tick */
};

/* An amount over time. */
struct profile_in_time {
    double bins[TIMELINE_BINS];
    double total, variance;
};

struct bin_range {
    size_t first, end;
};

static uint64_t duration_of(const struct evidence *evidence)
{
    return evidence->coverage.last_time - evidence->coverage.first_time;
}

static double position_of(const struct evidence *evidence, uint64_t time)
{
    uint64_t first = evidence->coverage.first_time, span = duration_of(evidence);
    return (double)MIN(time - MIN(time, first), span) / ((double)span + 1) * TIMELINE_BINS;
}

/* Evenly, over as much of a time as lies in the run. */
static void spread(const struct evidence *evidence, double *bins, uint64_t time, uint64_t length,
                   double amount)
{
    double from = position_of(evidence, time), to = position_of(evidence, time + MIN(length, ~time));
    size_t first = MIN((size_t)from, TIMELINE_BINS - 1U), last = MIN((size_t)to, TIMELINE_BINS - 1U);
    for (size_t bin = first; bin <= last; bin++)
        bins[bin] += first == last
                         ? amount
                         : amount * (MIN(to, (double)bin + 1) - MAX(from, (double)bin)) / (to - from);
}

/* A use is all that happened in its stretch of the run, and a sleep that begins there may outlast it. */
static void spread_use(const struct evidence *evidence, double *bins, uint64_t time, uint64_t sleep,
                       double amount)
{
    uint64_t first = evidence->coverage.first_time, stretch = duration_of(evidence) / LOCK_STRETCHES + 1;
    uint64_t rest = stretch - (time - MIN(time, first)) % stretch;
    spread(evidence, bins, time, MAX(rest, sleep), amount);
}

static void spread_sleep(const struct evidence *evidence, double *bins, const struct lock_use *use)
{
    uint64_t sleep = use->sleeps >= 1 ? (uint64_t)((double)use->asleep / use->sleeps) : 0;
    spread_use(evidence, bins, use->time, sleep, (double)use->asleep);
}

static double sum_of(const double *bins, struct bin_range range)
{
    double sum = 0;
    for (size_t bin = range.first; bin < range.end; bin++)
        sum += bins[bin];
    return sum;
}

static void scale_to(double *bins, double total)
{
    double sum = sum_of(bins, (struct bin_range){ 0, TIMELINE_BINS });
    for (size_t bin = 0; sum > 0 && bin < TIMELINE_BINS; bin++)
        bins[bin] *= total / sum;
}

void timeline_begin(struct run_timeline *run, const struct evidence *evidence, const struct locks *locks,
                    struct explanation *explanation)
{
    *run = (struct run_timeline){ evidence };
    const struct trace *trace = evidence->trace;
    uint64_t first = evidence->coverage.first_time;
    explanation->start =
        filter_needs_span(&trace->options->filter) ? first - MIN(first, trace->span.first) : 0;
    TABLE_EACH(const struct tick, tick, &evidence->coverage.ticks) {
        double samples = (double)tick->samples, cost = evidence->count_samples ? samples : (double)tick->cost;
        spread(evidence, run->cost, tick->key * TICK_NS, TICK_NS, cost);
        spread(evidence, run->active, tick->key * TICK_NS, TICK_NS, evidence->cost_is_time ? cost : samples);
    }
    scale_to(run->active, (double)locks->times.running);
    TABLE_EACH(const struct lock_use, use, &locks->times.uses)
        if (use->stack.frames && use->asleep)
            spread_sleep(evidence, run->active, use);
    scale_to(run->cost, 1);
    scale_to(run->active, 1);
}

static void add_events(struct profile_in_time *profile, double amount, uint32_t count)
{
    profile->total += amount;
    profile->variance += amount * amount / MAX(count, 1U);
}

static void add_charges(struct profile_in_time *cost, const struct evidence *evidence,
                        const struct group *group)
{
    VEC_EACH(charge, &group->charges) {
        uint64_t stride = evidence->stride;
        if (charge->flags & CHARGE_WAITS)
            spread_use(evidence, cost->bins, charge->time, 0, (double)charge->cost);
        else
            spread(evidence, cost->bins, charge->time - (stride ? charge->time % stride : 0), stride,
                   (double)charge->cost);
        add_events(cost, (double)charge->cost, charge->flags & CHARGE_WAITS ? charge->samples : 1);
    }
}

static void add_sleeps(struct profile_in_time *wait, const struct evidence *evidence,
                       const struct locks *locks, const struct group *group)
{
    TABLE_EACH(const struct lock_use, use, &locks->times.uses) {
        if (use->asleep && locks->owners[TABLE_INDEX(&locks->times.uses, use)] == group->locks) {
            spread_sleep(evidence, wait->bins, use);
            add_events(wait, (double)use->asleep, use->polled_sleeps);
        }
    }
}

/* The likeliest way to give each bin one of two Poisson rates (Viterbi's method). */
static void choose_high_bins(const double *events, const double *exposure, double high, double low,
                             bool *is_high)
{
    double leads[TIMELINE_BINS], lead = -EDGE_COST, weight = log(high / low);
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        lead = leads[bin] =
            MAX(MIN(lead, EDGE_COST), -EDGE_COST) + events[bin] * weight - exposure[bin] * (high - low);
    bool next = false;
    for (size_t bin = TIMELINE_BINS; bin--;)
        next = is_high[bin] = leads[bin] > (next ? -EDGE_COST : EDGE_COST);
}

static double sum_where(const double *bins, const bool *is_high)
{
    double sum = 0;
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        sum += is_high[bin] ? bins[bin] : 0;
    return sum;
}

/* Marks the bins in which a profile stands out from its `exposure`, which adds up to 1. False if it is
 * steady.
 */
static bool find_high_bins(const struct profile_in_time *profile, const double *exposure, bool *is_high)
{
    if (profile->total <= 0)
        return false;
    /* As many events of equal weight would be as certain. */
    double count = profile->total * profile->total / profile->variance, events[TIMELINE_BINS];
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        events[bin] = profile->bins[bin] / profile->total * count;
    double high = LEAST_DENSITY * count, low = count / LEAST_DENSITY, inside = 0, exposed = 0;
    for (int round = 0; round < FITTING_ROUNDS && high > low; round++) {
        choose_high_bins(events, exposure, high, low, is_high);
        inside = sum_where(events, is_high);
        exposed = sum_where(exposure, is_high);
        if (exposed <= 0 || exposed >= 1)
            return false;
        high = inside / exposed;
        low = (count - inside + 1) / (1 - exposed);
    }
    return inside >= LEAST_PART * count && inside >= LEAST_DENSITY * exposed * count;
}

/* Returns their number, or 0 if there are so many that they are the finding's rhythm. */
static size_t list_ranges(const bool *is_high, const double *bins, struct bin_range ranges[MOST_BURSTS])
{
    size_t count = 0;
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++) {
        if (is_high[bin] && (!bin || !is_high[bin - 1])) {
            if (count == MOST_BURSTS)
                return 0;
            ranges[count++].first = bin;
        }
        if (is_high[bin])
            ranges[count - 1].end = bin + 1;
    }
    /* An idle time beside a burst speaks neither for it nor against it. */
    for (struct bin_range *range = ranges; range < ranges + count; range++) {
        while (range->first + 1 < range->end && bins[range->first] <= 0)
            range->first++;
        while (range->first + 1 < range->end && bins[range->end - 1] <= 0)
            range->end--;
    }
    return count;
}

static double percent_within(const struct profile_in_time *profile, double percent, const double *whole,
                             struct bin_range range)
{
    double part = sum_of(whole, range);
    return part > 0 && profile->total > 0
               ? MIN(percent * sum_of(profile->bins, range) / profile->total / part, 100)
               : 0;
}

static uint64_t time_of_bin(const struct evidence *evidence, size_t bin)
{
    return (uint64_t)((unsigned __int128)duration_of(evidence) * bin / TIMELINE_BINS);
}

static uint64_t unix_ms_of(const struct evidence *evidence, uint64_t since_first)
{
    const struct features *features = &evidence->trace->recording->features;
    return features->wall_clock_lead
               ? (evidence->coverage.first_time + since_first + features->wall_clock_lead) / 1000000
               : 0;
}

/* It goes by the larger of its shares. Sleep is set against the clock, since it leaves little else to set it
 * against. */
static void find_bursts(const struct run_timeline *run, const struct profile_in_time *cost,
                        const struct profile_in_time *wait, struct explanation *explanation,
                        struct finding *finding)
{
    const struct evidence *evidence = run->evidence;
    bool by_wait = finding->wait_percent > finding->cost_percent, is_high[TIMELINE_BINS] = { 0 };
    const struct profile_in_time *leading = by_wait ? wait : cost;
    double clock[TIMELINE_BINS];
    for (size_t bin = 0; bin < TIMELINE_BINS; bin++)
        clock[bin] = 1.0 / TIMELINE_BINS;
    if (!find_high_bins(leading, by_wait ? clock : run->cost, is_high) ||
        sum_where(leading->bins, is_high) / leading->total <
            LEAST_SHARE_RISE * sum_where(by_wait ? run->active : run->cost, is_high))
        return;
    struct bin_range ranges[MOST_BURSTS];
    struct finding_burst bursts[MOST_BURSTS];
    size_t count = list_ranges(is_high, leading->bins, ranges);
    for (const struct bin_range *range = ranges; range < ranges + count; range++) {
        uint64_t from = time_of_bin(evidence, range->first), to = time_of_bin(evidence, range->end);
        if (to - from >= LEAST_BURST_NS)
            bursts[finding->burst_count++] = (struct finding_burst){
                explanation->start + from,
                explanation->start + to,
                unix_ms_of(evidence, from),
                unix_ms_of(evidence, to),
                percent_within(cost, finding->cost_percent, run->cost, *range),
                percent_within(wait, finding->wait_percent, run->active, *range),
            };
    }
    finding->bursts = arena_copy(&explanation->arena, bursts, finding->burst_count * sizeof *bursts);
}

static void fill_steps(double *steps, const struct profile_in_time *profile, double percent)
{
    for (size_t bin = 0; profile->total > 0 && bin < TIMELINE_BINS; bin++)
        steps[bin * TIMELINE_STEPS / TIMELINE_BINS] += percent * profile->bins[bin] / profile->total;
}

void timeline_describe(const struct run_timeline *run, const struct locks *locks, const struct group *group,
                       struct explanation *explanation, struct finding *finding)
{
    struct profile_in_time cost = { 0 }, wait = { 0 };
    add_charges(&cost, run->evidence, group);
    if (finding->wait_percent > 0)
        add_sleeps(&wait, run->evidence, locks, group);
    fill_steps(finding->timeline, &cost, finding->cost_percent);
    fill_steps(finding->lock.timeline, &wait, finding->wait_percent);
    if (run->evidence->has_times)
        find_bursts(run, &cost, &wait, explanation, finding);
}
