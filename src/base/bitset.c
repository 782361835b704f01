#include "base/bitset.h"

#include "base/alloc.h"
#include "base/text.h"

#include <ctype.h>
#include <string.h>

void bitset_grow(struct bitset *set, size_t word_count)
{
    if (word_count <= set->word_count)
        return;
    set->words = xreallocarray(set->words, word_count, sizeof *set->words);
    memset(set->words + set->word_count, 0, (word_count - set->word_count) * sizeof *set->words);
    set->word_count = word_count;
}

void bitset_merge(struct bitset *into, const struct bitset *from)
{
    bitset_grow(into, from->word_count);
    for (size_t i = 0; i < from->word_count; i++)
        into->words[i] |= from->words[i];
}

size_t bitset_count(const struct bitset *set)
{
    size_t count = 0;
    for (size_t i = 0; i < set->word_count; i++)
        count += (size_t)__builtin_popcountll(set->words[i]);
    return count;
}

long bitset_next(const struct bitset *set, size_t from)
{
    for (; from / 64 < set->word_count; from = (from / 64 + 1) * 64) {
        uint64_t rest = set->words[from / 64] >> from % 64;
        if (rest)
            return (long)from + __builtin_ctzll(rest);
    }
    return -1;
}

static bool parse_number(const char **text, size_t limit, size_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    char *end;
    *number = strtoul(*text, &end, 10);
    *text = end;
    return *number < limit;
}

/* By whole words, or a list of many wide ranges would take minutes. */
static void add_range(struct bitset *set, size_t first, size_t last)
{
    bitset_grow(set, last / 64 + 1);
    uint64_t from_first = UINT64_MAX << first % 64, to_last = UINT64_MAX >> (63 - last % 64);
    if (first / 64 == last / 64) {
        set->words[first / 64] |= from_first & to_last;
        return;
    }
    set->words[first / 64] |= from_first;
    memset(set->words + first / 64 + 1, 0xff, (last / 64 - first / 64 - 1) * sizeof *set->words);
    set->words[last / 64] |= to_last;
}

bool bitset_parse(struct bitset *set, const char *list, size_t limit)
{
    while (*list && *list != '\n') {
        size_t first;
        if (!parse_number(&list, limit, &first))
            return false;
        size_t last = first;
        if (*list == '-') {
            list++;
            if (!parse_number(&list, limit, &last) || last < first)
                return false;
        }
        add_range(set, first, last);
        if (*list == ',')
            list++;
        else if (*list && *list != '\n')
            return false;
    }
    return true;
}

char *bitset_format(const struct bitset *set)
{
    struct text list = { 0 };
    BITSET_EACH(number, set) {
        long first = number;
        while (bitset_has(set, (size_t)number + 1))
            number++;
        text_printf(&list, "%s%ld", list.length ? "," : "", first);
        if (number > first)
            text_printf(&list, "-%ld", number);
    }
    return text_take(&list);
}

void bitset_free(struct bitset *set)
{
    free(set->words);
    *set = (struct bitset){ 0 };
}
