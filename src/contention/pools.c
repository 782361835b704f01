#include "contention/pools.h"

#include "contention/model.h"

#include <math.h>

/* An instruction; and for the one that stands for a pool, the pool. */
struct pool_code {
    uint32_t parent; /* plus one; 0 until it is in a pool */
    uint32_t meetings;
    struct exposure own, pooled;
    struct recapture counts;
};

void recapture_add(struct recapture *counts, const struct line *line)
{
    counts->lines += line->sample_count > 0;
    counts->once += line->sample_count == 1;
    counts->twice += line->sample_count == 2;
    counts->thrice += line->sample_count == 3;
}

/* The part of the lines sampled once that are like those sampled more often. The rest are passed by once, as
 * in a stream. With a mean of m samples, Poisson has once = 2 twice / m, and m = 3 thrice / twice. */
static double likely_members(const struct recapture *counts)
{
    double thrice = counts->thrice - 2 * sqrt(counts->thrice);
    return thrice > 0 && counts->once
               ? MIN(2 * counts->twice * counts->twice / (3 * thrice) / counts->once, 1)
               : 1;
}

/* Chao's estimate. */
double recapture_size(const struct recapture *counts)
{
    double once = counts->once * likely_members(counts);
    return counts->lines - counts->once + once + once * MAX(once - 1, 0) / (2 * (counts->twice + 1));
}

static uint32_t root_of(struct pool_code *codes, uint32_t code)
{
    while (codes[code].parent != code + 1)
        code = (codes[code].parent = codes[codes[code].parent - 1].parent) - 1;
    return code;
}

static void unite(struct pool_code *codes, uint32_t a, uint32_t b)
{
    codes[a].parent = codes[a].parent ?: a + 1;
    codes[b].parent = codes[b].parent ?: b + 1;
    a = root_of(codes, a);
    b = root_of(codes, b);
    codes[MAX(a, b)].parent = MIN(a, b) + 1;
}

/* Instructions are of one pool if they use a line that has met or moved, or if they snoop in one page. Any
 * code meets another now and then, on memory that the allocator handed on. That must not chain all the light
 * code of a program into one heavy pool. */
static void unite_codes(const struct judging *judging, struct pool_code *codes)
{
    const struct evidence *evidence = judging->evidence;
    VEC_EACH(line, &evidence->lines)
        if (!judging_facts(judging, line)->is_hot && judging_facts(judging, line)->met)
            EACH_SIGHTING(sighting, line)
                codes[sighting_code(evidence, sighting)].meetings += !(sighting->flags & SIGHTING_HIT);
    const struct sighting *snoop = NULL;
    VEC_EACH(line, &evidence->lines) {
        const struct line_facts *facts = judging_facts(judging, line);
        if (facts->is_hot)
            continue;
        const struct sighting *first = NULL;
        bool moved = judging_moves(judging, line);
        EACH_SIGHTING(sighting, line) {
            uint32_t code = sighting_code(evidence, sighting);
            if (moved || (facts->met && codes[code].meetings >= LEAST_MEETINGS)) {
                first = first ?: sighting;
                unite(codes, sighting_code(evidence, first), code);
            }
            if (!(sighting->flags & SIGHTING_SNOOP))
                continue;
            bool neighbours = snoop && evidence->lines.items[snoop->line].page == line->page;
            unite(codes, sighting_code(evidence, neighbours ? snoop : sighting), code);
            snoop = sighting;
        }
    }
}

static uint32_t pool_of(const struct evidence *evidence, struct pool_code *codes, const struct line *line)
{
    EACH_SIGHTING(sighting, line)
        if (codes[sighting_code(evidence, sighting)].parent)
            return root_of(codes, sighting_code(evidence, sighting)) + 1;
    return 0;
}

/* If two users shared a line evenly, so many samples would all be of one once in 128. */
static bool is_in_pool(const struct line_facts *facts, const struct line *line)
{
    return facts->pool && (facts->met || 2 * line->sample_count < HOT_SAMPLES);
}

