#include "contention/replay.h"

#include "contention/meetings.h"
#include "contention/model.h"

/* A read needs a copy of the line, and loses it to a write. A write needs the only copy, and loses that to
 * any access. What a user had before the burst is unknown, so its first access is no move. */
static uint8_t outcome_of(const struct sighting *first, const struct sighting *hit)
{
    bool writes = hit->op & ACCESS_WRITE, had_line = false;
    uint8_t line = 0, alone = 0;
    for (const struct sighting *earlier = hit; earlier-- > first;) {
        bool wrote = earlier->op & ACCESS_WRITE, same = sightings_overlap(earlier, hit);
        if (earlier->actor.generation != hit->actor.generation)
            break;
        if (!wrote && !writes && actors_are_rivals(earlier->actor, hit->actor))
            continue;
        if (actors_are_rivals(earlier->actor, hit->actor)) {
            line |= had_line ? 0 : HIT_MISSES | (wrote ? HIT_AFTER_WRITE : 0);
            alone |= same ? HIT_MISSES_ALONE | (wrote && writes ? HIT_RIVALLED : 0) : 0;
        } else if (wrote || !writes) {
            had_line = true;
            if (same)
                return HIT_IS_KNOWN | alone | line;
        }
    }
    /* Whatever came before, it misses if another has written these bytes. */
    bool is_certain = alone & (writes ? HIT_RIVALLED : HIT_MISSES_ALONE);
    return (had_line ? line : 0) | (is_certain ? HIT_IS_KNOWN | HIT_AFTER_WRITE | alone : 0);
}

static uint64_t words_of(const struct sighting *hit)
{
    unsigned first = hit->offset / sizeof(uint64_t),
             last = (hit->offset + MAX(hit->size, 1) - 1U) / sizeof(uint64_t);
    return UINT64_C(1) << first % 64 | UINT64_C(1) << last % 64;
}

struct hit_count {
    uint64_t key;
    uint32_t count;
};

/* The line moves at the pace of the slower of its two fastest users. */
static uint32_t second_most_hits(const struct line_burst *burst)
{
    CLEANUP(table_free) struct table threads = { 0 };
    EACH_SIGHTING(hit, burst)
        TABLE_GET(&threads, struct hit_count, &(uint64_t){ (uint32_t)hit->actor.thread })->count++;
    uint32_t most = 0, second = 0;
    TABLE_EACH(struct hit_count, thread, &threads) {
        second = MAX(second, MIN(most, thread->count));
        most = MAX(most, thread->count);
    }
    return second;
}

/* What a hit costs varies, so it is taken generously. */
static double time_without(const struct line_burst *burst, uint32_t hits)
{
    return MAX((double)burst->duration - (double)hits * (double)burst->hit_cost / NEARLY_ALL, 0);
}

/* Whether the line can be data on its way from one user to the next, and whether only one user writes it. */
static bool is_plain(const struct line_burst *burst, bool *has_one_writer)
{
    const struct sighting *write = NULL;
    unsigned ops = 0;
    *has_one_writer = true;
    EACH_SIGHTING(hit, burst) {
        ops |= hit->op;
        if (hit->op & ACCESS_WRITE) {
            *has_one_writer &= !write || !actors_are_rivals(write->actor, hit->actor);
            write = hit;
        }
    }
    return ops & ACCESS_WRITE && !(ops & ACCESS_ATOMIC);
}

/* A *visit* is one user's hits with nothing between them but their own cost. */
static struct burst_replay replay_burst(const struct line_burst *burst, uint8_t *outcomes)
{
    struct burst_replay replay = { .own_time = time_without(burst, second_most_hits(burst)),
                                   .joint_time = time_without(burst, burst->sighting_count) };
    const struct sighting *hits = burst->sightings;
    bool has_one_writer, plain = is_plain(burst, &has_one_writer);
    uint32_t visits = 0;
    for (uint32_t i = 0; i < burst->sighting_count; visits++) {
        bool is_turn = i && actors_are_rivals(hits[i - 1].actor, hits[i].actor), misses = false;
        uint64_t words = 0;
        do {
            outcomes[i] = outcome_of(hits, &hits[i]);
            replay.missed_words |= outcomes[i] & HIT_MISSES ? words_of(&hits[i]) : 0;
            misses |= outcomes[i] & HIT_MISSES;
            words |= words_of(&hits[i]);
        } while (++i < burst->sighting_count && hits[i].actor.thread == hits[i - 1].actor.thread &&
                 hits[i].time - hits[i - 1].time <= FAR * burst->hit_cost);
        bool hands_over = is_turn && plain && (has_one_writer || words & (words - 1));
        replay.moves += misses;
        replay.handovers += hands_over;
        replay.takeovers += misses && is_turn && !hands_over;
    }
    /* One short visit to a pool's line says nothing, however many fields it uses. */
    bool is_busy =
        burst->sighting_count >= LEAST_MEETINGS && replay.joint_time < NEARLY_ALL * (double)burst->duration;
    replay.telling =
        replay.moves || visits >= LEAST_MEETINGS || is_busy || burst->sighting_count >= HOT_SAMPLES;
    return replay;
}

