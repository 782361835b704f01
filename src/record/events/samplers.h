/* The memory samplers of each CPU family, and whether this machine has them. */
#pragma once

#include "base/error.h"
#include "base/notes.h"
#include "base/text.h"
#include "record/options.h"

#include <linux/perf_event.h>

/* One name for -e. Those of the hardware are perf c2c's. */
struct sampler_event {
    const char *name;
    const char *description;
    /* Appends the events, in perf's syntax, to a list. False, with what is missing and how to get it, if this
     * machine has none. */
    bool (*expand)(const struct record_options *options, struct text *list, struct error *error);
};

/* Ends with a NULL name. */
extern const struct sampler_event sampler_events[];

/* Appends the events of the best hardware sampler, or says why there is none. */
bool samplers_hardware(const struct record_options *options, struct text *list, struct error *error);
/* Says what a latency filter does to an IBS event, or why it has none. */
void samplers_note_ibs_filter(const struct record_options *options, const struct perf_event_attr *attr,
                              struct notes *notes);
