/* Keeps a recording to the target's tasks where the sampler can watch only whole CPUs.
 *
 * The side-band event still follows those tasks and their children, and no others. It reports that a task
 * runs on a CPU before the task's samples come into that CPU's ring, so the rings may be read in any order.
 */
#pragma once

#include "base/table.h"
#include "base/text.h"

/* A zeroed one knows no task. */
struct tree_filter {
    struct table tasks;
};

/* A task that may be running already. */
void tree_filter_add(struct tree_filter *filter, int32_t tid);
/* Takes the samples of other tasks out of what one ring held. The records must carry their event's id. */
void tree_filter_apply(struct tree_filter *filter, struct text *records);
void tree_filter_free(struct tree_filter *filter);
