/* The inverse of spe_packet_read, for round trips. */
#pragma once

#include "decode/spe/packet.h"

/* Writes a packet, with an extended header if its index needs one, and returns its length. `payload_size`
 * matters for SPE_EVENTS and SPE_SOURCE alone, and `length` for SPE_PADDING. */
static inline size_t spe_packet_write(const struct spe_packet *packet, uint8_t bytes[SPE_PACKET_MAX])
{
    static const uint8_t headers[] = {
        [SPE_END] = SPE_HEADER_END,         [SPE_TIMESTAMP] = SPE_HEADER_TIMESTAMP,
        [SPE_ADDRESS] = SPE_HEADER_ADDRESS, [SPE_COUNTER] = SPE_HEADER_COUNTER,
        [SPE_CONTEXT] = SPE_HEADER_CONTEXT, [SPE_OPERATION] = SPE_HEADER_OPERATION,
        [SPE_EVENTS] = SPE_HEADER_EVENTS,   [SPE_SOURCE] = SPE_HEADER_SOURCE,
    };
    if (packet->type == SPE_PADDING) {
        memset(bytes, SPE_HEADER_PADDING, packet->length);
        return packet->length;
    }
    size_t length = 0;
    if (packet->index > 7)
        bytes[length++] = SPE_HEADER_EXTENDED | packet->index >> 3;
    uint8_t header = headers[packet->type] | (packet->index & 7);
    if (packet->type == SPE_EVENTS || packet->type == SPE_SOURCE)
        header |= __builtin_ctz(packet->payload_size) << 4;
    bytes[length++] = header;
    for (int i = 0; packet->type != SPE_END && i < 1 << (header >> 4 & 3); i++)
        bytes[length++] = packet->payload >> 8 * i;
    return length;
}