struct thread_words {
    uint64_t key;
    uint64_t words, samples;
};

/* The part of the other threads' samples whose threads use any of the watched words. */
static double rivals_in_sight(const struct table *threads, const struct line_burst *burst)
{
    double all = 0, seen = 0;
    TABLE_EACH(const struct thread_words, thread, threads) {
        double samples =
            thread->key == (uint32_t)burst->sightings->actor.thread ? 0 : (double)thread->samples;
        all += samples;
        seen += thread->words & burst->words ? samples : 0;
    }
    return all > 0 ? seen / all : 1;
}

/* A burst holds its threads up. In a short parallel loop the others then wait at the barrier, and it sees one
 * alone, as if they took turns. They do not if they spend more time on the line than one CPU has. And where
 * each keeps to bytes of its own, nothing is handed over, so the samples must tell. */
static bool cannot_be_handed_over(const struct line *line)
{
    struct sweep sweep = { 0 };
    double stall_time = 0, pairs[2] = { 0 },
           alike[2] = { 0 }; /* with the user's own last sample, and with a rival's */
    EACH_SAMPLE(sample, line) {
        for (int i = 0; i < 2 && sweep.last[0][i]; i++) {
            const struct line_sample *earlier = sweep.last[0][i];
            pairs[earlier->thread != sample->thread]++;
            alike[earlier->thread != sample->thread] +=
                sightings_overlap(earlier->sightings, sample->sightings);
        }
        stall_time += sample->stalls ? sample->sightings->period : 0;
        sweep_pass(&sweep, sample);
    }
    if (MIN(pairs[0], pairs[1]) < TELLING_COUNT)
        return false;
    double span = (double)(line->samples[line->sample_count - 1].time - line->samples->time);
    return FAR * (alike[1] + 1) / pairs[1] < alike[0] / pairs[0] || NEARLY_ALL * stall_time > span;
}

/* A burst watches only a part of its line. If it saw no move, it says nothing of the words that it left out:
 * those that another burst saw fought over, or those that a busy line's other threads keep to. */
static void weigh_quiet_bursts(const struct evidence *evidence, struct burst_replay *replays,
                               const struct line *line)
{
    CLEANUP(table_free) struct table threads = { 0 };
    for (size_t i = 0; line->sample_count >= HOT_SAMPLES && i < line->sample_count; i++) {
        EACH_SIGHTING(sighting, &line->samples[i]) {
            struct thread_words *thread =
                TABLE_GET(&threads, struct thread_words, &(uint64_t){ (uint32_t)sighting->actor.thread });
            thread->words |= words_of(sighting);
            thread->samples++;
        }
    }
    const struct burst_replay *best = replays;
    uint64_t fought = 0;
    for (size_t i = 0; i < line->burst_count; i++) {
        if (replays[i].moves >= best->moves) {
            best = &replays[i];
            fought = best->missed_words & line->bursts[i].words;
        }
    }
    bool is_in_use = cannot_be_handed_over(line);
    for (size_t i = 0; i < line->burst_count; i++)
        if (!replays[i].moves)
            replays[i].telling *= is_in_use || fought & ~line->bursts[i].words
                                      ? 0
                                      : rivals_in_sight(&threads, &line->bursts[i]);
}

void replay_bursts(struct judging *judging)
{
    const struct evidence *evidence = judging->evidence;
    EACH_BURST(burst, evidence)
        judging->replays[burst - evidence->bursts] =
            replay_burst(burst, judging->outcomes + (burst->sightings - evidence->sightings));
    VEC_EACH(line, &evidence->lines)
        if (line->burst_count)
            weigh_quiet_bursts(evidence, judging->replays + (line->bursts - evidence->bursts), line);
}
