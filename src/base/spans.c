#include "base/spans.h"

/* The position of the first span that does not end before `address`. */
static size_t span_from(const struct spans *spans, uint64_t address)
{
    size_t low = 0;
    for (size_t high = spans->list.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (spans->list.items[middle].last < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void spans_add(struct spans *spans, struct span span)
{
    size_t first = span_from(spans, span.first), end = first, count = spans->list.count;
    for (; end < count && spans->list.items[end].first <= span.last; end++) {
        span.first = MIN(span.first, spans->list.items[end].first);
        span.last = MAX(span.last, spans->list.items[end].last);
    }
    VEC_PUSH(&spans->list, span); /* for the room */
    struct span *items = spans->list.items;
    if (end != first + 1)
        memmove(items + first + 1, items + end, (count - end) * sizeof *items);
    items[first] = span;
    spans->list.count = first + 1 + count - end;
}

void spans_add_all(struct spans *spans, const struct spans *more)
{
    VEC_EACH(span, &more->list)
        spans_add(spans, *span);
}

void spans_free(struct spans *spans)
{
    VEC_FREE(&spans->list);
}

const struct span *spans_find(const struct spans *spans, struct span span)
{
    size_t position = span_from(spans, span.first);
    bool overlaps = position < spans->list.count && spans->list.items[position].first <= span.last;
    return overlaps ? &spans->list.items[position] : NULL;
}
