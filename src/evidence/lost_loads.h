/* Loads that overwrite their own address, as a walk along a hash chain does:
 *
 *     mov (%r9,%rax,4),%eax
 *
 * A sample just after one has no address, but the rarer samples just before it do. Where those are many, or
 * show that each thread walks memory of its own, the lost addresses hide no contention. */
#pragma once

#include "base/table.h"
#include "decode/access.h"

/* One worker's. A zeroed one is empty. */
struct lost_loads {
    struct table uses;
};

/* For each access, `nearby` or not. */
void lost_loads_add(struct lost_loads *loads, const struct access *access);
void lost_loads_merge(struct lost_loads *into, const struct lost_loads *from);
void lost_loads_scale(struct lost_loads *loads, double factor);
void lost_loads_free(struct lost_loads *loads);

/* The time of the samples without an address that are of a load that was often seen with one; or that several
 * threads run, each seen on a range of pages that no other's overlaps. */
uint64_t lost_loads_excused(const struct lost_loads *loads);
