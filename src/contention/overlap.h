/* The one rule for whether threads used some memory at the same time, from the order of their samples.
 *
 * A *visit* is a sign that the memory went to another CPU and came back: a short run of one thread's samples
 * with other threads' close before and after it, or a snoop by a thread that had the memory just before.
 * Phases, and work that moves from thread to thread, make long runs and so no visits.
 *
 * A sample is *contended* if it is part of a visit or has visits close on both sides, and also has writes
 * close on both sides. "Close" is bounded in time and in samples. The bound in samples keeps a rare visitor
 * from making all of its host's time count; the bound in time grows where samples are sparse. */
#pragma once

#include "decode/access.h"

#include <stddef.h>

/* Who uses memory. */
struct user {
    int32_t actor;
    uint32_t stack; /* as in struct access */
    int16_t cpu;    /* -1 if unknown */
};

/* One sample's use of the memory. */
struct timed_use {
    uint64_t time;
    size_t tag; /* the caller's own */
    struct user user;
    bool writes, snoops;
    bool visits, contended; /* the results */
    uint8_t near_before;    /* private */
};

struct overlap_rule {
    unsigned reach; /* "close" in samples, between two CPUs; it grows with their number */
    uint64_t near;  /* in ns: see struct overlap */
    bool timeless;  /* the samples have no times, so all are taken to be simultaneous */
};

/* What the contended uses show. */
struct overlap {
    uint64_t visits;
    /* Pairs of consecutive uses, and those between which the memory moved: all, and those near in time. */
    uint64_t pairs, moves, near_pairs, near_moves;
};

/* Marks uses that are in order of time. */
struct overlap overlap_mark(struct timed_use *uses, size_t count, struct overlap_rule rule);
void overlap_add(struct overlap *sum, struct overlap part);

/* Whether threads were seen on the memory at the same time often enough to rule out chance, and that they
 * only took turns. */
bool overlap_is_certain(struct overlap overlap);

/* Whether two uses show that the memory went from one user's CPU to another's. A goroutine that is now on
 * another thread has only taken its own data along. */
static inline bool overlap_moves(struct user a, struct user b)
{
    return a.actor != b.actor && (a.cpu != b.cpu || a.cpu < 0) && !access_same_stack(a.stack, b.stack);
}

/* Whether a count is too far below its expected value to be chance. */
static inline bool overlap_far_below(double count, double expected)
{
    return expected >= 3 && count < expected / 3;
}
