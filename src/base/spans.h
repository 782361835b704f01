/* A set of addresses, as ranges. A zeroed one is empty. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

struct span {
    uint64_t first, last;
};

struct spans {
    VEC(struct span) list; /* ascending, and apart */
};

void spans_add(struct spans *spans, struct span span);
void spans_add_all(struct spans *spans, const struct spans *more);
void spans_free(struct spans *spans);

/* The first that overlaps `span`, or NULL. Valid until the set changes. */
const struct span *spans_find(const struct spans *spans, struct span span);

static inline bool spans_overlap(const struct spans *spans, struct span span)
{
    return spans_find(spans, span);
}

static inline bool spans_hold(const struct spans *spans, uint64_t address)
{
    return spans_overlap(spans, (struct span){ address, address });
}
