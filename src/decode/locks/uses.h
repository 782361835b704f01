/* Adds to a `struct lock_times` in bounded memory, however many locks, threads and sightings a run has.
 *
 * A stretch of the run keeps some hundreds of uses apart. Further locks then count as the first that the same
 * stack waited for, with which they make one finding anyway; and further threads as its first thread. */
#pragma once

#include "decode/locks/locks.h"

enum {
    LOCK_STRETCHES = 128
};

/* Set the first two members, and zero the rest. */
struct use_store {
    struct lock_times *result;
    struct time_range times;
    uint32_t counts[LOCK_STRETCHES];
    struct table firsts, holdings;
};

void use_store_free(struct use_store *store);

static inline struct lock_use *use_store_at(const struct use_store *store, uint32_t index)
{
    return TABLE_AT(&store->result->uses, struct lock_use, index);
}

static inline uint64_t use_store_clamp(const struct use_store *store, uint64_t time)
{
    return MIN(MAX(time, store->times.first), store->times.last);
}

/* The index of the use that stands for this one. */
uint32_t use_store_add(struct use_store *store, struct record_stamp stamp, uint64_t word, uint32_t stack,
                       bool waits);
/* One more sighting of a holder. */
void use_store_add_holding(struct use_store *store, struct lock_holding holding);
