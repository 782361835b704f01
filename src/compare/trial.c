#include "compare/trial.h"

#include "base/statistics.h"

/* A new layout moves other code and data too, which alone changes a time by a percent or two. */
#define LEAST_GAIN 0.03

struct middle_runs {
    double least, median, most;
};

/* Without the fastest and the slowest quarter, so that more runs give a steadier answer. */
static struct middle_runs middle_of(const struct trial_times *times)
{
    struct trial_times sorted = *times;
    double median = median_sorting(sorted.seconds, sorted.count);
    unsigned left_out = sorted.count / 4;
    return (struct middle_runs){ sorted.seconds[left_out], median,
                                 sorted.seconds[sorted.count - 1 - left_out] };
}

double trial_median(const struct trial_times *times)
{
    return middle_of(times).median;
}

enum trial_speed trial_compare(const struct trial_times *before, const struct trial_times *after)
{
    struct middle_runs old = middle_of(before), new = middle_of(after);
    if (new.median > old.median * (1 - LEAST_GAIN))
        return TRIAL_NO_FASTER;
    /* Contention makes times erratic, so the steadier side tells what the machine's own noise is. */
    double spread = MIN(old.most - old.least, new.most - new.least);
    return old.least - new.most > MAX(spread, old.median * LEAST_GAIN) ? TRIAL_FASTER : TRIAL_UNCLEAR;
}

void trials_free(struct trials *trials)
{
    VEC_FREE(&trials->list);
    VEC_FREE(&trials->left);
    arena_free(&trials->arena);
}
