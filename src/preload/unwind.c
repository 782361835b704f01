#include "preload/unwind.h"

#include "preload/frame_rule.h"

enum {
    CACHE_BITS = 15,
    CACHE_PROBES = 8,
    MAX_FRAME_BYTES = 1 << 20,
    MAX_STEPS = 32,
};

enum rule_kind {
    RULE_UNREAD,
    RULE_NONE,
    RULE_STACK,
    RULE_FRAME,
};

union packed_rule {
    uint64_t word;
    struct {
        uint32_t kind : 8, frame_offset : 24;
        int16_t return_address_at, frame_pointer_at;
    };
};

/* An entry is written once and never evicted, so that threads only read it. */
static struct cached_rule {
    _Atomic uintptr_t address;
    _Atomic uint64_t rule;
} cache[1 << CACHE_BITS];

_Alignas(128) _Atomic uint32_t unwind_unloads;

/* From the linker: the bounds of this library's code. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

static union packed_rule read_rule(uintptr_t return_address)
{
    struct frame_rule rule;
    if (!frame_rule_find(return_address - 1, &rule) || rule.frame_offset < 0 ||
        rule.frame_offset > MAX_FRAME_BYTES || rule.return_address_at < INT16_MIN ||
        rule.frame_pointer_at < INT16_MIN)
        return (union packed_rule){ .kind = RULE_NONE };
    return (union packed_rule){ .kind = rule.from_frame_pointer ? RULE_FRAME : RULE_STACK,
                                .frame_offset = (uint32_t)rule.frame_offset,
                                .return_address_at = (int16_t)rule.return_address_at,
                                .frame_pointer_at = (int16_t)rule.frame_pointer_at };
}

static union packed_rule rule_at(uintptr_t return_address)
{
    size_t first = (uint64_t)return_address * 0x9e3779b97f4a7c15 >> (64 - CACHE_BITS);
    for (size_t i = 0; i < CACHE_PROBES; i++) {
        struct cached_rule *entry = &cache[(first + i) % (1 << CACHE_BITS)];
        uintptr_t owner = atomic_load_explicit(&entry->address, memory_order_relaxed);
        if (!owner && atomic_compare_exchange_strong(&entry->address, &owner, return_address))
            owner = return_address;
        if (owner != return_address)
            continue;
        union packed_rule rule = { atomic_load_explicit(&entry->rule, memory_order_relaxed) };
        if (rule.kind == RULE_UNREAD) {
            rule = read_rule(return_address);
            atomic_store_explicit(&entry->rule, rule.word, memory_order_relaxed);
        }
        return rule;
    }
    return read_rule(return_address);
}

static uintptr_t without_signature(uintptr_t address)
{
#if defined(__aarch64__)
    return address & ((UINT64_C(1) << 48) - 1);
#else
    return address;
#endif
}

/* A trail that would be too long holds for no call. */
static uintptr_t read_word(const uintptr_t *place, struct unwind_trail *trail)
{
    if (trail->end == trail->words + TRAIL_WORDS)
        trail->return_address = 0;
    else
        *trail->end++ = (struct trail_word){ place, *place };
    return *place;
}

static bool step_out(struct call_site *site, struct unwind_trail *trail)
{
/* On AArch64, clang's __builtin_dwarf_cfa is not the caller's stack pointer. */
#if defined(__x86_64__) || (defined(__aarch64__) && !defined(__clang__))
    union packed_rule rule = rule_at(site->return_address);
#else
    union packed_rule rule = { .kind = RULE_NONE };
#endif
    uintptr_t frame =
        (rule.kind == RULE_FRAME ? read_word(site->frame_pointer, trail) : site->stack_pointer) +
        rule.frame_offset;
    uintptr_t size = frame - site->stack_pointer;
    if (rule.kind == RULE_NONE || size > MAX_FRAME_BYTES || size < (uintptr_t)-rule.return_address_at ||
        size < (uintptr_t)-rule.frame_pointer_at)
        return false;
    site->stack_pointer = frame;
    site->return_address =
        without_signature(read_word((const uintptr_t *)(frame + rule.return_address_at), trail));
    if (rule.frame_pointer_at)
        site->frame_pointer = (const uintptr_t *)(frame + rule.frame_pointer_at);
    return site->return_address != 0;
}

size_t unwind_callers(const struct call_site *site, uint64_t *callers, size_t limit,
                      struct unwind_trail *trail)
{
    trail->return_address = site->return_address;
    trail->stack_pointer = site->stack_pointer;
    trail->unloads = atomic_load_explicit(&unwind_unloads, memory_order_relaxed);
    trail->end = trail->words;
    struct call_site at = *site;
    size_t count = 0;
    for (size_t steps = 0; steps < MAX_STEPS; steps++) {
        if (at.return_address >= (uintptr_t)__ehdr_start && at.return_address < (uintptr_t)__etext)
            count = 0;
        else
            callers[count++] = at.return_address;
        if (count == limit || !step_out(&at, trail))
            break;
    }
    while ((trail->end - trail->words) % TRAIL_STRIDE)
        *trail->end++ = trail->words[0];
    return count;
}

void unwind_forget(void)
{
    for (struct cached_rule *entry = cache; entry < cache + (1 << CACHE_BITS); entry++)
        if (atomic_load_explicit(&entry->rule, memory_order_relaxed))
            atomic_store_explicit(&entry->rule, 0, memory_order_relaxed);
    unwind_unloads++;
}
