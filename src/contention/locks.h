/* Gives each lock its time in the kernel and asleep (decode/locks/locks.h), once the lines are judged.
 *
 * A lock belongs to the group that has its line. Else it joins the locks that the same code takes, which is
 * how one of a pool of thousands finds the others. Its CPU time is charged to its word, at the
 * instruction that tried to take it, so a lock whose line was never sampled is named like any other. */
#pragma once

#include "contention/judgement.h"
#include "decode/locks/locks.h"

enum {
    SERIALISED_PART = 4, /* of two threads that take turns at a lock, each sleeps for half the time */
};

/* Times are in ns. */
struct group_locks {
    uint64_t cost, inferred_cost, asleep, inferred_asleep;
    uint64_t sightings; /* polled sleeps, and samples of a thread that competes */
    bool queues;        /* its address is not known, only those on which its waiters slept */
    bool parks;         /* as in struct lock_use */
};

struct locks {
    struct lock_times times;
    struct group_locks **owners; /* for each use; NULL if it is in no group */
    uint64_t asleep;             /* on any lock */
    uint64_t paused;             /* asleep while a runtime had stopped all threads */
};

/* From its `times`: fills in the rest, and adds to the groups. */
void locks_charge(struct locks *locks, const struct evidence *evidence, struct judgement *judgement);
void locks_free(struct locks *locks);

/* The time that threads either ran or slept on locks; 0 if the recording does not show sleep. */
static inline uint64_t locks_active_time(const struct locks *locks)
{
    return locks->times.running ? locks->times.running + locks->asleep : 0;
}

/* Gives the groups their verdicts, and orders them by the larger of their shares: of the run's cost, and of
 * that time. */
void locks_conclude(const struct locks *locks, struct judgement *judgement, uint64_t run_cost);
