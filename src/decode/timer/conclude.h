/* From what one sample shows, and what the others showed, to its accesses. */
#pragma once

#include "decode/timer/profile.h"
#include "decode/timer/thread_pointer.h"

enum {
    MAX_SAMPLE_ACCESSES = 1 + MAX_USES
};

/* What a first pass learns of the whole recording. A zeroed one is empty. */
struct timer_history {
    struct address_profile profile;
    struct thread_pointers thread_pointers;
};

/* Turns the sample in accesses[0] into all its accesses, and returns their number. */
size_t timer_conclude(const struct timer_history *history, struct timer_reading *reading,
                      struct access *accesses);
