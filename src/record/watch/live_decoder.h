/* Decodes samples and hits while the program runs, from the code in its memory. */
#pragma once

#include "decode/timer/cells.h"
#include "decode/timer/plan.h"
#include "record/watch/activity.h"
#include "record/watch/processes.h"

struct live_decoder {
    const struct isa *isa;
    struct processes processes;
    struct code_store store;
    struct planner planner;
    struct table plans, traps;
    struct register_layout layout;
    struct cells cells; /* of what was decoded last */
};

/* It must stay where it is. */
void live_decoder_init(struct live_decoder *decoder, const struct isa *isa);
/* Forgets all that it has read, which frees it too. */
void live_decoder_clear(struct live_decoder *decoder);

/* Whether reading a sample takes next to no time. */
bool live_decoder_knows(const struct live_decoder *decoder, const struct recent_sample *sample);
/* The uses of memory around a sample. */
void live_decoder_read(struct live_decoder *decoder, const struct recent_sample *sample,
                       struct timer_reading *reading);

/* Fills in all of a hit but its frame, from a watchpoint's sample. False if the code is out of reach. */
bool live_decoder_hit(struct live_decoder *decoder, const struct sample *sample, struct stored_hit *hit);
