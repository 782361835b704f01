/* Which line to watch next, and which of its words.
 *
 * A line is drawn from the latest samples, so that it is still in use. Code is the likelier the more time it
 * bears, and the less has been learnt of it: so every instruction that matters gets its bursts early. */
#pragma once

#include "record/watch/live_decoder.h"

enum {
    WATCHED_LINE_SIZE = 64,
    LINE_WORDS = WATCHED_LINE_SIZE / WATCHED_WORD_SIZE,
};

/* A zeroed one is ready. */
struct drawer {
    struct table sites, instructions, lines;
    double weight; /* of all samples */
    uint64_t random;
};

struct draw {
    struct burst_head head; /* without its times and its cost */
    uint64_t site;          /* the address at which the sample fell */
    uint64_t duration;      /* for which to watch, in ns */
    unsigned hits_per_word; /* and thread */
    size_t most_running;    /* threads that can be armed before the first has used up its hits */
};

/* What a burst showed. Words are bits, by their position in the line. */
struct outcome {
    unsigned used, used_by_others; /* than the sampled thread */
    bool is_shared;                /* more than one thread had hits */
    bool is_written, ran_out;
    uint64_t duration; /* 0 if it ran out before it began */
    size_t hits;
    size_t running; /* threads, when it was armed */
};

/* Forgets what it has learnt, which frees it too. */
void drawer_clear(struct drawer *drawer);

void drawer_see_sample(struct drawer *drawer, const struct sample *sample);
/* False if this try found no line. */
bool drawer_draw(struct drawer *drawer, const struct activity *activity, struct live_decoder *decoder,
                 struct draw *draw);
void drawer_learn(struct drawer *drawer, const struct draw *draw, const struct outcome *outcome);

static inline unsigned word_position(uint64_t address)
{
    return address % WATCHED_LINE_SIZE / WATCHED_WORD_SIZE;
}
