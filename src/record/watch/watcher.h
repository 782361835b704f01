/* Watches lines in short bursts while the program runs, and writes what it saw (decode/watch/bursts.h).
 *
 * A burst is one sleep of the recorder. All that watching costs, in the recorder and in the program, is
 * counted, and the next burst waits until the program's CPU time is a hundred times that; and up to four
 * times longer once the timer has slowed down. */
#pragma once

#include "record/events/gears.h"
#include "record/events/plan.h"
#include "record/files/binaries.h"
#include "record/jit/jit.h"
#include "record/watch/watchpoints.h"

#include <poll.h>

struct watcher;

/* Takes the reserve, unless nothing will be watched, or the user chose the size of the rings. */
void watcher_reserve(struct watch_reserve *reserve, const struct record_options *options);

/* NULL if the options turn watching off; or if the machine refuses, which is noted. The other functions
 * accept NULL. The arguments must outlive the result, and only the calling thread may use it. */
struct watcher *watcher_new(const struct plan *plan, struct writer *writer, struct binaries *binaries,
                            struct jit_recorder *jit, struct notes *notes);
void watcher_free(struct watcher *watcher);
/* Lets go of the threads, and notes what went wrong. */
void watcher_finish(struct watcher *watcher);

/* Takes a sample before it is blanked. `event` is NULL for one of SPE's, whose pid is -1. True if it is the
 * timer's, and a hit held the thread up then. */
bool watcher_see_sample(struct watcher *watcher, const struct event *event, const struct sample *sample,
                        bool in_user_code);
/* Takes each SWITCH, SWITCH_CPU_WIDE and EXIT record. */
void watcher_see_switch(struct watcher *watcher, const struct record *record, struct record_stamp stamp);
/* Takes each MMAP2, FORK and COMM record. */
void watcher_see_record(struct watcher *watcher, struct record record);

/* Takes the gear that the timer is in. Returns the slowest that it may go to: without bursts, only the
 * samples tell sharing from handing over, and they do so the better the closer they are. */
enum gear watcher_keep_pace(struct watcher *watcher, enum gear gear);

/* Waits as poll() does, with a burst first if one is due. The rings must just have been emptied. True if it
 * ended the wait early, because it wants them emptied again. */
bool watcher_poll(struct watcher *watcher, struct pollfd *fds, size_t count, int timeout_ms);
