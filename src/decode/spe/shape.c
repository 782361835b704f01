#include "decode/spe/shape.h"

enum {
    PATIENCE = 64 /* wrong guesses, before another byte is taken for the telling one */
};

enum spe_field spe_field_of(const struct spe_packet *packet)
{
    switch (packet->type) {
    case SPE_ADDRESS:
        return packet->index == SPE_ADDRESS_PC         ? SPE_FIELD_PC
               : packet->index == SPE_ADDRESS_VIRTUAL  ? SPE_FIELD_VIRTUAL
               : packet->index == SPE_ADDRESS_PHYSICAL ? SPE_FIELD_PHYSICAL
                                                       : SPE_FIELD_COUNT;
    case SPE_COUNTER:
        return packet->index == SPE_COUNTER_TOTAL ? SPE_FIELD_LATENCY : SPE_FIELD_COUNT;
    case SPE_CONTEXT:
        return packet->index < 2 ? SPE_FIELD_CONTEXT_EL1 + packet->index : SPE_FIELD_COUNT;
    case SPE_OPERATION:
        return SPE_FIELD_OPERATION;
    case SPE_EVENTS:
        return SPE_FIELD_EVENTS;
    case SPE_SOURCE:
        return SPE_FIELD_SOURCE;
    case SPE_TIMESTAMP:
        return SPE_FIELD_TIMESTAMP;
    default:
        return SPE_FIELD_COUNT;
    }
}

void spe_fields_add(struct spe_fields *fields, const struct spe_packet *packet, size_t offset)
{
    enum spe_field field = spe_field_of(packet);
    fields->present |= 1U << field;
    fields->offsets[field] = offset;
    fields->masks[field] = UINT64_MAX >> (64 - 8 * packet->payload_size);
    if (field == SPE_FIELD_OPERATION)
        fields->operation_class = packet->index;
}

void spe_shapes_learn(struct spe_shapes *shapes, const uint8_t *bytes, size_t length, size_t size)
{
    if (shapes->count == SPE_SHAPE_LIMIT || length > SPE_SHAPE_BYTES)
        return;
    struct spe_shape shape = { .length = length,
                               .reach = length <= SPE_SHAPE_BLOCK ? SPE_SHAPE_BLOCK : SPE_SHAPE_BYTES };
    for (size_t at = 0; at < length;) {
        if (bytes[at] > SPE_HEADER_END && bytes[at] < SPE_HEADER_EVENTS &&
            bytes[at + 1] == SPE_HEADER_PADDING)
            return; /* an alignment packet's length depends on its place */
        struct spe_packet packet = spe_packet_read(bytes + at, length - at, 0);
        for (size_t end = at + packet.length - packet.payload_size; at < end; at++) {
            shape.header_mask.bytes[at] = 0xff;
            shape.headers.bytes[at] = bytes[at];
        }
        if (spe_field_of(&packet) != SPE_FIELD_COUNT) {
            spe_fields_add(&shape.fields, &packet, at);
            shape.reach = MAX(shape.reach, at + 8);
        }
        at += packet.payload_size;
    }
    if (shape.reach <= size) /* else it may be known already */
        shapes->known[shapes->count++] = shape;
}

/* The first byte that is a header in both, and a different one. */
static size_t first_difference(const struct spe_shape *a, const struct spe_shape *b)
{
    for (size_t at = 0; at < SPE_SHAPE_BYTES; at++)
        if ((a->headers.bytes[at] ^ b->headers.bytes[at]) & a->header_mask.bytes[at] &
            b->header_mask.bytes[at])
            return at;
    return 0;
}

const struct spe_shape *spe_shapes_guess_again(struct spe_shapes *shapes, const uint8_t *bytes)
{
    const struct spe_shape *guessed = shapes->guesses[bytes[shapes->telling_byte]];
    const struct spe_shape *shape = spe_shapes_find(shapes, bytes, SPE_SHAPE_REACH);
    if (!shape)
        return NULL;
    if (guessed && ++shapes->wrong_guesses % PATIENCE == 0)
        shapes->telling_byte = first_difference(guessed, shape);
    return shapes->guesses[bytes[shapes->telling_byte]] = shape;
}
