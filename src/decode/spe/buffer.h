/* The records of a recording's SPE buffers, read through a bounded window. Any buffer can be read alone. */
#pragma once

#include "decode/spe/record.h"
#include "perfdata/recording.h"

/* A buffer, and the one that carries on where it ends, in the same ring. */
struct spe_buffer {
    struct aux_buffer aux; /* without the recorder's padding, where the next buffer shows how much that is */
    const struct spe_buffer *next;
};

/* One for each of recording->aux_buffers, in that order. The caller frees them. */
struct spe_buffer *spe_buffers_link(const struct recording *recording);

struct spe_losses {
    uint64_t damaged;
    uint64_t cut;    /* by the end of a buffer */
    uint64_t joined; /* completed from the next buffer, whose reader counts their second half as damaged */
};

/* Set the first five members, and leave the rest zero. */
struct spe_reader {
    const struct recording *recording;
    const struct spe_buffer *buffer;
    struct read_buffer *window;
    struct error *error;
    struct spe_shapes *shapes; /* may be NULL */

    struct spe_stream stream;
    uint32_t window_end; /* within the buffer */
    bool ended, failed;
    struct spe_losses losses; /* once it has ended */
};

/* For spe_reader_next. */
bool spe_reader_refill(struct spe_reader *reader, struct spe_record *record);

/* False at the end of the buffer, or with `failed` if the file cannot be read. */
static ALWAYS_INLINE bool spe_reader_next(struct spe_reader *reader, struct spe_record *record)
{
    return spe_record_next(&reader->stream, record) || spe_reader_refill(reader, record);
}
