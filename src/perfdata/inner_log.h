/* Streams of bytes that are kept inside the recording.
 *
 * They travel as polls do (perfdata/sleep_poll.h), in EVENT_UPDATE records of kinds of their own. */
#pragma once

#include "base/text.h"
#include "perfdata/recording.h"

#define INNER_LOG_CODE UINT64_C(0x3165646f63633263)   /* "c2ccode1": the code log's records */
#define INNER_LOG_KERNEL UINT64_C(0x316e72656b633263) /* "c2ckern1": see target/kernel_copy.h */

enum {
    INNER_LOG_PIECE_BYTES = 32 << 10
};

/* Appends the records that carry the next bytes. `size` is a multiple of 8. */
void inner_log_pack(struct text *out, uint64_t kind, const char *bytes, size_t size);
/* Appends a record's piece to the log. Any other record has none. */
void inner_log_read(struct record record, uint64_t kind, struct text *log);
