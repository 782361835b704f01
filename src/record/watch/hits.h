/* Turns a thread's records from one burst into the hits that are stored. No register is kept. */
#pragma once

#include "record/files/binaries.h"
#include "record/jit/jit.h"
#include "record/watch/live_decoder.h"
#include "record/watch/watchpoints.h"

struct hit_taker {
    const struct watch_setup *setup;
    struct live_decoder *decoder;
    struct activity *activity;
    struct binaries *binaries; /* these two keep the hits' code, as they do the samples' */
    struct jit_recorder *jit;
};

/* Replaces the hits and frames of `thread`. Returns the time up to which they are complete: that at which a
 * word ran out of hits, or a hit could not be decoded; else UINT64_MAX. */
uint64_t hits_take(struct hit_taker *taker, const struct text *records, unsigned hits_per_word,
                   struct thread_hits *thread);
