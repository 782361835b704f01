#include "contention/bounds.h"

#include "contention/model.h"

#include <math.h>

#define STILL_BY_CHANCE 0.001

enum {
    GAP_COUNT = 5 /* of 1, LAG_STEP, ... periods: up to a second or so */
};

enum bound_kind {
    OF_LINE,
    OF_SUSPECT_CODE,
    OF_OTHER_CODE,
};

struct bound {
    struct {
        uint32_t kind, index;
    } key;
    /* The samples, the sum of what they infer, and how many come within each gap of their CPU's last. */
    double samples, inferred, repeats[GAP_COUNT];
    double bursts, least, most; /* the latter are sums */
    const struct line_burst *last_burst;
    double still_samples, still_bursts; /* those in the phases in which its line stood still */
};

struct bounding {
    struct judging *judging;
    struct table bounds;
};

static struct bound *bound_of(struct bounding *bounding, enum bound_kind kind, size_t index)
{
    return TABLE_GET(&bounding->bounds, struct bound, ((uint32_t[]){ kind, (uint32_t)index }));
}

static enum bound_kind kind_of_code(const struct judging *judging, const struct line *line)
{
    EACH_SAMPLE(sample, line)
        if (judging->inferred[judging_index(judging, sample)] > 0)
            return OF_SUSPECT_CODE;
    /* The samples that such a line was drawn for may have been left out, since the hits distorted them. */
    return !line->sample_count && judging_facts(judging, line)->pool ? OF_SUSPECT_CODE : OF_OTHER_CODE;
}

static double telling_bursts(const struct judging *judging, const struct line *line)
{
    double count = 0;
    EACH_BURST(burst, line)
        count += judging_replay(judging, burst)->telling;
    return count;
}

static bool has_own_bound(const struct judging *judging, const struct line *line, unsigned least_bursts)
{
    return judging_facts(judging, line)->is_hot && telling_bursts(judging, line) >= least_bursts;
}

static void add_sample(const struct judging *judging, struct bound *bound, const struct line_sample *sample)
{
    const struct line_sample *last = judging->last_of_cpu[sample->cpu];
    bound->samples++;
    bound->inferred += judging->inferred[judging_index(judging, sample)];
    double gap = last ? (double)(sample->time - last->time) / sample->sightings->period : 0;
    for (unsigned i = 0, periods = 1; last && i < GAP_COUNT; i++, periods *= LAG_STEP)
        bound->repeats[i] += gap < periods + 0.5;
}

static void add_samples(struct bounding *bounding, const struct line *line)
{
    struct judging *judging = bounding->judging;
    enum bound_kind kind = kind_of_code(judging, line);
    bool is_watched = has_own_bound(judging, line, 1), is_alone = has_own_bound(judging, line, LEAST_COUNT);
    EACH_SAMPLE(sample, line) {
        if (!sample->stalls)
            continue;
        if (is_watched)
            add_sample(judging, bound_of(bounding, OF_LINE, sample->sightings->line), sample);
        if (!is_alone)
            add_sample(judging, bound_of(bounding, kind, sighting_code(judging->evidence, sample->sightings)),
                       sample);
        judging->last_of_cpu[sample->cpu] = sample;
    }
    EACH_SAMPLE(sample, line)
        judging->last_of_cpu[sample->cpu] = NULL;
}

/* The part of its time that a user spends on one of the lines, while it is at work there: the chance that any
 * one of its next samples is on that line again. */
static double time_on_line(const struct evidence *evidence, const struct bound *bound)
{
    double part = evidence->cost_is_time ? 0 : 1;
    for (unsigned i = 0, periods = 1; i < GAP_COUNT; i++, periods *= LAG_STEP)
        if (bound->repeats[i] >= LEAST_MEETINGS)
            part = MAX(part, bound->repeats[i] / bound->samples / periods);
    return part;
}

/* Of two users, each has half of the moves. */
static double explained(const struct burst_replay *replay, double move_ns, double stall_time)
{
    double time = replay->moves * move_ns / 2;
    return time >= stall_time ? replay->moves > 0 : time / stall_time;
}

static void add_burst(const struct judging *judging, struct bound *bound, const struct line_burst *burst,
                      const struct bound *timed)
{
    const struct burst_replay *replay = judging_replay(judging, burst);
    if (bound->last_burst == burst || replay->telling <= 0)
        return;
    double part = time_on_line(judging->evidence, timed);
    bound->last_burst = burst;
    bound->bursts += replay->telling;
    bound->least += explained(replay, MOVE_NS / 2.0, part * replay->own_time);
    bound->most += explained(replay, MOVE_NS, part * replay->joint_time);
}

