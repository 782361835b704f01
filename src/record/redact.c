#include "record/redact.h"

#include "record/mapped_file.h"

#include <sys/mman.h>

enum {
    ADDRESS_BITS = 48,      /* above them lie tags and pointer signatures */
    INDEX_BITS = 27,        /* four characters make a larger number */
    PACKED_INDEX_BITS = 24, /* so few that half a word of random bytes passes once in 128 times */
    SPAN_BITS = 24,         /* the slack around a mapping, which can grow without a record */
    SHADOW_BITS = 40,       /* a mapping this large is a sanitizer's, in which any number would lie */
    COMPRESSED_SHIFT = 3,   /* a JVM's 32-bit references count in units of 8 bytes */
};

void redactor_free(struct redactor *redactor)
{
    spans_free(&redactor->spans);
}

void redactor_see_mapping(struct redactor *redactor, struct cursor body)
{
    struct mmap2_body mapping;
    if (cursor_left(&body) < sizeof mapping)
        return;
    memcpy(&mapping, body.at, sizeof mapping);
    if (mapping.protection == PROT_NONE || mapping.size >> SHADOW_BITS)
        return;
    const uint64_t slack = (UINT64_C(1) << SPAN_BITS) - 1;
    spans_add(&redactor->spans,
              (struct span){ mapping.start & ~slack, (mapping.start + mapping.size) | slack });
    redactor->largest_mapping = MAX(redactor->largest_mapping, mapping.size);
}

bool redactor_is_mapped(const struct redactor *redactor, uint64_t address)
{
    return spans_hold(&redactor->spans, address);
}

static bool is_within(int64_t value, unsigned bits)
{
    return value >> bits == 0 || value >> bits == -1;
}

/* How many bytes of a value are ASCII text, from the lowest on. */
static unsigned text_length(uint64_t value)
{
    unsigned length = 0;
    for (uint8_t byte; ((byte = (uint8_t)value) >= ' ' && byte <= '~') || (byte >= '\t' && byte <= '\r');
         value >>= 8)
        length++;
    return length;
}

/* Two characters of UTF-16. */
static bool is_wide_text(uint32_t half)
{
    return !(half & 0xff00ff00) && text_length(half) && text_length(half >> 16);
}

static bool is_packed_index(uint32_t half)
{
    return is_within((int32_t)half, PACKED_INDEX_BITS) && !is_wide_text(half) && text_length(half) < 3;
}

/* A 32-bit pointer, or a JVM's compressed reference. */
static bool is_short_address(const struct redactor *redactor, uint32_t half)
{
    return redactor_is_mapped(redactor, half) ||
           redactor_is_mapped(redactor, (uint64_t)half << COMPRESSED_SHIFT);
}

static bool can_be_address_or_index(const struct redactor *redactor, uint64_t value)
{
    bool is_32_bit = value <= UINT32_MAX;
    if (is_within(is_32_bit ? (int32_t)value : (int64_t)value, INDEX_BITS))
        return true;
    /* The end of a string has zeros on top, as an address has. Only the mappings tell them apart. */
    unsigned characters = text_length(value);
    bool is_text = characters >= 4 || is_wide_text((uint32_t)value);
    if (is_32_bit)
        return is_short_address(redactor, (uint32_t)value) || (value < redactor->largest_mapping && !is_text);
    /* No mapping is needed here: its record may still be in the ring of another CPU, and a difference of two
     * pointers has none. */
    if (is_within((int64_t)value, ADDRESS_BITS) && !is_text)
        return true;
    uint64_t untagged = value & ((UINT64_C(1) << ADDRESS_BITS) - 1);
    return characters < 8 && (redactor_is_mapped(redactor, value) || redactor_is_mapped(redactor, untagged));
}

static void redact_words(const struct redactor *redactor, uint8_t *words, size_t count)
{
    for (uint8_t *word = words; word < words + 8 * count; word += 8) {
        uint64_t value = load_u64(word, false);
        if (!can_be_address_or_index(redactor, value) &&
            !(is_packed_index((uint32_t)value) && is_packed_index(value >> 32)))
            memcpy(word, &(uint64_t){ REDACTED_WORD }, 8);
    }
}

static bool can_be_half_slot(const struct redactor *redactor, uint32_t half)
{
    return is_packed_index(half) ||
           (text_length(half) < 4 && !is_wide_text(half) && is_short_address(redactor, half));
}

/* A word of the stack may be two variables, or one and some stale bytes, so each half has a second chance. */
void redactor_apply_to_stack(const struct redactor *redactor, uint8_t *stack, size_t size)
{
    bool follows_text = false;
    for (uint8_t *word = stack; word < stack + size; word += 8) {
        uint64_t value = load_u64(word, false);
        unsigned characters = text_length(value);
        bool ends_text = follows_text && characters && characters < 4 && !(value >> 8 * characters);
        follows_text = characters == 8;
        if (!ends_text && can_be_address_or_index(redactor, value))
            continue;
        for (uint8_t *half = word; half < word + 8; half += 4)
            if ((ends_text && half == word) || !can_be_half_slot(redactor, load_u32(half, false)))
                memcpy(half, &(uint32_t){ REDACTED_HALF }, 4);
    }
}

/* In code without frame pointers, the kernel's walk takes any data for return addresses. */
static void redact_chain(const struct redactor *redactor, uint8_t *chain, size_t length)
{
    for (size_t i = 0; i + 2 < length; i++)
        if (load_u64(chain + 8 * i, false) == (uint64_t)PERF_CONTEXT_USER)
            redact_words(redactor, chain + 8 * (i + 2), length - (i + 2));
}

void redactor_apply(const struct redactor *redactor, const struct event *event, const struct sample *sample)
{
    redact_chain(redactor, (uint8_t *)sample->chain, sample->chain_length);
    if (sample->user_regs)
        redact_words(redactor, (uint8_t *)sample->user_regs,
                     __builtin_popcountll(event->attr.sample_regs_user));
    uint8_t *stack = (uint8_t *)sample->user_stack;
    if (!stack)
        return;
    size_t filled = sample->user_stack_size - sample->user_stack_size % 8;
    redactor_apply_to_stack(redactor, stack, filled);
    /* What the kernel could not fill still holds older records of the ring. The size precedes the copy. */
    size_t room = load_u64(stack - 8, false);
    for (size_t at = filled; at + 4 <= room; at += 4)
        memcpy(stack + at, &(uint32_t){ REDACTED_HALF }, 4);
}
