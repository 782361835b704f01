/* Records, in the kernel's form, for what was there before the recording began. Their time is 0. */
#pragma once

#include "base/text.h"
#include "perfdata/event.h"
#include "record/host/tasks.h"

struct synthesis {
    struct text records;
    uint64_t event_id; /* for the stamps; 0 in a recording of one event */
};

/* The threads, which are of one process, and its mappings. False if those may not be read. */
bool synthesize_process(struct synthesis *synthesis, const struct task *threads, size_t count);
/* The kernel and its modules. False if their addresses are hidden. */
bool synthesize_kernel(struct synthesis *synthesis);
/* Unlike the others, it has a time and a CPU. */
void synthesize_switch(struct synthesis *synthesis, struct record_stamp stamp, uint16_t misc);
/* For losses that the kernel had no chance to report. */
void synthesize_loss(struct synthesis *synthesis, uint64_t event_id, uint64_t count);