static void add_bursts(struct bounding *bounding, const struct line *line)
{
    const struct judging *judging = bounding->judging;
    bool is_watched = has_own_bound(judging, line, 1), is_alone = has_own_bound(judging, line, LEAST_COUNT);
    enum bound_kind kind = kind_of_code(judging, line);
    struct bound own = { 0 };
    EACH_BURST(burst, line) {
        if (is_watched) {
            struct bound *bound = bound_of(bounding, OF_LINE, burst->sightings->line);
            add_burst(judging, bound, burst, bound);
            own = *bound;
        }
        for (size_t i = 0; !is_alone && i < burst->sighting_count; i++) {
            struct bound *bound =
                bound_of(bounding, kind, sighting_code(judging->evidence, &burst->sightings[i]));
            add_burst(judging, bound, burst, is_watched ? &own : bound);
        }
    }
}

/* Marks the samples of the phases in which a line stood still: they show no rival, and so many bursts in a
 * row show no move that it is no chance. The moves of other times say nothing about these. */
static void find_still_phases(const struct judging *judging, const struct line *line, struct bound *own,
                              bool *is_still)
{
    const struct line_burst *end = line->bursts + line->burst_count;
    const struct line_sample *sample = line->samples, *last = sample + line->sample_count;
    double moving = 0;
    EACH_BURST(burst, line)
        moving += judging_replay(judging, burst)->moves > 0;
    for (const struct line_burst *first = line->bursts, *next; moving > 0 && first < end;
         first = next + (next < end)) {
        double telling = 0;
        for (next = first; next < end && !judging_replay(judging, next)->moves; next++)
            telling += judging_replay(judging, next)->telling;
        double count = (double)(next - first);
        bool still = pow(1 - moving / (line->burst_count - count + 1), count) < STILL_BY_CHANCE &&
                     count >= LEAST_MEETINGS;
        own->still_bursts += still ? telling : 0;
        for (; sample < last && (next == end || sample->time < next->begin); sample++) {
            is_still[sample - line->samples] =
                still && judging->inferred[judging_index(judging, sample)] <= 0;
            own->still_samples += is_still[sample - line->samples] && sample->stalls;
        }
    }
}

/* A few bursts can all fall in a quiet moment, and in any burst a user may be asleep or use other words. So
 * it takes several to lower a share, and they lower it only to far more than they explain. Latencies are not
 * time, and are never lowered. */
static double bounded(const struct evidence *evidence, const struct bound *own, const struct bound *of_code,
                      double share)
{
    const struct bound *upper = own && own->bursts >= LEAST_COUNT ? own : of_code, *lower = own ?: of_code;
    if (evidence->cost_is_time && upper->bursts >= LEAST_COUNT && upper->inferred > 0)
        share *= MIN(FAR * upper->most / upper->bursts / (upper->inferred / upper->samples), 1);
    double least = lower->least / MAX(lower->bursts - lower->still_bursts, own ? 1 : LEAST_COUNT);
    double inferred = lower->inferred / MAX(lower->samples - lower->still_samples, 1);
    return least > inferred ? share + (1 - share) * (least - inferred) / (1 - inferred) : share;
}

void bounds_apply(struct judging *judging)
{
    const struct evidence *evidence = judging->evidence;
    memcpy(judging->shares, judging->inferred, evidence->sample_count * sizeof *judging->shares);
    if (!evidence->burst_count)
        return;
    struct bounding bounding = { judging };
    VEC_EACH(line, &evidence->lines)
        add_samples(&bounding, line);
    VEC_EACH(line, &evidence->lines)
        if (line->burst_count)
            add_bursts(&bounding, line);
    VEC_EACH(line, &evidence->lines) {
        enum bound_kind kind = kind_of_code(judging, line);
        bool is_watched = has_own_bound(judging, line, 1);
        struct bound own =
            is_watched ? *bound_of(&bounding, OF_LINE, line->sightings->line) : (struct bound){ 0 };
        AUTO_FREE bool *is_still = is_watched ? xcalloc(line->sample_count, sizeof *is_still) : NULL;
        if (is_watched)
            find_still_phases(judging, line, &own, is_still);
        EACH_SAMPLE(sample, line) {
            float *share = &judging->shares[judging_index(judging, sample)];
            if (!(sample->flags & SIGHTING_FROM_MEMORY) && !(is_watched && is_still[sample - line->samples]))
                *share = (float)bounded(evidence, is_watched ? &own : NULL,
                                        bound_of(&bounding, kind, sighting_code(evidence, sample->sightings)),
                                        *share);
            judging->misled[sample->sightings->source] |=
                *share <= 0 && judging_suspicion(judging, sample) > 0;
        }
    }
    table_free(&bounding.bounds);
}
