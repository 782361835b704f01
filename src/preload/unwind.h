/* The callers of an allocation. Works without frame pointers, at a few loads a frame once a call site is
 * known. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TRAIL_WORDS = 32,
    TRAIL_STRIDE = 4, /* words are compared so many at a time, so a trail is padded to a multiple */
};

/* Where one of this library's functions was called from. */
struct call_site {
    uintptr_t return_address, stack_pointer;
    const uintptr_t *frame_pointer; /* where the caller's was saved */
};

/* For use in that function itself, which this makes keep a frame pointer. */
#define CALL_SITE                                                                                   \
    (&(struct call_site){ (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                          __builtin_frame_address(0) })

/* The words of the stack that decided an unwinding. While they are the same, so are the callers, and
 * comparing them is several times quicker than unwinding again. A zeroed trail holds for no call. */
struct unwind_trail {
    uintptr_t return_address, stack_pointer;
    uint32_t unloads;
    struct trail_word *end;
    struct trail_word {
        const uintptr_t *place;
        uintptr_t value;
    } words[TRAIL_WORDS];
};

/* How often unwind_forget has been called. */
extern _Atomic uint32_t unwind_unloads __attribute__((visibility("hidden")));

/* Gives return addresses, innermost first, and their number. Where this library's operator new is among the
 * callers, the list starts after it. */
size_t unwind_callers(const struct call_site *site, uint64_t *callers, size_t limit,
                      struct unwind_trail *trail);

/* A word is read only once those before it have shown that its frame is there. */
static inline __attribute__((always_inline)) bool unwind_trail_holds(const struct unwind_trail *trail,
                                                                     const struct call_site *site)
{
    if (trail->return_address != site->return_address || trail->stack_pointer != site->stack_pointer ||
        trail->unloads != atomic_load_explicit(&unwind_unloads, memory_order_relaxed))
        return false;
    for (const struct trail_word *word = trail->words; word < trail->end; word += TRAIL_STRIDE)
        if (*word[0].place != word[0].value || *word[1].place != word[1].value ||
            *word[2].place != word[2].value || *word[3].place != word[3].value)
            return false;
    return true;
}

/* For when code has been unloaded. */
void unwind_forget(void);
