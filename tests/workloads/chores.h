/* Private work, so that contention is only a part of a workload's time. */
#pragma once
#include <stdint.h>

/* Six dependent operations a step. Returns a new random state. */
static inline uint64_t chore(uint64_t state, int steps)
{
#ifdef SHORT_CHORES /* for tests that go through a program one instruction at a time */
    steps = 1;
#endif
    for (int i = 0; i < steps; i++) {
        state ^= state << 13, state ^= state >> 7, state ^= state << 17;
        __asm__ volatile("" : "+r"(state));
    }
    return state;
}
