#include "decode/spe_record.h"

enum {
    WORD_PACKET_LENGTH = 9, /* of an address or a timestamp */
    BLOCK = 64,             /* bytes of a shape that are compared at once */
    NO_FIELD = SPE_FIELD_COUNT,
};

enum outcome {
    WHOLE,
    DAMAGED,
    CUT,
};

static unsigned field_of(const struct spe_packet *packet)
{
    switch (packet->type) {
    case SPE_ADDRESS:
        return packet->index == SPE_ADDRESS_PC         ? SPE_FIELD_PC
               : packet->index == SPE_ADDRESS_VIRTUAL  ? SPE_FIELD_VIRTUAL
               : packet->index == SPE_ADDRESS_PHYSICAL ? SPE_FIELD_PHYSICAL
                                                       : NO_FIELD;
    case SPE_COUNTER:
        return packet->index == SPE_COUNTER_TOTAL ? SPE_FIELD_LATENCY : NO_FIELD;
    case SPE_CONTEXT:
        return packet->index < 2 ? SPE_FIELD_CONTEXT_EL1 + packet->index : NO_FIELD;
    case SPE_OPERATION:
        return SPE_FIELD_OPERATION;
    case SPE_EVENTS:
        return SPE_FIELD_EVENTS;
    case SPE_SOURCE:
        return SPE_FIELD_SOURCE;
    case SPE_TIMESTAMP:
        return SPE_FIELD_TIMESTAMP;
    default:
        return NO_FIELD;
    }
}

/* Reads the record at `*place`, and moves that past it if it is whole. */
static enum outcome read_record(const struct spe_stream *stream, const uint8_t **place,
                                struct spe_record *record)
{
    const uint8_t *at = *place;
    const uint8_t *end = at + MIN(stream->end - at, SPE_RECORD_MAX);
    *record = (struct spe_record){ 0 };
    while (at < end) {
        struct spe_packet packet = spe_packet_read(at, end - at, stream->end_offset - (stream->end - at));
        if (packet.type == SPE_CUT)
            break;
        unsigned field = field_of(&packet);
        if (packet.type == SPE_BAD || spe_record_has(record, field))
            return DAMAGED;
        if (field != NO_FIELD) {
            record->present |= 1U << field;
            record->payloads[field] = packet.payload | (packet.type == SPE_OPERATION ? packet.index << 8 : 0);
        }
        at += packet.length;
        if (packet.type == SPE_END || packet.type == SPE_TIMESTAMP) {
            if (!spe_record_has(record, SPE_FIELD_PC))
                return DAMAGED;
            *place = at;
            return WHOLE;
        }
    }
    return end == stream->end ? CUT : DAMAGED;
}

/* Steps over zeros and alignment packets, up to `stop`. */
static const uint8_t *skip_padding(const struct spe_stream *stream, const uint8_t *at, const uint8_t *stop)
{
    while (at < stop && *at < SPE_HEADER_EVENTS) {
        size_t left = stream->end - at;
        struct spe_packet packet = spe_packet_read(at, left, stream->end_offset - left);
        if (packet.type != SPE_PADDING)
            break;
        at += packet.length;
    }
    return at;
}

/* Whether a PC packet starts here that Linux could have made: non-secure, and in either the low
 * addresses at EL0 or the high ones above it. */
static bool looks_like_pc(const struct spe_stream *stream, const uint8_t *at)
{
    if (stream->end - at < WORD_PACKET_LENGTH || *at != (SPE_HEADER_ADDRESS | SPE_ADDRESS_PC))
        return false;
    uint64_t payload = load_u64(at + 1, HOST_IS_BIG_ENDIAN);
    unsigned top = payload >> 52;
    return top == 0x800 || top == 0xa0f || top == 0xc0f;
}

/* The end of the whole record that starts here, or NULL. */
static const uint8_t *whole_record_end(const struct spe_stream *stream, const uint8_t *at)
{
    struct spe_record record;
    return read_record(stream, &at, &record) == WHOLE && spe_record_has(&record, SPE_FIELD_OPERATION) ? at
                                                                                                      : NULL;
}

static bool starts_usual_record(const struct spe_stream *stream, const uint8_t *at)
{
    return looks_like_pc(stream, at) && whole_record_end(stream, at);
}

/* One whose PC is not its first packet, unless those before the PC may be the debris of another. */
static bool starts_unusual_record(const struct spe_stream *stream, const uint8_t *at)
{
    const uint8_t *end = whole_record_end(stream, at);
    while (end && at < end && !starts_usual_record(stream, at))
        at++;
    return at == end;
}

/* Past a bad packet, a payload cannot be told from a header. So a record is taken to start only where two of
 * three signs agree: a timestamp or END comes before it, it begins with a PC, and it is whole. */
