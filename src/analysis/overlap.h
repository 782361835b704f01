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

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* One sample's use of the memory. */
struct moment {
    uint64_t time;
    size_t tag; /* the caller's own */
    int32_t actor;
    int16_t cpu; /* -1 if unknown */
    bool writes, snoops;
    bool visits, contended; /* the results */
    uint8_t near_before;    /* private */
};

struct overlap_rule {
    unsigned reach; /* "close" in samples, between two CPUs; it grows with their number */
    bool timeless;  /* the samples have no times, so all are taken to be simultaneous */
};

/* With fewer moments than this, their order says little. */
enum {
    OVERLAP_FEW = 12
};

/* Marks moments that are in order of time, and returns the number of contended visits. */
uint64_t overlap_mark(struct moment *moments, size_t count, struct overlap_rule rule);
