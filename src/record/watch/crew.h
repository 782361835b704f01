/* The threads that are armed for a burst. */
#pragma once

#include "record/watch/draw.h"
#include "record/watch/watchpoints.h"

enum {
    MOST_CREW = 64
};

struct watched_thread {
    struct watchpoints points;
    struct thread_hits taken; /* with its pid and tid; the latter is 0 for a free slot */
    struct text records;      /* of the last burst */
    uint64_t last_muster;     /* that it was part of */
};

struct crew {
    const struct watch_setup *setup;
    struct watched_thread slots[MOST_CREW]; /* which keep their rings from burst to burst */
    size_t limit;

    struct watched_thread *members[MOST_CREW];
    size_t count, running; /* those that run come first */
    bool is_whole;         /* it has all that ran and could reach the line */

    uint64_t musters, refusals; /* the latter failed for `refusal`, an errno */
    int refusal;
};

void crew_init(struct crew *crew, const struct watch_setup *setup);
/* Closes all events and rings. */
void crew_dismiss(struct crew *crew);
void crew_free(struct crew *crew);

/* Aims the first of `active` that can reach the drawn line, and may cut the draw's duration and hits. False
 * if fewer than two can be watched. */
bool crew_muster(struct crew *crew, const struct active_threads *active, struct processes *processes,
                 struct draw *draw);
bool crew_start(const struct crew *crew);
/* Leaves each member with its records. */
void crew_stop(const struct crew *crew);
bool crew_has(const struct crew *crew, int32_t tid);
