/* The code log's records, where they are kept inside the recording and not beside it.
 *
 * They travel as polls do (perfdata/sleep_poll.h), in EVENT_UPDATE records of a kind of their own. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

enum {
    INNER_LOG_PIECE_BYTES = 32 << 10
};

/* Appends a record with the next piece. `size` is a multiple of 8. */
void inner_log_pack(struct text *out, const void *piece, size_t size);
/* Appends a record's piece to the log. Any other record has none. */
void inner_log_read(struct record record, struct text *log);
