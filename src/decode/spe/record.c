#include "decode/spe/record.h"

#include <endian.h>

enum {
    WORD_PACKET_LENGTH = 9, /* of an address or a timestamp */
    /* Where the start of a record is guessed, one with more packets is none. Cores write about a dozen. */
    SEARCHED_PACKETS = 32,
};

enum outcome {
    WHOLE,
    DAMAGED,
    CUT,
};

/* Reads the record at `*place`, of at most `limit` packets, and moves that past it if it is whole. */
static enum outcome read_record(const struct spe_stream *stream, const uint8_t **place, unsigned limit,
                                struct spe_record *record)
{
    const uint8_t *at = *place;
    const uint8_t *end = at + MIN(stream->end - at, SPE_RECORD_MAX);
    *record = (struct spe_record){ (const uint8_t *)record->own_words, &record->own_fields };
    while (at < end) {
        if (!limit--)
            return DAMAGED;
        struct spe_packet packet = spe_packet_read(at, end - at, stream->end_offset - (stream->end - at));
        if (packet.type == SPE_CUT)
            break;
        enum spe_field field = spe_field_of(&packet);
        if (packet.type == SPE_BAD || spe_record_has(record, field))
            return DAMAGED;
        if (field != SPE_FIELD_COUNT) {
            record->own_words[field] = htole64(packet.payload);
            spe_fields_add(&record->own_fields, &packet, field * sizeof *record->own_words);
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
    bool whole = read_record(stream, &at, SEARCHED_PACKETS, &record) == WHOLE;
    return whole && spe_record_has(&record, SPE_FIELD_OPERATION) ? at : NULL;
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

bool spe_record_next_by_packets(struct spe_stream *stream, struct spe_record *record)
{
    for (;;) {
        if (stream->searching)
            search(stream);
        const uint8_t *start = stream->at;
        stream->at = skip_padding(stream, stream->at, stream->stop);
        if (stream->at >= stream->stop)
            return false;
        enum outcome outcome = read_record(stream, &stream->at, SPE_RECORD_MAX, record);
        if (outcome == WHOLE && stream->shapes)
            spe_shapes_learn(stream->shapes, start, stream->at - start, stream->end - start);
        if (outcome != DAMAGED)
            return outcome == WHOLE;
        stream->damaged++;
        stream->searching = true;
        stream->at++;
    }
}
