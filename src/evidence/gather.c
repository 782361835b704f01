#include "evidence/gather.h"

#include "decode/source.h"
#include "evidence/lines.h"

enum {
    KEPT_BURSTS = 1 << 10, /* code with 1% of the time then has ten, */
    KEPT_HITS = 1 << 17,   /* unless they are of very many threads */
    BURST_HITS = 1 << 10,  /* a burst is cut off after so many */
};

struct gatherer {
    struct sighting_part sightings;
    unsigned __int128 cost; /* of all samples, as estimated from those that are kept */
    uint64_t slice_start, slice_length;
    unsigned level;    /* of that slice */
    char padding[128]; /* from the next worker's */
};

struct gathering {
    const struct evidence *evidence;
    const struct thinning *thinning;
    struct gatherer *gatherers;
    size_t bursts; /* that were met */
    unsigned burst_shift;
    size_t hits;
};

static unsigned level_of(const struct evidence *evidence, struct gatherer *gatherer,
                         const struct access *sample)
{
    if (UNLIKELY(!evidence->has_times))
        return thinning_level(
            hash_mix(hash_mix(sample->ip, sample->addr), sample->cost ^ sample->period << 20));
    if (sample->time - gatherer->slice_start >= gatherer->slice_length) {
        uint64_t slice = sample->time / evidence->slice;
        gatherer->slice_start = slice * evidence->slice;
        gatherer->slice_length = evidence->slice;
        gatherer->level = thinning_level(slice);
    }
    return gatherer->level;
}

static ALWAYS_INLINE unsigned shift_of(const struct gathering *gathering, const struct access *access)
{
    const struct thinning *thinning = gathering->thinning;
    if (!access_has_address(access))
        return thinning->shift;
    unsigned shift =
        thinning
            ->bucket_shifts[census_bucket(gathering->evidence, access->addr)][!!(access->op & ACCESS_WRITE)];
    return source_is_snoop(access->data_src) ? MIN(shift, thinning->snoop_shift) : shift;
}

static bool wants_sample(void *context, unsigned worker, const struct access *sample)
{
    const struct gathering *gathering = context;
    return !gathering->evidence->has_times ||
           level_of(gathering->evidence, &gathering->gatherers[worker], sample) >= gathering->thinning->shift;
}

static bool wants_times(void *context, struct time_range times)
{
    const struct gathering *gathering = context;
    const struct evidence *evidence = gathering->evidence;
    /* One slice of each aligned 2^shift is kept, so this ends soon. */
    for (uint64_t slice = times.first / evidence->slice; slice <= times.last / evidence->slice; slice++)
        if (thinning_level(slice) >= gathering->thinning->least_shift)
            return true;
    return !evidence->has_times;
}

static bool gather_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct gathering *gathering = context;
    struct gatherer *gatherer = &gathering->gatherers[worker];
    for (const struct access *sample = accesses, *end = sample; sample < accesses + count; sample = end) {
        unsigned level = level_of(gathering->evidence, gatherer, sample);
        if (level < gathering->thinning->least_shift && gathering->evidence->has_times) {
            end++; /* the accesses near it have its time, and so are passed over too */
            continue;
        }
        uint8_t shifts[BATCH_SIZE];
        bool is_kept = false;
        do {
            unsigned shift = shift_of(gathering, end);
            shifts[end - sample] = shift <= level ? (uint8_t)shift : NOT_KEPT;
            is_kept |= shift <= level;
        } while (++end < accesses + count && end->nearby);
        if (!is_kept)
            continue;
        if (*shifts != NOT_KEPT)
            gatherer->cost += (unsigned __int128)evidence_cost_of(gathering->evidence, sample) << *shifts;
        sightings_add_sample(&gatherer->sightings, gathering->evidence, resolver, sample, shifts,
                             (size_t)(end - sample));
    }
    return true;
}

/* Hits are handed out evenly over the run, so that a burst which would overdraw them waits for a later one.
 */
static bool gather_burst(void *context, struct resolver *resolver, const struct burst *burst)
{
    struct gathering *gathering = context;
    size_t all = gathering->evidence->trace->recording->bursts.count, number = gathering->bursts++;
    if (thinning_level(number) >= gathering->burst_shift &&
        gathering->hits * all <= KEPT_HITS * (number + 1)) {
        struct burst kept = *burst;
        if (kept.hit_count > BURST_HITS)
            kept.end = kept.hits[kept.hit_count = BURST_HITS].time;
        gathering->hits += kept.hit_count;
        sightings_add_burst(&gathering->gatherers->sightings, gathering->evidence, resolver, &kept);
    }
    return true;
}

bool gather_run(struct evidence *evidence, const struct thinning *thinning, const struct listener *listeners,
                struct error *error)
{
    struct trace *trace = evidence->trace;
    AUTO_FREE struct gatherer *gatherers = xcalloc(trace->jobs, sizeof *gatherers);
    struct gathering gathering = { evidence, thinning, gatherers,
                                   .burst_shift =
                                       thinning_shift(trace->recording->bursts.count, KEPT_BURSTS) };
    bool ok = trace_scan(trace,
                         &(struct scan){ "gathering", gather_batch, &gathering, .chains = true,
                                         .wants = wants_sample, .wants_times = wants_times,
                                         .listeners = listeners },
                         error) &&
              bursts_scan(trace, &(struct burst_scan){ gather_burst, &gathering, .chains = true }, error);
    AUTO_FREE struct sighting_part *parts = xcalloc(trace->jobs, sizeof *parts);
    unsigned __int128 estimate = 0;
    for (unsigned i = 0; i < trace->jobs; i++) {
        parts[i] = gatherers[i].sightings;
        estimate += gatherers[i].cost;
    }
    /* So that the costs add up to the exact total. */
    double scale = estimate ? thinning->cost / (double)estimate : 1;
    evidence->cost_scale = evidence->count_samples ? scale / thinning->mean_period : scale;
    lines_merge(evidence, parts, trace->jobs);
    lines_place(evidence);
    return ok;
}
