#include "record/events/quota.h"

#include "base/alloc.h"

enum {
    MB = 1000000,
    MOST_SHIFT = 24,
};

/* In bytes. `explain` decodes half a million of the timer's samples at most, which is about its credit. A
 * PMU's go into `report` one by one, whatever their period, so they are thinned later. */
static const struct {
    int64_t credit, step, per_ms;
} terms[] = {
    [QUOTA_TIMER_SAMPLES] = { 250 * MB, 30 * MB, 320 },
    [QUOTA_PMU_SAMPLES] = { 1000 * MB, 40 * MB, 320 },
    [QUOTA_SWITCHES] = { 250 * MB, 10 * MB, 160 },
    [QUOTA_POLLS] = { 50 * MB, MB, 60 },
    [QUOTA_BURSTS] = { 50 * MB, MB, 60 },
};

unsigned quota_settle(struct quota *quota, int64_t now_ms)
{
    int64_t passed = quota->earned_at_ms ? now_ms - quota->earned_at_ms : 0;
    quota->earned_at_ms = now_ms;
    quota->used = MAX(quota->used - passed * terms[quota->kind].per_ms, 0);
    int64_t debt = quota->used - terms[quota->kind].credit;
    quota->shift = debt > 0 ? (unsigned)MIN(1 + debt / terms[quota->kind].step, MOST_SHIFT) : 0;
    return quota->shift;
}
