/* Text about events, for --dry-run, -v and `-e list`. The caller frees it. */
#pragma once

#include "record/events/plan.h"

/* Each event's attributes that are not zero, under the kernel's names, as `perf record -vv` has them. */
char *describe_plan(const struct plan *plan);

/* The names for -e: which this machine has, and for the rest what is missing and how to get it. */
char *describe_events(const struct record_options *options);
