/* What a recording says beside its SPE packets: each CPU's kind of core, and how to read their clock. */
#pragma once

#include "decode/spe/source.h"
#include "perfdata/recording.h"

struct spe_clock {
    bool known;
    uint64_t shift, multiplier, zero;
    uint64_t epoch, mask; /* of a counter that is narrower than 64 bits */
};

struct spe_machine {
    uint64_t pmu_type;
    struct spe_clock clock;
    struct spe_core any_core; /* for a CPU that is unknown or not listed */
    struct table cores;       /* by CPU, from version 2 of the metadata on */
};

/* For a recording that has a recording_spe_info. Free the machine even on failure. */
bool spe_machine_read(struct spe_machine *machine, const struct recording *recording, struct error *error);
void spe_machine_free(struct spe_machine *machine);

const struct spe_core *spe_machine_core(const struct spe_machine *machine, int32_t cpu);

/* A timestamp packet's ticks as perf's time. */
static inline uint64_t spe_clock_time(const struct spe_clock *clock, uint64_t ticks)
{
    ticks = clock->epoch + ((ticks - clock->epoch) & clock->mask);
    return clock->zero + (uint64_t)((unsigned __int128)ticks * clock->multiplier >> (clock->shift % 64));
}
