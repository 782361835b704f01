/* The CPU time that the kernel charged to what was recorded, whether or not it could be sampled. It travels
 * as polls do (perfdata/sleep_poll.h). */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

/* All 0 where it is not known. */
struct charged_time {
    uint64_t user, system; /* in ns, at least */
    bool user_only; /* -u asked for user code alone, which the events do not tell from a lack of rights */
};

/* Appends a whole record. */
void charged_time_pack(struct text *out, const struct charged_time *time);
/* `body` is that of an EVENT_UPDATE. One of another kind changes nothing. */
void charged_time_read(struct cursor body, struct charged_time *time);
