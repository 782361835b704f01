/* Finds out what sleeping threads wait for.
 *
 * The kernel's switch records give every sleep, but not its cause. /proc/TID/syscall gives that, to anyone
 * who may debug the thread, and with any sampler. A few threads are polled at a time, so the cost does not
 * grow with the rate of switches.
 *
 * The records' clock cannot be read here. So the rings are emptied before and after the polls, and a poll is
 * kept only if the switches in between show which sleep it saw. */
#pragma once

#include "base/notes.h"
#include "base/table.h"
#include "record/events/quota.h"
#include "record/waiters/waiters.h"

/* Set `waiters.jit`, and zero the rest. */
struct sleepers {
    struct table threads;
    VEC(uint32_t) queue; /* the threads that began a sleep since their last poll, from `queue_head` on */
    size_t queue_head;
    VEC(struct long_sleep) long_sleeps; /* in a futex, to be polled again */
    size_t next_long_sleep;
    VEC(struct pending_poll) pending;
    struct waiters waiters;
    answer_list answers, surveyed; /* of those polls; and of this turn's surveys */
    struct quota quota;
    uint64_t turns, polls, refusals;
    uint64_t new_sleeps; /* in this turn */
    bool is_busy;        /* there is reason to look again soon */
};

void sleepers_free(struct sleepers *sleepers);

/* Takes each SWITCH, SWITCH_CPU_WIDE and EXIT record, and the COMM of an exec. */
void sleepers_see(struct sleepers *sleepers, const struct record *record, struct record_stamp stamp);

/* First in a turn: see waiters_survey. */
void sleepers_survey(struct sleepers *sleepers, uint64_t time);
/* Right after the rings were emptied. If true, empty them again, and then call sleepers_settle. */
bool sleepers_poll(struct sleepers *sleepers);
/* Appends the records of the polls that are kept, and of the answers. `prepare` may change the copy of the
 * stack, and the time. */
void sleepers_settle(struct sleepers *sleepers, struct text *out,
                     void (*prepare)(void *context, struct sleep_poll *poll), void *context);

/* After each turn: how long until the next, at most. */
int sleepers_pause_ms(struct sleepers *sleepers);

/* Warns if most polls were refused. */
void sleepers_report(const struct sleepers *sleepers, struct notes *notes);
