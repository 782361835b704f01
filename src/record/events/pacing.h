/* Sets the pace of the samples whose rate the user did not choose. Each keeps the period that it stands for.
 *
 * - The timer's rate falls as the samples add up (gears.h).
 * - It rises while a program runs many short threads. A new thread's timer starts with a whole period, so a
 *   thread that lives for less than one is not seen at all.
 * - Once the samples have spent their quota (quota.h), a random part of them is kept. */
#pragma once

#include "base/bitset.h"
#include "perfdata/recording.h"
#include "record/events/counters.h"
#include "record/events/quota.h"

/* A zeroed one does nothing. Periods are in ns. */
struct pacing {
    uint64_t usual, least;        /* of the fast gear; 0 unless the timer is paced */
    uint64_t period;              /* that the counters of GEAR_FAST have, and their new threads get */
    uint64_t wanted;              /* by the stretch of the recording before this one */
    uint64_t shortest;            /* so far */
    uint64_t exits, sampled_time; /* in this stretch */
    uint64_t arrivals;            /* in this stretch, of a thread on a CPU that is new to it */
    struct bitset seats;          /* hashed: the threads, each with the CPUs that it has run on */
    size_t seat_count;
    int64_t stretch_began_ms;
    struct gearbox gearbox;
    enum gear gear,
        slowest; /* the one in use; and the one beyond which it must not go, which the caller sets */
    bool follows_tasks;
    bool has_gears;    /* each has counters of its own */
    bool is_unsettled; /* some thread may be in another gear */
    VEC(int) anchors;

    bool may_thin;
    struct quota quota;
    unsigned most_shift;
};

/* Before the events are enabled. */
void pacing_begin(struct pacing *pacing, const struct counters *counters, const struct tasks *tasks);
void pacing_free(struct pacing *pacing);
/* Counts a sample, and corrects its period in the record. False if it is of a gear that is not in use. */
bool pacing_see_sample(struct pacing *pacing, const struct event *event, struct cursor body);
/* Whether such a sample is to be stored. Its period then stands for those too that are not. */
bool pacing_keeps(struct pacing *pacing, const struct event *event, struct cursor body,
                  const struct sample *sample);
/* Takes each SWITCH, SWITCH_CPU_WIDE and EXIT record. */
void pacing_see_switch(struct pacing *pacing, const struct record *record, struct record_stamp stamp);
/* After the rings were emptied. */
void pacing_adjust(struct pacing *pacing, const struct counters *counters);
void pacing_report(const struct pacing *pacing, struct notes *notes);
