#include "decode/spe_record.h"

enum {
    WORD_PACKET_LENGTH = 9, /* of an address or a timestamp */
    TWO_BYTES = 0x10,       /* in a header: the size of the payload */
    FOUR_BYTES = 0x20,
    NO_FIELD = SPE_FIELD_COUNT,
};

enum outcome {
    WHOLE,
    DAMAGED,
    CUT,
};

/* A record being read. */
struct reading {
    const uint8_t *at;
    unsigned present, repeated;
    uint64_t *payloads;
};

static inline void keep(struct reading *reading, enum spe_field field, uint64_t payload, size_t length)
{
    reading->repeated |= reading->present & 1U << field;
    reading->present |= 1U << field;
    reading->payloads[field] = payload;
    reading->at += length;
}

/* Takes one of the packets that real records are made of, or returns false. With a branch for each header,
 * the CPU runs ahead to the next packet: this takes a fifth of the time of take_any. */
static inline bool take_usual(struct reading *reading)
{
    uint64_t word = load_u64(reading->at + 1, HOST_IS_BIG_ENDIAN);
    switch (*reading->at) {
    case SPE_HEADER_PADDING:
        reading->at += 1 + (word ? __builtin_ctzll(word) / 8 : 8);
        break;
    case SPE_HEADER_ADDRESS | SPE_ADDRESS_PC:
        keep(reading, SPE_FIELD_PC, word, 9);
        break;
    case SPE_HEADER_ADDRESS | SPE_ADDRESS_VIRTUAL:
        keep(reading, SPE_FIELD_VIRTUAL, word, 9);
        break;
    case SPE_HEADER_ADDRESS | SPE_ADDRESS_PHYSICAL:
        keep(reading, SPE_FIELD_PHYSICAL, word, 9);
        break;
    case SPE_HEADER_COUNTER | SPE_COUNTER_TOTAL:
        keep(reading, SPE_FIELD_LATENCY, (uint16_t)word, 3);
        break;
    case SPE_HEADER_COUNTER | SPE_COUNTER_ISSUE:
    case SPE_HEADER_COUNTER | SPE_COUNTER_TRANSLATION:
        reading->at += 3;
        break;
    case SPE_HEADER_CONTEXT:
        keep(reading, SPE_FIELD_CONTEXT_EL1, (uint32_t)word, 5);
        break;
    case SPE_HEADER_CONTEXT | 1:
        keep(reading, SPE_FIELD_CONTEXT_EL2, (uint32_t)word, 5);
        break;
    case SPE_HEADER_OPERATION | SPE_CLASS_MEMORY:
        keep(reading, SPE_FIELD_OPERATION, SPE_CLASS_MEMORY << 8 | (uint8_t)word, 2);
        break;
    case SPE_HEADER_EVENTS | TWO_BYTES:
        keep(reading, SPE_FIELD_EVENTS, (uint16_t)word, 3);
        break;
    case SPE_HEADER_EVENTS | FOUR_BYTES:
        keep(reading, SPE_FIELD_EVENTS, (uint32_t)word, 5);
        break;
    case SPE_HEADER_SOURCE:
        keep(reading, SPE_FIELD_SOURCE, (uint8_t)word, 2);
        break;
    case SPE_HEADER_SOURCE | TWO_BYTES:
        keep(reading, SPE_FIELD_SOURCE, (uint16_t)word, 3);
        break;
    case SPE_HEADER_TIMESTAMP:
        keep(reading, SPE_FIELD_TIMESTAMP, word, 9);
        break;
    default:
        return false;
    }
    return true;
}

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

static inline enum spe_packet_type take_any(struct reading *reading, const uint8_t *end, uint64_t offset)
{
    struct spe_packet packet = spe_packet_read(reading->at, end - reading->at, offset);
    unsigned field = field_of(&packet);
    if (field == NO_FIELD)
        reading->at += packet.length;
    else
        keep(reading, field, packet.payload | (field == SPE_FIELD_OPERATION ? packet.index << 8 : 0),
             packet.length);
    return packet.type;
}

/* Reads the record at `*place`, and moves that past it if it is whole. */
static enum outcome read_record(const struct spe_stream *stream, const uint8_t **place,
                                struct spe_record *record)
{
    struct reading reading = { *place, .payloads = record->payloads };
    const uint8_t *end = *place + MIN(stream->end - *place, SPE_RECORD_MAX);
    while (!(reading.present & 1U << SPE_FIELD_TIMESTAMP)) {
        if (end - reading.at >= WORD_PACKET_LENGTH && take_usual(&reading))
            continue;
        uint64_t offset = stream->end_offset - (stream->end - reading.at);
        enum spe_packet_type type = reading.at < end ? take_any(&reading, end, offset) : SPE_CUT;
        if (type == SPE_BAD || reading.repeated)
            return DAMAGED;
        if (type == SPE_CUT)
            return end == stream->end ? CUT : DAMAGED;
        if (type == SPE_END)
            break;
    }
    record->present = reading.present;
    if (reading.repeated || !spe_record_has(record, SPE_FIELD_PC))
        return DAMAGED;
    *place = reading.at;
    return WHOLE;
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

bool spe_record_next(struct spe_stream *stream, struct spe_record *record)
{
    for (;;) {
        if (stream->searching)
            search(stream);
        stream->at = skip_padding(stream, stream->at, stream->stop);
        if (stream->at >= stream->stop)
            return false;
        enum outcome outcome = read_record(stream, &stream->at, record);
        if (outcome != DAMAGED)
            return outcome == WHOLE;
        stream->damaged++;
        stream->searching = true;
        stream->at++;
    }
}
