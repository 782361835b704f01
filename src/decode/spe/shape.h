/* Where an SPE record's headers and payloads lie. A core writes records of only a few shapes, and matching
 * one takes a small part of the time that reading its packets does. */
#pragma once

#include "decode/spe/packet.h"

/* The packets that c2c uses. */
enum spe_field {
    SPE_FIELD_PC,
    SPE_FIELD_VIRTUAL,
    SPE_FIELD_PHYSICAL,
    SPE_FIELD_LATENCY,
    SPE_FIELD_CONTEXT_EL1,
    SPE_FIELD_CONTEXT_EL2,
    SPE_FIELD_OPERATION,
    SPE_FIELD_EVENTS,
    SPE_FIELD_SOURCE,
    SPE_FIELD_TIMESTAMP,
    SPE_FIELD_COUNT,
};

enum {
    SPE_SHAPE_BLOCK = 64, /* bytes that are compared at once */
    SPE_SHAPE_BYTES = 2 * SPE_SHAPE_BLOCK,
    SPE_SHAPE_REACH = SPE_SHAPE_BYTES + 8, /* no shape's is more */
    SPE_SHAPE_LIMIT = 16,
};

/* A field's payload is the little-endian word at its offset, under its mask. A zeroed one has no fields. */
struct spe_fields {
    uint64_t masks[SPE_FIELD_COUNT];
    uint8_t offsets[SPE_FIELD_COUNT];
    uint8_t operation_class;
    unsigned present; /* a bit for each */
};

typedef uint64_t spe_vector __attribute__((vector_size(16)));

struct spe_shape {
    union {
        uint8_t bytes[SPE_SHAPE_BYTES];
        spe_vector vectors[SPE_SHAPE_BYTES / sizeof(spe_vector)];
    } header_mask, headers;
    struct spe_fields fields;
    unsigned length;
    unsigned reach; /* how many bytes must be there to use it: at least `length` */
};

/* Those seen so far. A zeroed one is empty. */
struct spe_shapes {
    size_t count;
    struct spe_shape known[SPE_SHAPE_LIMIT];
    /* Loads and stores have shapes of their own, and alternate at random. So that this costs no mispredicted
     * branch, one telling byte of a record says which shape to try. */
    size_t telling_byte, wrong_guesses;
    const struct spe_shape *guesses[256];
};

/* The field that a packet fills, or SPE_FIELD_COUNT. */
enum spe_field spe_field_of(const struct spe_packet *packet);
/* Notes that the payload of a packet which fills a field is at `offset`. */
void spe_fields_add(struct spe_fields *fields, const struct spe_packet *packet, size_t offset);

/* Remembers the shape of a whole record of `length` bytes, with the padding before it, that begins `size`. */
void spe_shapes_learn(struct spe_shapes *shapes, const uint8_t *bytes, size_t length, size_t size);

static inline bool spe_block_matches(const struct spe_shape *shape, const uint8_t *bytes, size_t start)
{
    spe_vector differences = { 0 };
#pragma GCC unroll 4
    for (size_t at = start; at < start + SPE_SHAPE_BLOCK; at += sizeof differences) {
        spe_vector actual;
        memcpy(&actual, bytes + at, sizeof actual);
        differences |= (actual & shape->header_mask.vectors[at / sizeof actual]) ^
                       shape->headers.vectors[at / sizeof actual];
    }
    return !(differences[0] | differences[1]);
}

static ALWAYS_INLINE bool spe_shape_matches(const struct spe_shape *shape, const uint8_t *bytes)
{
    return spe_block_matches(shape, bytes, 0) &&
           (!UNLIKELY(shape->length > SPE_SHAPE_BLOCK) || spe_block_matches(shape, bytes, SPE_SHAPE_BLOCK));
}

/* For spe_shapes_guess. */
const struct spe_shape *spe_shapes_guess_again(struct spe_shapes *shapes, const uint8_t *bytes);

/* Like spe_shapes_find, but quicker. There must be SPE_SHAPE_REACH bytes. */
static ALWAYS_INLINE const struct spe_shape *spe_shapes_guess(struct spe_shapes *shapes, const uint8_t *bytes)
{
    const struct spe_shape *shape = shapes->guesses[bytes[shapes->telling_byte]];
    return UNLIKELY(!shape || !spe_shape_matches(shape, bytes)) ? spe_shapes_guess_again(shapes, bytes)
                                                                : shape;
}

/* The shape of the record that begins `size` bytes, or NULL if it is not known. */
static ALWAYS_INLINE const struct spe_shape *spe_shapes_find(const struct spe_shapes *shapes,
                                                             const uint8_t *bytes, size_t size)
{
    for (const struct spe_shape *shape = shapes->known; shape < shapes->known + shapes->count; shape++)
        if (shape->reach <= size && spe_shape_matches(shape, bytes))
            return shape;
    return NULL;
}
