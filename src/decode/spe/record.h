/* SPE records: the packets of one sampled operation, up to a timestamp or END. */
#pragma once

#include "decode/spe/shape.h"

enum {
    SPE_RECORD_MAX = 2048, /* the most that the architecture lets a core write for one */
    /* How far spe_record_next may look beyond the place where it starts a record or a search. */
    SPE_LOOKAHEAD = 2 * SPE_RECORD_MAX,
};

/* A pass needs few of most records' fields, so they are read only when asked for. It is valid while the
 * stream's bytes and shapes stay as they are, and is not to be copied. */
struct spe_record {
    const uint8_t *bytes;
    const struct spe_fields *fields;
    /* What those two point to if no shape matched. */
    uint64_t own_words[SPE_FIELD_COUNT];
    struct spe_fields own_fields;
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

/* For spe_record_next. */
bool spe_record_next_by_packets(struct spe_stream *stream, struct spe_record *record);

/* Takes the next whole record. False at `stop`, and before it at the start of a record that `end` cuts off.
 * One with a bad packet, with a packet twice or without a PC is damaged. */
static ALWAYS_INLINE bool spe_record_next(struct spe_stream *stream, struct spe_record *record)
{
    const uint8_t *at = stream->at;
    const struct spe_shape *shape = stream->shapes && !stream->searching && at < stream->stop
                                        ? spe_shapes_find(stream->shapes, at, stream->end - at)
                                        : NULL;
    if (UNLIKELY(!shape))
        return spe_record_next_by_packets(stream, record);
    record->bytes = at;
    record->fields = &shape->fields;
    stream->at = at + shape->length;
    return true;
}

static inline bool spe_record_has(const struct spe_record *record, enum spe_field field)
{
    return record->fields->present >> field & 1;
}

/* A field's payload, or 0. That of the operation is its subclass. */
static inline uint64_t spe_record_get(const struct spe_record *record, enum spe_field field)
{
    const struct spe_fields *fields = record->fields;
    return load_u64(record->bytes + fields->offsets[field], HOST_IS_BIG_ENDIAN) & fields->masks[field];
}

static inline bool spe_record_uses_memory(const struct spe_record *record)
{
    return record->fields->operation_class == SPE_CLASS_MEMORY;
}

/* The next two are for records that use memory. */

static inline bool spe_record_is_store(const struct spe_record *record)
{
    return spe_record_get(record, SPE_FIELD_OPERATION) & 1;
}

/* An atomic instruction, or either half of an exclusive pair. */
static inline bool spe_record_is_atomic(const struct spe_record *record)
{
    uint64_t subclass = spe_record_get(record, SPE_FIELD_OPERATION);
    return (subclass & 0xe2) == 0x02 && subclass & 0x0c;
}

/* The top byte is restored for the kernel, which runs non-secure at EL1 or EL2. */
static inline uint64_t spe_record_pc(const struct spe_record *record)
{
    uint64_t payload = spe_record_get(record, SPE_FIELD_PC);
    unsigned state = payload >> 61;
    return state == 5 || state == 6 ? payload | ~SPE_ADDRESS_MASK : payload & SPE_ADDRESS_MASK;
}

/* Without its tag, and with a kernel address's top byte. */
static inline uint64_t spe_record_address(const struct spe_record *record)
{
    uint64_t address = spe_record_get(record, SPE_FIELD_VIRTUAL) & SPE_ADDRESS_MASK;
    return address >> 52 == 0xf ? address | ~SPE_ADDRESS_MASK : address;
}
