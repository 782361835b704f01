/* Building the bytes of records and header sections, in this machine's byte order. */
#pragma once

#include "base/text.h"
#include "perfdata/format.h"

enum {
    PACK_NAME_ALIGNMENT = 64,
    RECORD_MAX_SIZE = UINT16_MAX,
};

static inline void pack_bytes(struct text *out, const void *bytes, size_t size)
{
    if (size)
        text_append(out, bytes, size);
}

static inline void pack_u32(struct text *out, uint32_t value)
{
    pack_bytes(out, &value, sizeof value);
}

static inline void pack_u64(struct text *out, uint64_t value)
{
    pack_bytes(out, &value, sizeof value);
}

static inline size_t pack_padded_size(const char *name, size_t alignment)
{
    return (strlen(name) / alignment + 1) * alignment;
}

/* A name, and at least one NUL to fill a multiple of `alignment`, which is at most PACK_NAME_ALIGNMENT. */
static inline void pack_name(struct text *out, const char *name, size_t alignment)
{
    static const char zeros[PACK_NAME_ALIGNMENT];
    pack_bytes(out, name, strlen(name));
    pack_bytes(out, zeros, pack_padded_size(name, alignment) - strlen(name));
}

/* A string as header sections have it, after its length. */
static inline void pack_string(struct text *out, const char *string)
{
    pack_u32(out, (uint32_t)pack_padded_size(string, PACK_NAME_ALIGNMENT));
    pack_name(out, string, PACK_NAME_ALIGNMENT);
}

/* Starts a record. Pack its body, then give the result to pack_record_end. */
static inline size_t pack_record(struct text *out, uint32_t type, uint16_t misc)
{
    pack_bytes(out, &(struct perf_event_header){ type, misc, 0 }, RECORD_HEADER_SIZE);
    return out->length - RECORD_HEADER_SIZE;
}

static inline void pack_record_end(struct text *out, size_t start)
{
    uint16_t size = (uint16_t)(out->length - start);
    memcpy(out->chars + start + offsetof(struct perf_event_header, size), &size, sizeof size);
}
