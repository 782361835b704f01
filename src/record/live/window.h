/* Recording without a file: the records of each interval become a window, which is a whole perf.data in
 * memory. It reads as if a recorder had attached at its start, and had known who was asleep then. */
#pragma once

#include "base/notes.h"

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct live_window {
    int fd;
    int64_t ended; /* by the wall clock, in ns */
    int64_t length_ms;
    bool is_last;
    struct notes notes; /* the recorder's */
};

void window_free(struct live_window *window);

struct window_sink {
    int64_t interval_ms;
    /* Takes the window over. It is called between two emptyings of the rings, so it must not wait. */
    void (*take)(struct window_sink *sink, struct live_window *window);
    /* No more will come. The command, if there is one, may still run. */
    void (*end)(struct window_sink *sink);
    atomic_bool has_enough; /* any thread may set it, to end the recording */
};
