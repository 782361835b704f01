/* When the recorder slept, by the records' clock, which it cannot read. While it is awake it may keep one of
 * the program's threads off a CPU, so only its sleeps show the threads running together. */
#pragma once

#include "record/events/ring.h"

struct naps {
    int fd;
    struct ring ring;
    struct text records;
};

struct nap {
    uint64_t from, until;
};

/* For the calling thread, on the clock of `model`. False with errno set. Close it either way. */
bool naps_open(struct naps *naps, const struct perf_event_attr *model);
void naps_close(struct naps *naps);

/* The last sleep since the last call. Zeroed if there was none. */
struct nap naps_take(struct naps *naps);