static struct exposure exposure_of(const struct judging *judging, const struct line *line,
                                   const struct line_sample *sample)
{
    struct exposure seen = tally_exposure(&judging->tally, sample, true);
    return (struct exposure){ seen.own, judging_facts(judging, line)->met ? seen.rivals : 0 };
}

/* What a sample says for the other lines of its pool. Each line has the same say, and a store no more than a
 * few samples: else a few written lines would accuse many that are only read. */
static void testify(const struct judging *judging, const struct line *line, const struct line_sample *sample,
                    struct exposure *sum)
{
    const struct user_tally *tally = &judging->tally;
    struct exposure seen = exposure_of(judging, line, sample);
    double plain = (tally->all.weight[!sample->writes] - tally_own(tally, sample)->weight[!sample->writes]) /
                   sample->weight;
    /* An exposure is in units of its sample, and the timer's period changes. */
    double say = sample->sightings->period / (double)judging->evidence->period / (line->sample_count - 1);
    sum->rivals += say * MIN(seen.rivals, STALLS_A_STALL * MAX(seen.own + 1, plain));
    sum->own += say * seen.own;
}

/* Rivals' time over the user's own, at an instruction. One with few meetings goes by its pool. */
static double ratio_of(const struct pool_code *code, const struct pool_code *pool)
{
    double pooled = MIN(pool->pooled.rivals / (pool->pooled.own + 1), STALLS_A_STALL);
    return MIN((code->own.rivals + LEAST_COUNT * pooled) / (code->own.own + LEAST_COUNT), STALLS_A_STALL);
}

static void infer_line(struct judging *judging, const struct pool_code *codes, const struct line *line)
{
    const struct pool_code *pool = &codes[judging_facts(judging, line)->pool - 1];
    double fits = (FAR * CACHED_LINES / recapture_size(&pool->counts) - 1) / (FAR - 1);
    double cached = MIN(fits, 1) * (line->sample_count == 1 ? likely_members(&pool->counts) : 1);
    tally_set(&judging->tally, line->samples, line->sample_count);
    EACH_SAMPLE(sample, line) {
        const struct pool_code *code = &codes[sighting_code(judging->evidence, sample->sightings)];
        struct exposure seen = exposure_of(judging, line, sample);
        seen.rivals += code->parent ? ratio_of(code, pool) : 0;
        float *inferred = &judging->inferred[judging_index(judging, sample)];
        /* One sample's worth of a rival's time says little, so the allowance is the full one. */
        if (!(sample->flags & SIGHTING_FROM_MEMORY))
            *inferred =
                MAX(*inferred, (float)(cached * MIN(STALLS_A_STALL * seen.rivals / (seen.own + 1), 1)));
    }
}

void pools_infer(struct judging *judging)
{
    const struct evidence *evidence = judging->evidence;
    AUTO_FREE struct pool_code *codes = xcalloc(evidence->sites.count, sizeof *codes);
    unite_codes(judging, codes);
    VEC_EACH(line, &evidence->lines) {
        struct line_facts *facts = judging_facts(judging, line);
        facts->pool = facts->is_hot ? 0 : pool_of(evidence, codes, line);
        if (!is_in_pool(facts, line))
            continue;
        struct pool_code *pool = &codes[facts->pool - 1];
        recapture_add(&pool->counts, line);
        if (line->sample_count < 2)
            continue;
        tally_set(&judging->tally, line->samples, line->sample_count);
        EACH_SAMPLE(sample, line) {
            testify(judging, line, sample, &codes[sighting_code(evidence, sample->sightings)].own);
            testify(judging, line, sample, &pool->pooled);
        }
    }
    VEC_EACH(line, &evidence->lines)
        if (is_in_pool(judging_facts(judging, line), line))
            infer_line(judging, codes, line);
    tally_set(&judging->tally, NULL, 0);
}
