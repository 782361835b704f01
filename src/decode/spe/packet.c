#include "decode/spe/packet.h"

enum {
    SIZE_SHIFT = 4,
    SIZE_BITS = 3 << SIZE_SHIFT,
    EXTENDED_INDEX_BITS = 3,
    SHORT_INDEX_WIDTH = 3,
};

/* A header is `bits`, and any of the index and size bits that its type leaves free. */
static const struct header_layout {
    uint8_t bits, index_bits, size_bits;
    bool has_payload, extends;
} layouts[] = {
    [SPE_PADDING] = { SPE_HEADER_PADDING },
    [SPE_END] = { SPE_HEADER_END },
    [SPE_TIMESTAMP] = { SPE_HEADER_TIMESTAMP, .has_payload = true },
    [SPE_ADDRESS] = { SPE_HEADER_ADDRESS, .index_bits = 7, .has_payload = true, .extends = true },
    [SPE_COUNTER] = { SPE_HEADER_COUNTER, .index_bits = 7, .has_payload = true, .extends = true },
    [SPE_CONTEXT] = { SPE_HEADER_CONTEXT, .index_bits = 3, .has_payload = true },
    [SPE_OPERATION] = { SPE_HEADER_OPERATION, .index_bits = 3, .has_payload = true },
    [SPE_EVENTS] = { SPE_HEADER_EVENTS, .size_bits = SIZE_BITS, .has_payload = true },
    [SPE_SOURCE] = { SPE_HEADER_SOURCE, .size_bits = SIZE_BITS, .has_payload = true },
};

static const struct spe_packet bad_packet = { .type = SPE_BAD, .length = 1 };
static const struct spe_packet cut_packet = { .type = SPE_CUT, .length = 1 };

static enum spe_packet_type type_of(uint8_t header)
{
    for (size_t type = SPE_PADDING; type < ARRAY_SIZE(layouts); type++)
        if ((header & ~(layouts[type].index_bits | layouts[type].size_bits)) == layouts[type].bits)
            return type;
    return SPE_BAD;
}

static uint8_t payload_size_of(uint8_t header, const struct header_layout *layout)
{
    return layout->has_payload ? 1 << ((header & SIZE_BITS) >> SIZE_SHIFT) : 0;
}

static struct spe_packet read_padding(const uint8_t *bytes, size_t size, size_t length)
{
    if (length > size)
        return cut_packet;
    while (length < MIN(size, SPE_PACKET_MAX) && bytes[length] == SPE_HEADER_PADDING)
        length++;
    return (struct spe_packet){ .type = SPE_PADDING, .length = length };
}

struct spe_packet spe_packet_read(const uint8_t *bytes, size_t size, uint64_t offset)
{
    bool extended = (bytes[0] & ~EXTENDED_INDEX_BITS) == SPE_HEADER_EXTENDED;
    if (extended && size < 2)
        return cut_packet;
    uint8_t header = bytes[extended];
    unsigned extension = extended ? bytes[0] & EXTENDED_INDEX_BITS : 0;
    struct spe_packet packet = { .type = type_of(header) };
    if (packet.type == SPE_PADDING) {
        size_t alignment = extended ? 2U << extension : 1;
        return read_padding(bytes, size, alignment - offset % alignment);
    }
    const struct header_layout *layout = &layouts[packet.type];
    if (packet.type == SPE_BAD || (extended && !layout->extends))
        return bad_packet;

    packet.index = extension << SHORT_INDEX_WIDTH | (header & layout->index_bits);
    packet.payload_size = payload_size_of(header, layout);
    packet.length = 1 + extended + packet.payload_size;
    if (packet.length > size)
        return cut_packet;
    for (size_t i = 1; i <= packet.payload_size; i++)
        packet.payload = packet.payload << 8 | bytes[packet.length - i];
    return packet;
}
