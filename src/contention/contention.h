/* The model of contention: from a trace's accesses to groups of contended lines. docs/findings.md works an
 * example through.
 *
 *   census.h, gather.h   two passes: totals, then a bounded number of touches
 *   moving.h             in a JVM, epochs and fields in place of addresses and instructions
 *   stalls.h, pools.h    how much of each touch's stall is due to transfers
 *   reuse.h              unless the allocator only handed the memory on
 *   groups.h             lines that are contended alike, as one
 *   proof.h              whether that can be chance, or users who take turns
 *   sharing.h            true or false sharing
 *   locks.h              what a lock costs beyond its line */
#pragma once

#include "contention/locks.h"
#include "decode/schedule.h"

struct contention {
    struct evidence evidence;
    struct groups groups; /* costliest first, but for their locks: see locks_rank */
    struct locks locks;
    struct schedule schedule; /* of the sampled CPUs and times */
    /* In buffers that one user fills and another reads. That is the program's work, and no finding. */
    uint64_t buffer_cost;
    uint64_t warm_up_cost; /* in a JVM's counters: see moving_is_warm_up */
};

/* Fills a zeroed one. Free it even after a failure. */
bool contention_find(struct contention *contention, struct trace *trace, unsigned line_size,
                     struct error *error);
void contention_free(struct contention *contention);
