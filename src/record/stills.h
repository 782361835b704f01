/* Bounds the records of context switches, once they have spent their quota (events/quota.h).
 *
 * From then on time is cut into frames, which grow with the debt. Of a thread's switches in one frame, only
 * the state after the last is stored, as a switch at the frame's end. So the switches still tell one whole
 * story, as the stills of a film do: a long sleep is right to within a frame, and the short ones in their
 * sum. */
#pragma once

#include "base/notes.h"
#include "base/table.h"
#include "base/vec.h"
#include "perfdata/recording.h"
#include "record/events/quota.h"
#include "record/files/synthesize.h"

/* Set `quota.kind` and `out.event_id`, and zero the rest. Times are on the records' clock. */
struct stills {
    struct quota quota;
    uint64_t frame, longest_frame;    /* a power of two; 0 while each switch is stored */
    uint64_t began, open_end;         /* of the stills; and of the first frame that is not over */
    struct table states;              /* of each thread, in each frame that has not been written */
    struct table sleeps;              /* each thread's latest that has been */
    VEC(struct record_stamp) runners; /* by CPU, as it has been written; a tid of 0 for none */
    struct text polls;                /* records that must follow the open frame */
    struct synthesis out;             /* records for the caller to write, and to cut */
};

void stills_free(struct stills *stills);

/* Takes each SWITCH, SWITCH_CPU_WIDE and EXIT record, and each sample. False if a switch is not to be stored.
 */
bool stills_see(struct stills *stills, const struct record *record, struct record_stamp stamp);
/* The start of a sleep that has just been polled, as it is stored. */
uint64_t stills_place_sleep(struct stills *stills, int32_t tid, uint64_t start);

/* Puts out the frames that are over at `now`, up to which all records have been seen. `shift` is the quota's.
 */
void stills_advance(struct stills *stills, uint64_t now, unsigned shift);
/* Puts out all that is left. */
void stills_end(struct stills *stills, uint64_t now);
void stills_report(const struct stills *stills, struct notes *notes);
