/* The samples that c2c itself causes in the program: those of the library that --heap preloads. No visitor
 * sees them. */
#pragma once

#include "base/bitset.h"
#include "decode/access.h"
#include "target/resolver.h"

struct overhead {
    bool exists;
    struct bitset images; /* the library's */
    uint64_t cost;        /* of the samples that the last whole pass left out */
};

void overhead_open(struct overhead *overhead, const struct target *target);
void overhead_close(struct overhead *overhead);

/* If the sample is in the library, or in the kernel or the vDSO on its behalf, an address in the library.
 * Else 0. */
uint64_t overhead_address(const struct overhead *overhead, struct resolver *resolver,
                          const struct event *event, const struct sample *sample);

/* Removes the accesses that the library made, adds their costs to `cost`, and returns how many are left. */
size_t overhead_remove(const struct overhead *overhead, struct resolver *resolver, struct access *accesses,
                       size_t count, uint64_t *cost);
