/* Who holds a lock while another thread sleeps on it, and where that thread is.
 *
 * The recorder writes a poll right after all that happened before it, so this follows the file's order. A
 * pthread mutex names its holder. Of another lock, the holder is taken to be the only one of its users that
 * does not wait. */
#pragma once

#include "decode/locks/stacks.h"

/* A zeroed one is empty. */
struct holders {
    struct table threads, processes, locks;
    struct read_buffer buffer;
};

void holders_free(struct holders *holders);

void holders_see_switch(struct holders *holders, struct record_stamp stamp, bool is_awake, bool is_preempted);
/* `body` is where the sample's is in the file. */
void holders_see_sample(struct holders *holders, const struct sample *sample, struct extent body);
/* Of a sleep outside a futex. */
void holders_see_poll(struct holders *holders, const struct sleep_poll *poll, uint32_t stack);
/* A thread that waits for a lock, or wakes one that does. */
void holders_see_user(struct holders *holders, struct memory_key word, int32_t tid);

/* Where a thread has been since a time, and in which state. A holding that has a stack keeps it. False if
 * that is unknown. */
bool holders_locate(struct holders *holders, struct stacks *stacks, int32_t tid, uint64_t since,
                    struct lock_holding *holding);
/* Fills in all but `use`. False if the holder, or where it was during this sleep, is unknown. */
bool holders_find(struct holders *holders, struct stacks *stacks, const struct sleep_poll *waiter,
                  struct memory_key word, struct lock_holding *holding);
