/* What to record, and how. A zeroed one has the defaults, and needs a command or a target. */
#pragma once

#include "base/bitset.h"
#include "base/vec.h"

enum sampler_choice {
    SAMPLER_AUTO,
    SAMPLER_PMU,
    SAMPLER_TIMER,
};

#define FREQUENCY_HIGHEST UINT64_MAX

/* How the command runs again, for --gain. Its recording has no name. */
struct repeat {
    int32_t cpu;           /* that all its threads are kept on, or -1 */
    uint64_t sample_limit; /* after which it is stopped, or 0 */
    int input, output;     /* in place of its standard streams */
};

struct record_options {
    /* With any of the four targets below, the command only says for how long. */
    char *const *command; /* ends in NULL; or NULL */
    VEC(int32_t) pids;
    VEC(int32_t) tids;
    bool no_children; /* leave out the processes that `pids` have started already */
    bool all_cpus;
    struct bitset cpus;

    enum sampler_choice sampler;
    VEC(const char *) events; /* each a list, as typed */
    uint64_t frequency, period;
    bool has_ldlat;
    uint64_t ldlat;
    bool user_only, kernel_only;
    bool call_chains;
    uint32_t stack_bytes; /* to copy with each sample, so that perf can unwind */
    bool heap;
    bool no_watch;

    uint64_t delay_ms, duration_ms;
    uint64_t data_pages, aux_pages; /* of each ring; powers of two */

    struct window_sink *windows; /* gets the records in place of a file (record/live/window.h); or NULL */
    const int *streams;          /* the command's standard input, output and error; or NULL for c2c's */

    const char *output; /* never NULL */
    int zstd_level;
    bool no_cache;
    bool one_file;               /* the code log goes inside the recording */
    const struct repeat *repeat; /* or NULL */
    char *const *command_line;   /* c2c's words after its name, which end with `command`; or NULL */
};

static inline bool record_attaches(const struct record_options *options)
{
    return options->pids.count || options->tids.count;
}
