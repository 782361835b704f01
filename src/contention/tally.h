/* Some samples of a line, summed up by user: what each one did, and what its rivals did. */
#pragma once

#include "evidence/evidence.h"

struct tally_sum {
    /* Of all samples, and of those that write. */
    uint32_t samples[2];
    double weight[2];
    double stalls;    /* the weight of those that may have stalled */
    double unstalled; /* and of the stores that take no time */
};

struct user_tally {
    struct tally_sum all, *by_thread, *by_cpu;
    size_t cpus; /* that have a sample */
    const struct line_sample *samples;
    size_t count;
};

/* An empty one, with room for the evidence's users. */
struct user_tally tally_new(const struct evidence *evidence);
void tally_free(struct user_tally *tally);

/* Makes it the sum of these samples, which must stay until the next call. */
void tally_set(struct user_tally *tally, const struct line_sample *samples, size_t count);
/* Adds the sample that follows those in memory. */
void tally_extend(struct user_tally *tally);

/* The samples that do not move the line to or from this one: those of its CPU or of its thread. */
static inline const struct tally_sum *tally_own(const struct user_tally *tally,
                                                const struct line_sample *sample)
{
    const struct tally_sum *cpu = &tally->by_cpu[sample->cpu], *thread = &tally->by_thread[sample->thread];
    return thread->samples[0] > cpu->samples[0] ? thread : cpu;
}

/* How many of the samples meet this one: they are a rival's, and one of the two writes. */
static inline uint32_t tally_meetings(const struct user_tally *tally, const struct line_sample *sample)
{
    return tally->all.samples[!sample->writes] - tally_own(tally, sample)->samples[!sample->writes];
}

/* Time on a line, in samples like a given one. */
struct exposure {
    double own;    /* its user's stalls, but for itself */
    double rivals; /* the stalls that the samples which meet it stand for */
};

/* With `guesses`, a sampled store stands for the many that the timer misses. */
struct exposure tally_exposure(const struct user_tally *tally, const struct line_sample *sample,
                               bool guesses);

/* The part of a user's stalls that its rivals cause. A move stalls the one who takes the line, and later the
 * one who lost it, so each stall of theirs explains about one. */
double exposure_share(struct exposure exposure);
