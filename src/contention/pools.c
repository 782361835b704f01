#include "contention/pools.h"

#include "contention/stalls.h"

#include <math.h>

enum {
    PRIVATE_VISITS = 8, /* if two users shared a line evenly, so many would all be of one once in 128 */
    /* What one line may say for the others: its pressure over the visits that it rests on. More would let a
     * few written lines accuse many that are only read. */
    MOST_RATIO = 4,
    POOL_SAY = 2, /* in meetings: how much an instruction borrows from its pool */
    FAR_LARGER = 4,
    /* Any code meets another now and then, on memory that the allocator handed on. That must not chain all
     * the light code of a program into one heavy pool. */
    LEAST_CODE_MEETINGS = 6,
};

/* What the other visits of their lines show to some visits. */
struct exposure {
    double pressure, stalls;
};

/* An instruction; and for the one that stands for a pool, the pool. */
struct pool_code {
    uint32_t parent; /* plus one; 0 until it is in a pool */
    uint32_t meetings;
    struct exposure own, pooled;
    struct recapture counts;
};

void recapture_add(struct recapture *counts, const struct line *line)
{
    counts->lines++;
    counts->once += line->visit_count == 1;
    counts->twice += line->visit_count == 2;
    counts->thrice += line->visit_count == 3;
}

/* The part of the lines sampled once that are like those sampled more often. The rest are passed by once, as
 * in a stream. With a mean of m visits, Poisson has once = 2 twice / m, and m = 3 thrice / twice. */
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

static void count_meetings(const struct evidence *evidence, struct pool_code *codes)
{
    VEC_EACH(line, &evidence->lines)
        if (line->thin && line->met)
            EACH_TOUCH(touch, line)
                codes[touch_code(evidence, touch)].meetings++;
}

/* Instructions are of one pool if they use a line that has met, or if they snoop in one page. */
static void unite_codes(const struct evidence *evidence, struct pool_code *codes)
{
    const struct touch *snoop = NULL;
    VEC_EACH(line, &evidence->lines) {
        if (!line->thin)
            continue;
        const struct touch *first = NULL;
        EACH_TOUCH(touch, line) {
            uint32_t code = touch_code(evidence, touch);
            if (line->met && codes[code].meetings >= LEAST_CODE_MEETINGS) {
                first = first ?: touch;
                unite(codes, touch_code(evidence, first), code);
            }
            if (!(touch->flags & TOUCH_SNOOP))
                continue;
            bool neighbours = snoop && evidence->lines.items[snoop->line].page == line->page;
            unite(codes, touch_code(evidence, neighbours ? snoop : touch), code);
            snoop = touch;
        }
    }
}

static uint32_t pool_of(const struct evidence *evidence, struct pool_code *codes, const struct line *line)
{
    bool is_private = !line->met && line->visit_count >= PRIVATE_VISITS;
    EACH_TOUCH(touch, line)
        if (codes[touch_code(evidence, touch)].parent && (!is_private || touch->flags & TOUCH_SNOOP))
            return root_of(codes, touch_code(evidence, touch)) + 1;
    return 0;
}

/* In visits like this one, and without itself. */
static struct exposure exposure_of(const struct crowd *crowd, const struct line *line,
                                   const struct visit *visit)
{
    double weight = visit->weight;
    double stalls = crowd_own(crowd, visit)->stalls / weight - visit->stalls;
    return (struct exposure){ line->met ? crowd_pressure(crowd, visit, STALLS_A_STALL) / weight : 0,
                              MAX(stalls, 0) };
}

/* What a visit says for the other lines of its pool. Each line has the same say. */
static struct exposure testimony_of(const struct crowd *crowd, const struct line *line,
                                    const struct visit *visit)
{
    struct exposure seen = exposure_of(crowd, line, visit);
    double others =
        (crowd->all.weight[!visit->writes] - crowd_own(crowd, visit)->weight[!visit->writes]) / visit->weight;
    double pressure = MIN(seen.pressure, MOST_RATIO * MAX(seen.stalls + 1, others));
    return (struct exposure){ pressure / (line->visit_count - 1), seen.stalls / (line->visit_count - 1) };
}

static void add_exposure(struct exposure *sum, struct exposure part)
{
    sum->pressure += part.pressure;
    sum->stalls += part.stalls;
}

/* The pressure on an instruction's stalls, over those stalls. */
static double ratio_of(const struct pool_code *code, const struct pool_code *pool)
{
    double pooled = MIN(pool->pooled.pressure / (pool->pooled.stalls + 1), MOST_RATIO);
    return MIN((code->own.pressure + POOL_SAY * pooled) / (code->own.stalls + POOL_SAY), MOST_RATIO);
}

static void judge_line(const struct evidence *evidence, const struct pool_code *codes,
                       const struct crowd *crowd, const struct line *line)
{
    const struct pool_code *pool = &codes[line->pool - 1];
    double fits = (FAR_LARGER * CACHED_LINES / recapture_size(&pool->counts) - 1) / (FAR_LARGER - 1);
    double cached = MIN(fits, 1) * (line->visit_count == 1 ? likely_members(&pool->counts) : 1);
    EACH_VISIT(visit, line) {
        const struct pool_code *code = &codes[touch_code(evidence, visit->touches)];
        struct exposure seen = exposure_of(crowd, line, visit);
        double share = (seen.pressure + (code->parent ? ratio_of(code, pool) : 0)) / (seen.stalls + 1);
        stalls_raise(visit, cached * MIN(share, 1));
        /* On a hot line, a hit may have waited for another access's miss. Here it is a hit. */
        if (visit->flags & TOUCH_FROM_OWN_CACHE && !(visit->touches->op & ACCESS_ATOMIC) && !line->recurring)
            visit->touches->cost = 0;
    }
}

void pools_judge(struct evidence *evidence, struct crowd *crowd)
{
    AUTO_FREE struct pool_code *codes = xcalloc(evidence->sites.count, sizeof *codes);
    count_meetings(evidence, codes);
    unite_codes(evidence, codes);
    VEC_EACH(line, &evidence->lines) {
        line->pool = line->thin ? pool_of(evidence, codes, line) : 0;
        if (!line->pool)
            continue;
        struct pool_code *pool = &codes[line->pool - 1];
        recapture_add(&pool->counts, line);
        if (line->visit_count == 1)
            continue;
        crowd_set(crowd, line->visits, line->visit_count);
        stalls_find_readers(crowd, line->visits);
        EACH_VISIT(visit, line) {
            struct exposure seen = testimony_of(crowd, line, visit);
            add_exposure(&codes[touch_code(evidence, visit->touches)].own, seen);
            add_exposure(&pool->pooled, seen);
        }
    }
    VEC_EACH(line, &evidence->lines) {
        if (!line->pool)
            continue;
        crowd_set(crowd, line->visits, line->visit_count);
        judge_line(evidence, codes, crowd, line);
    }
    crowd_set(crowd, NULL, 0);
}
