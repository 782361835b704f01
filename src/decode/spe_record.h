/* SPE records: the packets of one sampled operation, up to a timestamp or END. */
#pragma once

#include "decode/spe_packet.h"

enum {
    SPE_RECORD_MAX = 2048, /* the most that the architecture lets a core write for one */
    /* How far spe_record_next may look beyond the place where it starts a record or a search. */
    SPE_LOOKAHEAD = 2 * SPE_RECORD_MAX,
};

enum spe_field {
    SPE_FIELD_PC,
    SPE_FIELD_VIRTUAL,
    SPE_FIELD_PHYSICAL,
    SPE_FIELD_LATENCY,
    SPE_FIELD_CONTEXT_EL1,
    SPE_FIELD_CONTEXT_EL2,
    SPE_FIELD_OPERATION, /* the class times 256, plus the subclass */
    SPE_FIELD_EVENTS,
    SPE_FIELD_SOURCE,
    SPE_FIELD_TIMESTAMP,
    SPE_FIELD_COUNT,
};

struct spe_record {
    unsigned present;                   /* a bit for each field */
    uint64_t payloads[SPE_FIELD_COUNT]; /* 0 for the others */
};

enum {
    SPE_SHAPE_BYTES = 128,
    SPE_SHAPE_LIMIT = 16,
};

/* Where a record's headers and payloads lie. A core writes records of only a few shapes, and matching one
 * takes a small part of the time that reading its packets does. */
struct spe_shape {
    uint8_t header_mask[SPE_SHAPE_BYTES], headers[SPE_SHAPE_BYTES];
    uint64_t payload_masks[SPE_FIELD_COUNT];
    uint8_t payload_offsets[SPE_FIELD_COUNT];
    unsigned length, present, operation_class;
    unsigned reach; /* how many bytes must be there to use it: at least `length` */
};

/* Those seen so far. A zeroed one is empty. */
struct spe_shapes {
    size_t count;
    struct spe_shape known[SPE_SHAPE_LIMIT];
};

/* A place in a run of packets. To go on in more bytes, set the pointers and offset, and keep the rest. */
struct spe_stream {
    const uint8_t *at, *end;
    const uint8_t *stop;       /* records that start from here on are left alone */
    uint64_t end_offset;       /* of `end` in the ring's stream */
    uint64_t damaged;          /* records skipped */
    bool searching;            /* for the end of a damaged one */
    struct spe_shapes *shapes; /* may be NULL; changes only the speed */
};

/* Takes the next whole record. False at `stop`, and before it at the start of a record that `end` cuts off.
 * One with a bad packet, with a packet twice or without a PC is damaged. */
bool spe_record_next(struct spe_stream *stream, struct spe_record *record);

static inline bool spe_record_has(const struct spe_record *record, enum spe_field field)
{
    return record->present >> field & 1;
}

static inline bool spe_record_uses_memory(const struct spe_record *record)
{
    return record->payloads[SPE_FIELD_OPERATION] >> 8 == SPE_CLASS_MEMORY;
}

/* The next two are for records that use memory. */

static inline bool spe_record_is_store(const struct spe_record *record)
{
    return record->payloads[SPE_FIELD_OPERATION] & 1;
}

/* An atomic instruction, or either half of an exclusive pair. */
static inline bool spe_record_is_atomic(const struct spe_record *record)
{
    uint64_t subclass = record->payloads[SPE_FIELD_OPERATION];
    return (subclass & 0xe2) == 0x02 && subclass & 0x0c;
}

/* The top byte is restored for the kernel, which runs non-secure at EL1 or EL2. */
static inline uint64_t spe_record_pc(const struct spe_record *record)
{
    uint64_t payload = record->payloads[SPE_FIELD_PC];
    unsigned state = payload >> 61;
    return state == 5 || state == 6 ? payload | ~SPE_ADDRESS_MASK : payload & SPE_ADDRESS_MASK;
}

/* Without its tag, and with a kernel address's top byte. */
static inline uint64_t spe_record_address(const struct spe_record *record)
{
    uint64_t address = record->payloads[SPE_FIELD_VIRTUAL] & SPE_ADDRESS_MASK;
    return address >> 52 == 0xf ? address | ~SPE_ADDRESS_MASK : address;
}
