/* The last burst, from its end until it is written. Only the records that the rings then give show which part
 * of it can be trusted, and which samples it distorted. */
#pragma once

#include "record/watch/crew.h"
#include "record/watch/hits.h"
#include "record/watch/naps.h"

/* A zeroed one is ready. */
struct aftermath {
    struct burst_head head;
    const struct crew *crew; /* NULL if no burst waits to be written */
    VEC(struct hold) holds;
    uint64_t held_until;
    struct record_stamp last_exit;
};

void aftermath_free(struct aftermath *aftermath);

/* Takes the hits of a crew that has been stopped, and must then stay as it is. */
struct outcome aftermath_begin(struct aftermath *aftermath, const struct draw *draw, const struct crew *crew,
                               struct hit_taker *taker, struct nap nap);

/* Whether a hit held a thread up at a time. */
bool aftermath_holds(const struct aftermath *aftermath, int32_t tid, uint64_t time);
/* Takes each sample's and each switch's stamp, before `activity` does. */
void aftermath_see_thread(struct aftermath *aftermath, const struct activity *activity,
                          struct record_stamp stamp);
void aftermath_see_exit(struct aftermath *aftermath, struct record_stamp stamp);

/* Comes once the rings have been emptied. Returns the bytes written: 0 if nothing is left of a burst. */
size_t aftermath_write(struct aftermath *aftermath, struct writer *writer);
