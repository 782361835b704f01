/* A set of small numbers, such as CPUs or nodes. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct bitset {
    uint64_t *words;
    size_t word_count;
};

#define BITSET_EACH(number, set) \
    for (long number = bitset_next(set, 0); number >= 0; number = bitset_next(set, (size_t)number + 1))

void bitset_grow(struct bitset *set, size_t word_count);
void bitset_merge(struct bitset *into, const struct bitset *from);
size_t bitset_count(const struct bitset *set);
/* The least member that is at least `from`, or -1. */
long bitset_next(const struct bitset *set, size_t from);
/* Adds the members of a list such as "0-3,8". False if it is malformed or has a number from `limit` up. */
bool bitset_parse(struct bitset *set, const char *list, size_t limit);
/* The members as such a list. The caller frees it. */
char *bitset_format(const struct bitset *set);
void bitset_free(struct bitset *set);

static inline void bitset_add(struct bitset *set, size_t number)
{
    if (number / 64 >= set->word_count)
        bitset_grow(set, number / 64 + 1);
    set->words[number / 64] |= UINT64_C(1) << number % 64;
}

static inline bool bitset_has(const struct bitset *set, size_t number)
{
    return number / 64 < set->word_count && set->words[number / 64] >> number % 64 & 1;
}
