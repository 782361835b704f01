#include "decode/spe/buffer.h"

enum {
    WINDOW_SIZE = 128 << 10,
    RECORDER_ALIGNMENT = 8,
};

struct spe_ring {
    struct {
        uint32_t ring;
        int32_t cpu;
        int64_t tid;
    } key;
    struct spe_buffer *last;
};

struct spe_buffer *spe_buffers_link(const struct recording *recording)
{
    struct spe_buffer *buffers = xcalloc(recording->aux_buffers.count, sizeof *buffers);
    CLEANUP(table_free) struct table rings = { 0 };
    for (size_t i = 0; i < recording->aux_buffers.count; i++) {
        const struct aux_buffer *aux = &recording->aux_buffers.items[i];
        buffers[i].aux = *aux;
        struct spe_ring wanted = { .key = { aux->ring, aux->cpu, aux->tid } };
        struct spe_ring *ring = TABLE_GET(&rings, struct spe_ring, &wanted.key);
        struct spe_buffer *last = ring->last;
        ring->last = &buffers[i];
        if (!last)
            continue;
        uint64_t length = aux->stream_offset - last->aux.stream_offset;
        if (length <= last->aux.bytes.size && last->aux.bytes.size - length < RECORDER_ALIGNMENT) {
            last->aux.bytes.size = length;
            last->next = &buffers[i];
        }
    }
    return buffers;
}

/* Points `stream` at up to `limit` bytes of a buffer, from `start` on. */
static bool read_window(struct spe_reader *reader, const struct aux_buffer *aux, uint32_t start,
                        uint32_t limit, struct spe_stream *stream)
{
    struct extent extent = { aux->bytes.fd, MIN(aux->bytes.size - start, limit), aux->bytes.offset + start };
    struct cursor bytes;
    if (!recording_read(reader->recording, extent, reader->window, &bytes, reader->error)) {
        reader->failed = reader->ended = true;
        *stream = (struct spe_stream){ 0 };
        return false;
    }
    stream->at = bytes.at;
    stream->stop = stream->end = bytes.end;
    stream->end_offset = aux->stream_offset + start + extent.size;
    return true;
}

/* Whether a stream's first record is whole. */
static bool take_first(struct spe_stream stream, struct spe_record *record)
{
    return spe_record_next(&stream, record) && !stream.damaged;
}

/* Completes the record that the buffer's end has cut off, unless the next buffer starts one of its own. */
static bool join(struct spe_reader *reader, const struct spe_stream *tail, struct spe_record *record)
{
    uint8_t bytes[2 * SPE_RECORD_MAX];
    size_t tail_size = tail->end - tail->at;
    memcpy(bytes, tail->at, tail_size);
    struct spe_stream head = { 0 };
    const struct spe_buffer *next = reader->buffer->next;
    if (!next || !next->aux.bytes.size || !read_window(reader, &next->aux, 0, SPE_RECORD_MAX, &head) ||
        take_first(head, record))
        return false;
    size_t head_size = head.end - head.at;
    memcpy(bytes + tail_size, head.at, head_size);
    const uint8_t *end = bytes + tail_size + head_size;
    return take_first((struct spe_stream){ bytes, end, end, head.end_offset }, record);
}

static bool finish(struct spe_reader *reader, struct spe_record *record)
{
    struct spe_stream tail = reader->stream;
    reader->stream = (struct spe_stream){ 0 };
    reader->ended = true;
    reader->losses.damaged = tail.damaged;
    if (tail.at == tail.end)
        return false;
    bool joined = join(reader, &tail, record);
    reader->losses.joined = joined;
    reader->losses.cut = !joined;
    return joined;
}

bool spe_reader_refill(struct spe_reader *reader, struct spe_record *record)
{
    const struct aux_buffer *aux = &reader->buffer->aux;
    struct spe_stream *stream = &reader->stream;
    stream->shapes = reader->shapes;
    while (!reader->ended) {
        if (reader->window_end == aux->bytes.size)
            return finish(reader, record);
        uint32_t start = reader->window_end - (stream->end - stream->at);
        if (!read_window(reader, aux, start, WINDOW_SIZE, stream))
            return false;
        reader->window_end = start + (stream->end - stream->at);
        if (reader->window_end < aux->bytes.size)
            stream->stop -= SPE_LOOKAHEAD;
        if (spe_record_next(stream, record))
            return true;
    }
    return false;
}
