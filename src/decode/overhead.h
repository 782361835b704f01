/* The samples that c2c itself causes in the program: those of the library that --heap preloads, and the
 * timer's samples of a thread that a watchpoint held up. No visitor sees them. */
#pragma once

#include "base/bitset.h"
#include "decode/access.h"
#include "target/resolver.h"

struct overhead {
    bool exists; /* the library */
    bool has_distorted;
    struct bitset images; /* the library's */
    uint64_t cost;        /* of the samples that the last whole pass left out */
};

void overhead_open(struct overhead *overhead, const struct target *target);
void overhead_close(struct overhead *overhead);

/* If the sample is in the library, or in the kernel or the vDSO on its behalf, an address in the library.
 * Else 0. */
uint64_t overhead_address(const struct overhead *overhead, struct resolver *resolver,
                          const struct event *event, const struct sample *sample);

/* Removes the accesses of such samples, adds their costs to `cost`, and returns how many are left. */
size_t overhead_remove(const struct overhead *overhead, struct resolver *resolver, struct access *accesses,
                       size_t count, uint64_t *cost);
