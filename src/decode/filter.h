/* Which accesses to keep: --pid, --tid, --cpu, --comm and --time, as in `perf report`. */
#pragma once

#include "base/bitset.h"
#include "base/vec.h"
#include "decode/access.h"
#include "target/target.h"

/* In ns, both ends included; or, if `relative`, in millionths of the span from the first sample to the last.
 */
struct time_range {
    uint64_t first, last;
    bool relative;
    bool from_start; /* the ns are since the first sample */
};

/* An empty member lets everything through. */
struct filter {
    struct bitset pids, tids, cpus;
    VEC(char *) names;
    VEC(struct time_range) times;
    /* Times are shown from the first of all samples. So seconds that are far too few for the recording's
     * clock count from there too. */
    bool has_axis;
};

/* Adds "START,END" in seconds, where either may be missing, or several of them with spaces between; or
 * "3s,5s", since the first sample; or
 * percentages as perf takes them: "10%/2", "0%-10%", with commas between. False if malformed. */
bool filter_add_times(struct filter *filter, const char *text);
void filter_free(struct filter *filter);

bool filter_is_empty(const struct filter *filter);
bool filter_needs_span(const struct filter *filter);
/* Whether some seconds were taken for the recording's clock that would fit the axis too. */
bool filter_is_ambiguous(const struct filter *filter, struct time_range span);

/* Moves the accesses to keep to the front, and returns their number. `span` is that of all samples, and
 * matters only if filter_needs_span. */
size_t filter_apply(const struct filter *filter, const struct target *target, struct time_range span,
                    struct access *accesses, size_t count);
