/* What the recorder asks of the timer's decoder. */
#pragma once

#include "decode/trace.h"
#include "perfdata/kept_address.h"

/* Of the accesses whose address a sample in user code gives only before it is `blanked`, finds the likeliest
 * to have stalled, or else the nearest. False if there is none. Not during a scan. */
bool timer_find_blanked_address(const struct trace *trace, struct resolver *resolver,
                                const struct event *event, const struct sample *original,
                                const struct sample *blanked, struct kept_address *found);
