/* The time that passes while c2c runs. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline int64_t clock_ns_of(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

static inline int64_t clock_now_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return clock_ns_of(now);
}

static inline int64_t clock_now_ms(void)
{
    return clock_now_ns(CLOCK_MONOTONIC) / 1000000;
}
