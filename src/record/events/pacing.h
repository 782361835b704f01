/* Shortens the timer's period while a program runs many short threads.
 *
 * A new thread's timer starts with a whole period, so on average the last half period of each thread is never
 * sampled, and a thread that lives for less than one is not seen at all. */
#pragma once

#include "perfdata/event.h"
#include "record/events/counters.h"

/* A zeroed one does nothing. Periods are in ns. */
struct pacing {
    uint64_t usual, least;
    uint64_t period;              /* that new threads get */
    uint64_t wanted;              /* by the stretch of the recording before this one */
    uint64_t shortest;            /* so far */
    uint64_t exits, sampled_time; /* in this stretch */
    int64_t stretch_began_ms;
    VEC(int) anchors;
};

/* Before the events are enabled. It applies only to a timer that follows tasks at the default rate. */
void pacing_begin(struct pacing *pacing, const struct counters *counters, const struct tasks *tasks);
void pacing_free(struct pacing *pacing);
/* Counts a sample, and corrects its period in the record. */
void pacing_see_sample(struct pacing *pacing, const struct event *event, struct cursor body);
/* After the rings were emptied. */
void pacing_adjust(struct pacing *pacing, const struct counters *counters);
void pacing_report(const struct pacing *pacing, struct notes *notes);
