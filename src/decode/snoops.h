/* A recording's snoops, tallied while it is indexed, so that a report needs no pass to find their lines.
 *
 * No mapping is known by then, so they are kept by process and address, with the times that they span. */
#pragma once

#include "perfdata/recording.h"

enum {
    SNOOP_BLOCK = 64, /* bytes whose snoops are tallied together */
};

struct snoop_tally {
    struct {
        uint64_t block; /* its address */
        uint64_t data_src;
        int64_t pid;
    } key;
    uint64_t count;
    uint64_t first_time, last_time;
};

struct snoops {
    struct sample_observer observer;
    unsigned jobs;
    struct worker_snoops {
        struct table tallies; /* one key may be in those of several workers */
        struct recent_events events;
    } by_worker[];
};

/* Give its observer to recording_open. It gives up if the tallies would take much memory. It leaves out the
 * samples at address 0. */
struct snoops *snoops_new(unsigned jobs);
/* `snoops` may be NULL. */
void snoops_free(struct snoops *snoops);
