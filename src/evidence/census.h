/* The first pass: exact totals, and from them which samples the second pass keeps.
 *
 * A long recording is thinned by time, in slices, so that what is kept is like a shorter recording of the
 * same run. Snoops, and the rarer of a costly line's reads and writes, are thinned less. */
#pragma once

#include "evidence/evidence.h"

enum {
    CENSUS_BUCKET_BITS = 14
};

/* One slice in 2^shift is kept. Those that a higher shift keeps are among those of any lower one. */
struct thinning {
    uint8_t shift, snoop_shift;
    uint8_t least_shift;                               /* of any sample */
    uint8_t bucket_shifts[1 << CENSUS_BUCKET_BITS][2]; /* by hashed line, for reads and for writes */
    double cost, mean_period;                          /* exact */
};

/* Fills in `thinning` and the evidence's totals. */
bool census_run(struct evidence *evidence, struct thinning *thinning, struct error *error);

/* The least shift that leaves at most `kept` of `count`. */
uint8_t thinning_shift(uint64_t count, uint64_t kept);
/* The highest shift that keeps a slice. */
unsigned thinning_level(uint64_t slice);

static inline size_t census_bucket(const struct evidence *evidence, uint64_t addr)
{
    return (addr & -(uint64_t)evidence->line_size) * 0x9e3779b97f4a7c15 >> (64 - CENSUS_BUCKET_BITS);
}
