/* A growing array of any type. A zeroed one is empty. Growing moves the items. */
#pragma once

#include "base/alloc.h"

#include <stdint.h>
#include <string.h>

#define VEC(type)               \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Appends one item: VEC_PUSH(&points, (struct point){ 1, 2 }). */
#define VEC_PUSH(vec, ...)                                                                            \
    do {                                                                                              \
        __typeof__(*(vec)->items) pushed_ = (__VA_ARGS__);                                            \
        (vec)->items = vec_reserve((vec)->items, &(vec)->capacity, (vec)->count + 1, sizeof pushed_); \
        (vec)->items[(vec)->count++] = pushed_;                                                       \
    } while (0)

/* Declares `item` as a pointer to each item in turn. */
#define VEC_EACH(item, vec) \
    for (__typeof__(*(vec)->items) *item = (vec)->items; item && item < (vec)->items + (vec)->count; item++)

#define VEC_SORT(vec, compare) sort((vec)->items, (vec)->count, sizeof *(vec)->items, compare)

#define VEC_FREE(vec) (free((vec)->items), (void)memset((vec), 0, sizeof *(vec)))

static inline void *vec_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, MAX(*capacity * 2, 4));
    return xreallocarray(items, *capacity, item_size);
}

/* Orders uint64_t. */
static inline int compare_words(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* qsort that accepts an empty array at NULL. */
static inline void sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, size, compare);
}
