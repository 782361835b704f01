/* What the samples show of memory: lines, each with its visits and touches in order of time.
 *
 * A *touch* is one access. A *visit* is all that one sample shows of one line. Two visits *meet* if they are
 * of different users, on different CPUs, and one of them writes. */
#pragma once

#include "base/arena.h"
#include "contention/coverage.h"
#include "decode/pauses.h"
#include "names/names.h"

enum touch_flag {
    TOUCH_FIRST = 1,     /* of its visit */
    TOUCH_MAY_STALL = 2, /* as in struct access */
    TOUCH_INFERRED = 4,  /* its address, or that the cost is its own, is inferred */
    TOUCH_HITM = 8,
    TOUCH_PEER = 16,
    TOUCH_REMOTE = 32,
    TOUCH_FROM_MEMORY = 64, /* no cache had the line, so it was no transfer */
    TOUCH_RIVALLED = 128,   /* other users write the same bytes at the same time */
    TOUCH_FROM_OWN_CACHE = 256,
    TOUCH_SPINS = 512,    /* as in struct access */
    TOUCH_LOCK = 1 << 15, /* not an access, but time in the slow path of the lock at these bytes */
    TOUCH_SNOOP = TOUCH_HITM | TOUCH_PEER,
};

enum {
    CACHED_LINES = 1 << 15 /* 2 MiB, the largest private cache of a core */
};

#define FALSE_PART_UNKNOWN (-1.0f)

struct touch {
    uint64_t time;
    uint64_t cost;       /* its sample's; once settled, the part that transfers of this line caused */
    float weight;        /* how many events it stands for */
    float share;         /* from 0 to 1: how much of a stall here is due to transfers; 0 if not contended */
    float false_part;    /* from 0 to 1: how much of that would go if each field had a line of its own */
    uint32_t site, line; /* indexes */
    uint32_t sample;     /* equal for the touches of one sample */
    uint32_t samples;    /* how many bear its cost */
    int32_t tid;
    uint32_t stack;
    int16_t cpu;
    uint16_t offset;
    uint16_t flags;
    uint8_t size, op;
    uint8_t rank;  /* among the touches of its sample */
    uint8_t shift; /* one in 2^shift of its kind was kept */
};

struct visit {
    uint64_t time;
    struct touch *touches;
    float weight;         /* that of its heaviest touch */
    uint32_t thread, cpu; /* dense; an unknown one goes by the other */
    uint32_t epoch;       /* in a heap whose objects move: see decode/pauses.h */
    uint16_t flags;       /* of all its touches */
    uint8_t touch_count;
    bool writes;
    bool stalls;          /* it may bear a cost */
    bool unstalled_write; /* samples are of time, and this write takes none: nothing waits for the line */
    bool readers_disturb; /* it is readers, far more than writers, who take the line from this writer */
};

/* Samples without an address. */
struct lost_samples {
    uint64_t count, cost;
};

static inline void lost_samples_add(struct lost_samples *sum, struct lost_samples part)
{
    sum->count += part.count;
    sum->cost += part.cost;
}

/* An instruction, reached through one chain of callers in one process. */
struct site {
    struct place place;
    int32_t pid;
    uint32_t code; /* equal for the sites of one instruction; of a library's, only under one caller */
    const struct place *callers; /* return addresses, innermost first */
    size_t caller_count;
    struct lost_samples lost;
};

struct line {
    /* How its earliest sample reached it. */
    uint64_t time, address;
    const struct mapping *mapping;
    int32_t pid;

    uint32_t page; /* equal for the lines of one page, which are neighbours in the evidence */
    struct touch *touches;
    struct visit *visits;
    uint32_t touch_count, visit_count;

    bool thin;          /* it has too few visits to be judged alone */
    bool met;           /* two of its visits meet */
    bool is_aligned;    /* its touches' offsets are no longer those in the line: see moving_align */
    uint32_t pool;      /* of a thin line; 0 if none */
    uint32_t recurring; /* snoops by a CPU that had the line just before */
};

struct evidence {
    struct trace *trace;
    unsigned line_size; /* doubled under --double-cl */
    bool count_samples; /* there are no latencies, so the mean sample costs 1 */
    struct coverage coverage;
    double cost_scale;  /* what a kept cost is worth in the total, beside its shift */
    double stores;      /* the weight of all plain stores */
    uint64_t busy_time; /* during which there are samples */
    uint64_t instant;   /* within so many ns of a sample, each other busy CPU has one */
    uint64_t slice;     /* time is cut into slices this long, each kept or left out whole */

    VEC(struct line) lines;
    struct touch *touches;
    struct visit *visits;
    size_t touch_count, sample_count, thread_count, cpu_count;
    VEC(struct site) sites;
    struct java_names *java;        /* NULL without a JVM */
    struct java_place *java_places; /* then, of each touch */
    struct arena arena;
};

#define EACH_TOUCH(item, of) \
    for (struct touch *item = (of)->touches; item < (of)->touches + (of)->touch_count; item++)
#define EACH_VISIT(item, of) \
    for (struct visit *item = (of)->visits; item < (of)->visits + (of)->visit_count; item++)

/* Whether memory had to move between two visits. A goroutine that is now on another thread has only taken its
 * own data along, and after a collection the memory may be another object's. */
static inline bool visits_move(const struct visit *a, const struct visit *b)
{
    return a->thread != b->thread && a->cpu != b->cpu && a->epoch == b->epoch && a->epoch != EPOCH_OF_PAUSE &&
           !access_same_stack(a->touches->stack, b->touches->stack);
}

enum {
    /* A transfer stalls the user who pulls the line, and later the one who lost it. So a user's sampled
     * stalls bound those that it causes, but for the part that its CPU hides behind other work. */
    STALLS_A_STALL = 2,
    /* A plain store does not wait. It is sampled for the nanosecond or two that it takes, and costs each
     * other user a transfer of a hundred. */
    STALLS_A_STORE = 64,
};

/* The weight of the stalls that a visit can cause another user. */
static inline double visit_pressure(const struct visit *visit)
{
    return (double)visit->weight * (visit->unstalled_write ? STALLS_A_STORE : STALLS_A_STALL);
}

static inline uint32_t touch_code(const struct evidence *evidence, const struct touch *touch)
{
    return evidence->sites.items[touch->site].code;
}

/* A sweep over visits, in either direction, that knows who else was there last. A zeroed one is new. */
struct sweep {
    const struct visit *last[2][2]; /* any visit, or a write; the last, and the last of another user */
};

/* The latest visit that the sweep has passed from which the line moves to `visit`, or NULL. */
static inline const struct visit *sweep_other(const struct sweep *sweep, const struct visit *visit,
                                              bool only_writes)
{
    const struct visit *const *last = sweep->last[only_writes];
    return last[0] && visits_move(last[0], visit)   ? last[0]
           : last[1] && visits_move(last[1], visit) ? last[1]
                                                    : NULL;
}

static inline void sweep_pass(struct sweep *sweep, const struct visit *visit)
{
    for (int kind = 0; kind <= visit->writes; kind++) {
        const struct visit **last = sweep->last[kind];
        if (last[0] && visits_move(last[0], visit))
            last[1] = last[0];
        last[0] = visit;
    }
}
