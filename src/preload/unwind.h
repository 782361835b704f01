/* The callers of an allocation. Works without frame pointers, at a few loads a frame once a call site is
 * known. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Where one of the tracker's functions was called from. */
struct call_site {
    uintptr_t return_address, stack_pointer, frame_pointer;
};

/* For use in that function itself, which this makes keep a frame pointer. */
#define CALL_SITE                                                                                   \
    (&(struct call_site){ (uintptr_t)__builtin_return_address(0), (uintptr_t)__builtin_dwarf_cfa(), \
                          *(uintptr_t *)__builtin_frame_address(0) })

/* Gives return addresses, innermost first, and their number. Where the tracker's operator new is among the
 * callers, the list starts after it. */
size_t unwind_callers(const struct call_site *site, uint64_t *callers, size_t limit);

/* For when code has been unloaded. */
void unwind_forget(void);
