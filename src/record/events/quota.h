/* Bounds what each stream of records adds to a recording, however many CPUs feed it.
 *
 * A stream begins with some credit, earns more as time passes, and spends it on its bytes. In debt, one that
 * can wait does so. Any other is thinned: by half for each step of debt, until it spends what it earns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum quota_kind {
    QUOTA_TIMER_SAMPLES,
    QUOTA_PMU_SAMPLES,
    QUOTA_SWITCHES,
    QUOTA_POLLS,
    QUOTA_BURSTS,
};

/* Set `kind`, and zero the rest. */
struct quota {
    enum quota_kind kind;
    int64_t used; /* of its first credit, in bytes */
    int64_t earned_at_ms;
    unsigned shift; /* one record in 2^shift is to be kept; 0 unless it is in debt */
};

static inline void quota_spend(struct quota *quota, uint64_t bytes)
{
    quota->used += (int64_t)bytes;
}

/* Brings `shift` up to date, and returns it. `now_ms` is not 0. */
unsigned quota_settle(struct quota *quota, int64_t now_ms);