static void search(struct spe_stream *stream)
{
    for (; stream->at < stream->stop; stream->at++) {
        const uint8_t *at = stream->at;
        ptrdiff_t left = stream->end - at;
        int ending = *at == SPE_HEADER_END ? 1 : *at == SPE_HEADER_TIMESTAMP ? WORD_PACKET_LENGTH : 0;
        bool found = starts_usual_record(stream, at);
        if (ending && ending < left) {
            at = skip_padding(stream, at + ending, at + MIN(left, SPE_RECORD_MAX));
            found = looks_like_pc(stream, at) || starts_unusual_record(stream, at);
        }
        if (found) {
            stream->at = at;
            stream->searching = false;
            return;
        }
    }
}

/* Remembers the shape of a whole record, with the padding before it, that begins `size` bytes. */
static void learn_shape(struct spe_shapes *shapes, const uint8_t *bytes, size_t length, size_t size)
{
    if (!shapes || shapes->count == SPE_SHAPE_LIMIT || length > SPE_SHAPE_BYTES)
        return;
    struct spe_shape shape = { .length = length, .reach = length <= BLOCK ? BLOCK : 2 * BLOCK };
    for (size_t at = 0; at < length;) {
        if (bytes[at] > SPE_HEADER_END && bytes[at] < SPE_HEADER_EVENTS &&
            bytes[at + 1] == SPE_HEADER_PADDING)
            return; /* an alignment packet's length depends on its place */
        struct spe_packet packet = spe_packet_read(bytes + at, length - at, 0);
        for (size_t end = at + packet.length - packet.payload_size; at < end; at++) {
            shape.header_mask[at] = 0xff;
            shape.headers[at] = bytes[at];
        }
        unsigned field = field_of(&packet);
        if (field != NO_FIELD) {
            shape.present |= 1U << field;
            shape.payload_offsets[field] = at;
            shape.reach = MAX(shape.reach, at + 8);
            shape.payload_masks[field] = UINT64_MAX >> (64 - 8 * packet.payload_size);
        }
        if (field == SPE_FIELD_OPERATION)
            shape.operation_class = packet.index;
        at += packet.payload_size;
    }
    if (shape.reach <= size) /* else it may be known already */
        shapes->known[shapes->count++] = shape;
}

/* Written so that the compiler uses vectors, and no branch. */
static inline bool block_matches(const struct spe_shape *shape, const uint8_t *bytes, size_t start)
{
    uint64_t differences = 0;
#pragma GCC unroll 4
    for (size_t at = start; at < start + BLOCK; at += 8)
        differences |= (load_u64(bytes + at, false) & load_u64(shape->header_mask + at, false)) ^
                       load_u64(shape->headers + at, false);
    return !differences;
}

static bool has_shape(const struct spe_shape *shape, const uint8_t *bytes, size_t size)
{
    return shape->reach <= size && block_matches(shape, bytes, 0) &&
           (shape->length <= BLOCK || block_matches(shape, bytes, BLOCK));
}

static bool take_by_shape(struct spe_stream *stream, struct spe_record *record)
{
    const uint8_t *bytes = stream->at;
    if (!stream->shapes || stream->searching || bytes >= stream->stop)
        return false;
    const struct spe_shape *shape = stream->shapes->known, *end = shape + stream->shapes->count;
    while (shape < end && !has_shape(shape, bytes, stream->end - bytes))
        shape++;
    if (shape == end)
        return false;
#pragma GCC unroll 16
    for (int field = 0; field < SPE_FIELD_COUNT; field++)
        record->payloads[field] =
            load_u64(bytes + shape->payload_offsets[field], HOST_IS_BIG_ENDIAN) & shape->payload_masks[field];
    record->payloads[SPE_FIELD_OPERATION] |= shape->operation_class << 8;
    record->present = shape->present;
    stream->at += shape->length;
    return true;
}

static __attribute__((noinline)) bool take_by_packets(struct spe_stream *stream, struct spe_record *record)
{
    for (;;) {
        if (stream->searching)
            search(stream);
        const uint8_t *start = stream->at;
        stream->at = skip_padding(stream, stream->at, stream->stop);
        if (stream->at >= stream->stop)
            return false;
        enum outcome outcome = read_record(stream, &stream->at, record);
        if (outcome == WHOLE)
            learn_shape(stream->shapes, start, stream->at - start, stream->end - start);
        if (outcome != DAMAGED)
            return outcome == WHOLE;
        stream->damaged++;
        stream->searching = true;
        stream->at++;
    }
}

bool spe_record_next(struct spe_stream *stream, struct spe_record *record)
{
    return take_by_shape(stream, record) || take_by_packets(stream, record);
}
