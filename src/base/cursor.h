/* Bounds-checked reading of bytes in either order.
 *
 * A read past the end gives zeros and sets `overrun`, so a parser reads a group of fields and checks once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *at, *end;
    bool swap; /* the bytes are in the other order than this machine's */
    bool overrun;
};

#define HOST_IS_BIG_ENDIAN (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__)

static inline struct cursor cursor_over(const void *bytes, size_t size, bool swap)
{
    return (struct cursor){ bytes, (const uint8_t *)bytes + size, swap, false };
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Steps over `count` items of `size` bytes. Returns their start, or NULL if they are not all there. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > cursor_left(cursor)) {
        cursor->at = cursor->end;
        cursor->overrun = true;
        return NULL;
    }
    cursor->at += bytes;
    return cursor->at - bytes;
}

/* Unchecked, unaligned reads, for bytes whose presence is already known. */

static inline uint16_t load_u16(const uint8_t *bytes, bool swap)
{
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap16(value) : value;
}

static inline uint32_t load_u32(const uint8_t *bytes, bool swap)
{
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap32(value) : value;
}

static inline uint64_t load_u64(const uint8_t *bytes, bool swap)
{
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return swap ? __builtin_bswap64(value) : value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1, 1);
    return bytes ? *bytes : 0;
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1, 2);
    return bytes ? load_u16(bytes, cursor->swap) : 0;
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1, 4);
    return bytes ? load_u32(bytes, cursor->swap) : 0;
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
    const uint8_t *bytes = cursor_take(cursor, 1, 8);
    return bytes ? load_u64(bytes, cursor->swap) : 0;
}
