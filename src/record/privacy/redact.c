#include "record/privacy/redact.h"

#include "isa/isa.h"

enum {
    ADDRESS_BITS = 48, /* above them lie tags and pointer signatures */
    WIDE_ADDRESS_BITS = 56,
    INDEX_BITS = 27,        /* four characters make a larger number */
    PACKED_INDEX_BITS = 24, /* so few that half a word of random bytes passes once in 128 times */
    COMPRESSED_SHIFT = 3,   /* a JVM's 32-bit references count in units of 8 bytes */
    MOST_REGISTERS = 64,
};

struct redactor {
    const struct process_map *map;
    uint64_t pointers[MOST_REGISTERS]; /* in the sample's registers */
    size_t pointer_count;
};

static bool is_mapped(const struct redactor *redactor, uint64_t address)
{
    return spans_hold(&redactor->map->spans, address);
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
    return is_mapped(redactor, half) || is_mapped(redactor, (uint64_t)half << COMPRESSED_SHIFT);
}

/* A loop over two arrays often keeps a pointer into one, and the distance to the other. */
static bool is_distance(const struct redactor *redactor, uint64_t value)
{
    for (size_t i = 0; i < redactor->pointer_count; i++)
        if (is_mapped(redactor, redactor->pointers[i] + value))
            return true;
    return false;
}

static bool is_text(uint64_t value)
{
    return text_length(value) >= 4 || is_wide_text((uint32_t)value);
}

static bool can_be_address_or_index(const struct redactor *redactor, uint64_t value)
{
    const struct process_map *map = redactor->map;
    bool is_32_bit = value <= UINT32_MAX;
    if (is_within(is_32_bit ? (int32_t)value : (int64_t)value, INDEX_BITS))
        return true;
    /* The end of a string has zeros on top, as an address has. Only the mappings tell them apart. */
    if (is_32_bit
            ? is_short_address(redactor, (uint32_t)value)
            : text_length(value) < 8 && is_mapped(redactor, value & ((UINT64_C(1) << ADDRESS_BITS) - 1)))
        return true;
    return !is_text(value) && (MIN(value, -value) < map->largest || is_mapped(redactor, value) ||
                               spans_hold(&map->vast, value) || (!is_32_bit && is_distance(redactor, value)));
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
static void redact_slots(const struct redactor *redactor, uint8_t *stack, size_t size)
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

void redact_stack(const struct process_map *map, uint8_t *stack, size_t size)
{
    redact_slots(&(struct redactor){ map }, stack, size);
}

static size_t register_count(const struct event *event, const struct sample *sample)
{
    return sample->user_regs ? (size_t)__builtin_popcountll(event->attr.sample_regs_user) : 0;
}

bool redact_would_lose_pointer(const struct process_map *map, const struct event *event,
                               const struct sample *sample)
{
    for (size_t i = 0; i < register_count(event, sample); i++) {
        uint64_t value = load_u64(sample->user_regs + 8 * i, false);
        if (value > UINT32_MAX && !(value >> ADDRESS_BITS) && !spans_hold(&map->spans, value) &&
            !spans_hold(&map->vast, value))
            return true;
    }
    return false;
}

void redact_sample(const struct process_map *map, const struct event *event, const struct sample *sample)
{
    struct redactor redactor = { map };
    for (size_t i = 0; i < register_count(event, sample); i++) {
        uint64_t value = load_u64(sample->user_regs + 8 * i, false);
        if (!is_within((int64_t)value, INDEX_BITS) && is_mapped(&redactor, value))
            redactor.pointers[redactor.pointer_count++] = value;
    }
    redact_chain(&redactor, (uint8_t *)sample->chain, sample->chain_length);
    if (sample->user_regs)
        redact_words(&redactor, (uint8_t *)sample->user_regs, register_count(event, sample));
    uint8_t *stack = (uint8_t *)sample->user_stack;
    if (!stack)
        return;
    size_t filled = sample->user_stack_size - sample->user_stack_size % 8;
    redact_slots(&redactor, stack, filled);
    /* What the kernel could not fill still holds older records of the ring. The size precedes the copy. */
    size_t room = load_u64(stack - 8, false);
    for (size_t at = filled; at + 4 <= room; at += 4)
        memcpy(stack + at, &(uint32_t){ REDACTED_HALF }, 4);
}

void redact_kernel_registers(const struct process_map *map, const struct event *event,
                             const struct sample *sample)
{
    uint8_t *words = (uint8_t *)sample->interrupted_regs;
    const struct isa *isa = isa_for(HOST_ARCH);
    int at = sample_register_offset(event->attr.sample_regs_intr, isa->perf_registers[isa->stack_pointer]);
    /* With five levels of page tables, the kernel's stacks and data lie lower. */
    unsigned bits = at < 0 || ~load_u64(words + at, false) >> ADDRESS_BITS ? WIDE_ADDRESS_BITS : ADDRESS_BITS;
    for (int i = __builtin_popcountll(event->attr.sample_regs_intr); i > 0; i--, words += 8) {
        uint64_t value = load_u64(words, false);
        if (~isa_untagged(isa, value) >> bits)
            redact_words(&(struct redactor){ map }, words, 1);
    }
}
