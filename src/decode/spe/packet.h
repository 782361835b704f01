/* The packets of Arm's Statistical Profiling Extension. They are little-endian on every machine. */
#pragma once

#include "base/cursor.h"
#include "base/text.h"

enum spe_packet_type {
    SPE_BAD, /* no packet starts with this byte */
    SPE_CUT, /* the bytes end inside the packet */
    SPE_PADDING,
    SPE_END,
    SPE_TIMESTAMP,
    SPE_ADDRESS,
    SPE_COUNTER,
    SPE_CONTEXT,
    SPE_OPERATION,
    SPE_EVENTS,
    SPE_SOURCE,
};

/* First bytes, with their index and payload size left zero where those vary. */
enum spe_header {
    SPE_HEADER_PADDING = 0x00,
    SPE_HEADER_END = 0x01,
    SPE_HEADER_EXTENDED = 0x20,
    SPE_HEADER_EVENTS = 0x42,
    SPE_HEADER_SOURCE = 0x43,
    SPE_HEADER_OPERATION = 0x48,
    SPE_HEADER_CONTEXT = 0x64,
    SPE_HEADER_TIMESTAMP = 0x71,
    SPE_HEADER_COUNTER = 0x98,
    SPE_HEADER_ADDRESS = 0xb0,
};

enum spe_address_index {
    SPE_ADDRESS_PC,
    SPE_ADDRESS_TARGET,
    SPE_ADDRESS_VIRTUAL,
    SPE_ADDRESS_PHYSICAL,
    SPE_ADDRESS_PREVIOUS_TARGET,
};

enum spe_counter_index {
    SPE_COUNTER_TOTAL,
    SPE_COUNTER_ISSUE,
    SPE_COUNTER_TRANSLATION,
};

/* The index of an operation packet. Its payload is the subclass. */
enum spe_class {
    SPE_CLASS_OTHER,
    SPE_CLASS_MEMORY,
    SPE_CLASS_BRANCH,
};

/* The bits of an events packet that say where an access was served. */
enum spe_event {
    SPE_L1_ACCESS = 1 << 2,
    SPE_L1_MISS = 1 << 3,
    SPE_TLB_ACCESS = 1 << 4,
    SPE_TLB_MISS = 1 << 5,
    SPE_LLC_ACCESS = 1 << 8,
    SPE_LLC_MISS = 1 << 9,
    SPE_REMOTE = 1 << 10,
    SPE_L2_ACCESS = 1 << 19,
    SPE_L2_MISS = 1 << 20,
    SPE_MODIFIED = 1 << 21,
    SPE_RECENTLY_FETCHED = 1 << 22,
    SPE_SNOOPED = 1 << 23,
};

enum {
    SPE_PACKET_MAX = 16
};

/* The rest of an address packet's payload is a tag, or the security state and exception level. */
#define SPE_ADDRESS_MASK ((UINT64_C(1) << 56) - 1)

struct spe_packet {
    uint64_t payload;
    uint8_t type; /* enum spe_packet_type */
    uint8_t index;
    uint8_t payload_size;
    uint8_t length; /* with the header; 1 for SPE_BAD and SPE_CUT */
};

/* The packet that starts `size` bytes, at least one. `offset` is their place in the ring's stream, on which
 * an alignment packet's length depends. That packet counts as padding, and so do the zeros after padding. */
struct spe_packet spe_packet_read(const uint8_t *bytes, size_t size, uint64_t offset);

/* Appends the description that `perf report -D` gives. `midr` may be 0: it names the bits that belong to one
 * kind of core. */
void spe_packet_describe(const struct spe_packet *packet, uint64_t midr, struct text *text);

/* A core's implementer and part number, without its variant and revision. */
#define SPE_CORE(implementer, part) ((uint32_t)(implementer) << 24 | (part) << 4)

static inline uint32_t spe_core_of(uint64_t midr)
{
    return midr & SPE_CORE(0xff, 0xfff);
}
