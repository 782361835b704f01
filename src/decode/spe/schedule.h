/* Which thread ran on each CPU when, by the recording's context switches. */
#pragma once

#include "perfdata/recording.h"

/* A thread has a CPU from `start` until the next turn there. */
struct spe_turn {
    uint64_t start;
    size_t order; /* in the file, for turns that start at one time */
    int32_t cpu, pid, tid;
};

struct spe_schedule {
    VEC(struct spe_turn) turns; /* by CPU, then by time */
};

/* One CPU's part of a schedule. */
struct spe_turns {
    const struct spe_turn *first, *end;
    const struct spe_turn *latest; /* the last answer, or `first` */
};

void spe_schedule_read(struct spe_schedule *schedule, const struct recording *recording);
void spe_schedule_free(struct spe_schedule *schedule);

struct spe_turns spe_schedule_cpu(const struct spe_schedule *schedule, int32_t cpu);

/* The turn that covers `time`, or NULL. Quickest when the times come in order. */
const struct spe_turn *spe_turns_find(struct spe_turns *turns, uint64_t time);
