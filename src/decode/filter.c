#include "decode/filter.h"

#include <ctype.h>

#define NS_PER_SECOND UINT64_C(1000000000)
#define WHOLE_SPAN 1000000

/* Seconds with up to nine decimals, exactly. Leaves `*ns` alone where there is no number. */
static bool take_seconds(const char **text, uint64_t *ns, bool *from_start)
{
    if (!isdigit((unsigned char)**text))
        return true;
    char *end;
    if (__builtin_mul_overflow(strtoull(*text, &end, 10), NS_PER_SECOND, ns) ||
        *ns > UINT64_MAX - NS_PER_SECOND)
        return false;
    if (*end == '.')
        for (uint64_t unit = NS_PER_SECOND / 10; isdigit((unsigned char)*++end) && unit; unit /= 10)
            *ns += (uint64_t)(*end - '0') * unit;
    *from_start |= *end == 's';
    *text = end + (*end == 's');
    return true;
}

static bool take_absolute(const char **text, struct time_range *range)
{
    const char *start = *text;
    *range = (struct time_range){ 0, UINT64_MAX, false };
    if (!take_seconds(text, &range->first, &range->from_start))
        return false;
    if (**text == ',') {
        ++*text;
        if (!take_seconds(text, &range->last, &range->from_start))
            return false;
    }
    return *text != start;
}

static bool take_percent(const char **text, uint64_t *millionths)
{
    char *end;
    double percent = strtod(*text, &end);
    if (end == *text || *end != '%' || !(percent >= 0 && percent <= 100))
        return false;
    *millionths = (uint64_t)(percent * WHOLE_SPAN / 100 + 0.5); // NOLINT(bugprone-incorrect-roundings)
    *text = end + 1;
    return true;
}

static bool take_relative(const char **text, struct time_range *range)
{
    *range = (struct time_range){ .relative = true };
    if (!take_percent(text, &range->last))
        return false;
    if (**text == '-') {
        ++*text;
        range->first = range->last;
        return take_percent(text, &range->last);
    }
    if (**text == '/') {
        char *end;
        uint64_t nth = strtoull(*text + 1, &end, 10);
        *text = end;
        if (nth == 0 || nth > WHOLE_SPAN)
            return false;
        range->first = (nth - 1) * range->last;
        range->last *= nth;
    }
    return range->last <= WHOLE_SPAN;
}

bool filter_add_times(struct filter *filter, const char *text)
{
    bool relative = strchr(text, '%');
    const char *separators = relative ? ", " : " ";
    do {
        struct time_range range;
        if (!(relative ? take_relative : take_absolute)(&text, &range) || range.first > range.last ||
            !strchr(separators, *text))
            return false;
        VEC_PUSH(&filter->times, range);
        text += strspn(text, separators);
    } while (*text);
    return true;
}

void filter_free(struct filter *filter)
{
    bitset_free(&filter->pids);
    bitset_free(&filter->tids);
    bitset_free(&filter->cpus);
    VEC_EACH(name, &filter->names)
        free(*name);
    VEC_FREE(&filter->names);
    VEC_FREE(&filter->times);
}

bool filter_is_empty(const struct filter *filter)
{
    return !filter->pids.word_count && !filter->tids.word_count && !filter->cpus.word_count &&
           !filter->names.count && !filter->times.count;
}

bool filter_needs_span(const struct filter *filter)
{
    VEC_EACH(range, &filter->times)
        if (range->relative || range->from_start)
            return true;
    return filter->has_axis && !filter_is_empty(filter);
}

static uint64_t latest_given(const struct time_range *range)
{
    return range->last == UINT64_MAX ? range->first : range->last;
}

/* Whether it ends before the first sample, and nearer to the end of the axis than to that. */
static bool counts_from_start(const struct filter *filter, const struct time_range *range,
                              struct time_range span)
{
    return range->from_start || (filter->has_axis && latest_given(range) < MIN(span.first, span.last / 2));
}

bool filter_is_ambiguous(const struct filter *filter, struct time_range span)
{
    VEC_EACH(range, &filter->times)
        if (filter->has_axis && !range->relative && !counts_from_start(filter, range, span) &&
            span.first < span.last && latest_given(range) <= span.last - span.first)
            return true;
    return false;
}

static bool number_passes(const struct bitset *numbers, int32_t number)
{
    return !numbers->word_count || (number >= 0 && bitset_has(numbers, (size_t)number));
}

static uint64_t time_at(struct time_range span, uint64_t millionths)
{
    return span.first + (uint64_t)((unsigned __int128)(span.last - span.first) * millionths / WHOLE_SPAN);
}

static bool time_passes(const struct filter *filter, struct time_range span, uint64_t time)
{
    VEC_EACH(range, &filter->times) {
        uint64_t origin = counts_from_start(filter, range, span) ? MIN(span.first, time) : 0;
        if (!range->relative && time - origin >= range->first && time - origin <= range->last)
            return true;
        /* A slice stops short of the next one, so that a sample is in only one. */
        if (range->relative && time >= time_at(span, range->first) &&
            (range->last == WHOLE_SPAN || time < time_at(span, range->last)))
            return true;
    }
    return !filter->times.count;
}

static bool name_passes(const struct filter *filter, const struct target *target, const struct access *access)
{
    if (!filter->names.count)
        return true;
    const char *name = target_thread_name(target, access->tid, access->time);
    VEC_EACH(wanted, &filter->names)
        if (name && strcmp(name, *wanted) == 0)
            return true;
    return false;
}

size_t filter_apply(const struct filter *filter, const struct target *target, struct time_range span,
                    struct access *accesses, size_t count)
{
    size_t kept = 0;
    for (const struct access *access = accesses; access < accesses + count; access++)
        if (number_passes(&filter->pids, access->pid) && number_passes(&filter->tids, access->tid) &&
            number_passes(&filter->cpus, access->cpu) && time_passes(filter, span, access->time) &&
            name_passes(filter, target, access))
            accesses[kept++] = *access;
    return kept;
}
