#include "contention/stalls.h"

#include "contention/meetings.h"
#include "contention/model.h"

static void infer(struct judging *judging, const struct line_sample *sample, double share)
{
    float *inferred = &judging->inferred[judging_index(judging, sample)];
    if (!(sample->flags & SIGHTING_FROM_MEMORY))
        *inferred = MAX(*inferred, (float)share);
}

/* Returns whether its users took turns. */
static bool infer_stretch(struct judging *judging, const struct line_sample *samples, size_t count,
                          bool guesses, struct meeting_rate *turns)
{
    struct meetings meetings = { 0 };
    meetings_add(&meetings, judging->evidence, &judging->tally, samples, count,
                 (double)(samples[count - 1].time - samples->time));
    tally_set(&judging->tally, samples, count);
    struct meeting_rate rate = meetings_rate(&meetings, meetings.by_span);
    bool comes_back = meetings.count >= (double)judging->tally.cpus;
    if (!comes_back || meetings_show_turns(rate)) {
        *turns = (struct meeting_rate){ turns->seen + rate.seen, turns->expected + rate.expected };
        return true;
    }
    for (const struct line_sample *sample = samples; sample < samples + count; sample++)
        infer(judging, sample,
              meetings_overlap(rate) * exposure_share(tally_exposure(&judging->tally, sample, guesses)));
    return false;
}

static void infer_stretches(struct judging *judging, const struct line *line)
{
    struct user_tally *tally = &judging->tally;
    struct meeting_rate turns = { 0 };
    bool all_turns = true, guesses = !judging_moves(judging, line);
    for (size_t first = 0, count; first < line->sample_count; first += count) {
        size_t left = line->sample_count - first;
        tally_set(tally, line->samples + first, 0);
        while (tally->count < left && tally->count < STRETCH_CPU_SAMPLES * MAX(tally->cpus, 2))
            tally_extend(tally);
        count = !judging->evidence->has_times || left < tally->count * 3 / 2 ? left : tally->count;
        all_turns &= infer_stretch(judging, line->samples + first, count, guesses, &turns);
    }
    if (!all_turns || judging_facts(judging, line)->recurring)
        return;
    double cost = 0;
    EACH_SIGHTING(sighting, line)
        cost += sighting->rank ? 0 : sighting_cost(judging->evidence, sighting);
    VEC_PUSH(&judging->judgement->rejections,
             (struct rejection){ REASON_TOOK_TURNS, turns.seen, turns.expected, line, 1, (uint64_t)cost });
}

/* A hot line stays in its user's cache unless another core writes it. So if a CPU that has not left the line
 * gets it from a peer again, it has a writer, sampled or not, and the slow loads around are waits for it. The
 * only writer's are not: those of an atomic update are slow anyway. The tally is that of the line. */
static uint32_t follow_snoops(struct judging *judging, const struct line *line)
{
    const struct user_tally *tally = &judging->tally;
    VEC(size_t) recurring = { 0 };
    EACH_SAMPLE(sample, line) {
        const struct line_sample *last = judging->last_of_cpu[sample->cpu];
        if (sample->flags & SIGHTING_SNOOP && last && (size_t)(sample - last) <= LAG_STEP * tally->cpus)
            VEC_PUSH(&recurring, (size_t)(sample - line->samples));
        judging->last_of_cpu[sample->cpu] = sample;
    }
    EACH_SAMPLE(sample, line)
        judging->last_of_cpu[sample->cpu] = NULL;
    size_t done = 0, count = recurring.count;
    for (size_t i = 0; count > 1 && i < count; i++) {
        /* 98% of the time between random snoops is so near to the next. */
        size_t at = recurring.items[i],
               reach = FAR * (recurring.items[count - 1] - *recurring.items) / (count - 1);
        for (done = MAX(done, at - MIN(at, reach)); done < MIN(at + reach, line->sample_count); done++)
            if (!tally->all.samples[1] ||
                tally->all.samples[1] > tally_own(tally, &line->samples[done])->samples[1])
                infer(judging, &line->samples[done], 1);
    }
    VEC_FREE(&recurring);
    return (uint32_t)count;
}

static bool has_meeting(const struct line *line)
{
    struct sweep sweep = { 0 };
    EACH_SAMPLE(sample, line) {
        if (sweep_rival(&sweep, sample))
            return true;
        sweep_pass(&sweep, sample);
    }
    return false;
}

void stalls_infer(struct judging *judging)
{
    const struct evidence *evidence = judging->evidence;
    /* With far more than a cached line's even share of the samples, a line surely stays in the cache. */
    size_t least = MAX(HOT_SAMPLES, FAR * evidence->sample_count / CACHED_LINES);
    VEC_EACH(line, &evidence->lines) {
        struct line_facts *facts = judging_facts(judging, line);
        EACH_SAMPLE(sample, line)
            infer(judging, sample, !!(sample->flags & SIGHTING_SNOOP));
        facts->met = has_meeting(line);
        if (line->sample_count < least)
            continue;
        tally_set(&judging->tally, line->samples, line->sample_count);
        facts->is_hot = line->sample_count >= FAR * judging->tally.cpus;
        facts->recurring = follow_snoops(judging, line);
        if (facts->met && facts->is_hot)
            infer_stretches(judging, line);
    }
    tally_set(&judging->tally, NULL, 0);
}
