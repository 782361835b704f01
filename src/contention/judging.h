/* What the judge's steps hand on to each other. Each array is filled by one step, and then only read. */
#pragma once

#include "contention/judgement.h"
#include "contention/tally.h"

struct line_facts {
    bool is_hot;        /* it has samples enough to be judged alone */
    bool met;           /* two of its samples meet */
    uint32_t recurring; /* snoops by a CPU that had the line just before */
    uint32_t pool;      /* of a line that is not hot; 0 if none */
};

/* What a burst shows. A *move* is a user's return to the line after another took it away. */
struct burst_replay {
    uint32_t moves;
    /* How often the line went to another user as data: with no atomic instruction, and from its only writer
     * or for a user who goes through several words. And how often it went back to one in any other way. */
    uint32_t handovers, takeovers;
    /* From 0 to 1: the chance that it shows moves, if the line has any. It counts as so much of a burst. */
    double telling;
    /* In ns, without what the hits cost: the time that it took if the users go at their own pace, and if they
     * wait for each other. 0 if that is too little to measure. */
    double own_time, joint_time;
    uint64_t missed_words;
};

enum hit_outcome {
    HIT_IS_KNOWN = 1,     /* what it would do on a line of its own */
    HIT_MISSES = 2,       /* the line was taken from its user */
    HIT_AFTER_WRITE = 4,  /* by a write */
    HIT_MISSES_ALONE = 8, /* it would miss if these bytes had a line of their own */
    HIT_RIVALLED = 16,    /* it writes them, and so did another since */
};

struct judging {
    const struct evidence *evidence;
    struct judgement *judgement;
    struct line_facts *facts;     /* by line */
    struct burst_replay *replays; /* by burst */
    uint8_t *outcomes;            /* by sighting, for hits */
    /* By sample, from 0 to 1, how much of its stall is due to moves: as inferred from the samples; and as
     * that is bounded by the watchpoints. */
    float *inferred, *shares;
    bool *misled;  /* by the number of a sample: it made a line suspect that the watchpoints then cleared */
    bool *in_turn; /* likewise: it made a line suspect whose users then proved to take turns */
    /* Room to work in, left empty. */
    struct user_tally tally;
    const struct line_sample **last_of_cpu;
};

static inline struct line_facts *judging_facts(const struct judging *judging, const struct line *line)
{
    return &judging->facts[line - judging->evidence->lines.items];
}

static inline const struct burst_replay *judging_replay(const struct judging *judging,
                                                        const struct line_burst *burst)
{
    return &judging->replays[burst - judging->evidence->bursts];
}

static inline size_t judging_index(const struct judging *judging, const struct line_sample *sample)
{
    return (size_t)(sample - judging->evidence->samples);
}

/* By either account. */
static inline float judging_suspicion(const struct judging *judging, const struct line_sample *sample)
{
    return MAX(judging->inferred[judging_index(judging, sample)],
               judging->shares[judging_index(judging, sample)]);
}

/* A pool's lines lie all over the evidence, so a loop over them would wait for memory at every one. This asks
 * for those that come after `line`: the farther ones themselves, and what the nearer ones point to. */
static ALWAYS_INLINE void judging_prefetch(const struct judging *judging, const struct group *group,
                                           const struct line *const *line)
{
    const size_t step = 4;
    if ((size_t)(line - group->lines.items) + 2 * step >= group->lines.count)
        return;
    __builtin_prefetch(&line[2 * step]->samples);
    __builtin_prefetch(&line[2 * step]->sample_count);
    const struct line *near = line[step];
    __builtin_prefetch(near->samples);
    __builtin_prefetch(&near->sightings->time);
    __builtin_prefetch(&near->sightings->shift);
    __builtin_prefetch(judging_facts(judging, near));
    __builtin_prefetch(&judging->shares[judging_index(judging, near->samples)]);
    __builtin_prefetch(&judging->inferred[judging_index(judging, near->samples)]);
}

/* As VEC_EACH over the group's lines. */
#define EACH_GROUP_LINE(item, judging, group)                        \
    for (const struct line *const *item = (group)->lines.items;      \
         item && item < (group)->lines.items + (group)->lines.count; \
         judging_prefetch(judging, group, item++))

static inline uint32_t judging_moves(const struct judging *judging, const struct line *line)
{
    uint32_t moves = 0;
    EACH_BURST(burst, line)
        moves += judging_replay(judging, burst)->moves;
    return moves;
}
