/* The debug registers of one thread, as perf events. The kernel turns each off after so many hits, whatever
 * becomes of c2c. */
#pragma once

#include "perfdata/burst_record.h"
#include "record/events/ring.h"

enum {
    MOST_HITS_PER_WORD = 24,
};

/* What all threads' watchpoints have in common. */
struct watch_setup {
    struct event event;
    uint64_t hit_cost;      /* in ns */
    unsigned hits_per_word; /* the most in a burst */
};

/* Tries watchpoints on c2c itself, and times a hit. Times will be on the clock of `model`. False with errno
 * set. */
bool watch_setup_make(struct watch_setup *setup, const struct perf_event_attr *model);

/* Locked memory that is held back for the threads' rings, while the samplers' rings take all that they can. A
 * zeroed one holds none. */
struct watch_reserve {
    int fd;
    struct ring ring;
};

void watch_reserve_take(struct watch_reserve *reserve);
void watch_reserve_release(struct watch_reserve *reserve);

struct watchpoints {
    int32_t tid;
    int ring_fd;
    struct ring ring;
    unsigned hits_per_word;
    int fds[BURST_WORDS]; /* a group: while the first is off, all are. -1 between bursts */
};

/* Makes the thread's ring, but takes no register yet. False with errno set, and then nothing is left to
 * close. */
bool watchpoints_open(struct watchpoints *points, const struct watch_setup *setup, int32_t tid);
void watchpoints_close(struct watchpoints *points);

/* Does all that takes time, so that many threads can then be started nearly at once. The kernel traps on
 * each watched byte that it copies, so the words must not be near the thread's stack pointer if it
 * `copies_stack`. False with errno set. */
bool watchpoints_aim(struct watchpoints *points, const struct watch_setup *setup,
                     const uint64_t words[BURST_WORDS], unsigned hits_per_word, bool copies_stack);
bool watchpoints_start(const struct watchpoints *points);
/* Gives the registers back, and replaces `records` with the hits, as samples of the setup's event. Their
 * address is the word's. */
void watchpoints_stop(struct watchpoints *points, struct text *records);
