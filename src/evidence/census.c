#include "evidence/census.h"

#include "decode/source.h"

enum {
    /* What is kept: at some 200 bytes each, it bounds the memory; and 1% of it still gives a cost within 3%.
     */
    KEPT_SIGHTINGS = 1 << 18,
    DECODED_SAMPLES = 1 << 19, /* where that takes time; half as many give any share within 0.2 points */
    KEPT_SNOOPS = KEPT_SIGHTINGS / 4,
    COSTLY_PART = 128,      /* a bucket with this part of the cost may hold a finding of one line, */
    KEPT_OF_COSTLY = 256,   /* and keeps so many reads and writes, which is plenty to tell their bytes */
    KEPT_SLICES = 256,      /* so that a phase of 1% of the run is not missed */
    MOST_SLICE = 100000000, /* long for a pool's samples to meet, and short beside a program's phases */
    LEAST_SLICE_INSTANTS = 16,
    TICK_BITS = 24,     /* 17 ms, longer than any usual period */
    TICK_SET_BITS = 21, /* for ten hours of CPU time */
};

struct bucket {
    uint64_t cost;
    uint32_t counts[2];
};

struct census_worker {
    struct bucket buckets[1 << CENSUS_BUCKET_BITS];
    /* Hashed sets: the ticks that have a sample, and the same for each CPU. */
    uint64_t ticks[1 << TICK_SET_BITS >> 6], cpu_ticks[1 << TICK_SET_BITS >> 6];
    struct coverage coverage;
    uint64_t snoops, periods, stores;
};

struct census {
    const struct evidence *evidence;
    struct census_worker *workers;
    unsigned shift; /* one sample in 2^shift is decoded */
};

static void add_tick(uint64_t *set, uint64_t tick)
{
    set[tick % (1 << TICK_SET_BITS) / 64] |= UINT64_C(1) << tick % 64;
}

static bool wants_sample(void *context, unsigned index, const struct access *sample)
{
    const struct census *census = context;
    if (!(hash_mix(hash_mix(1, sample->time), 1) >> (64 - census->shift)))
        return true;
    coverage_skip(&census->workers[index].coverage, &census->evidence->trace->sampler, sample);
    return false;
}

static ALWAYS_INLINE void count_each(struct census_worker *worker, const struct evidence *evidence,
                                     const struct sampler *sampler, const struct access *accesses,
                                     size_t count)
{
    uint64_t cost = 0, periods = 0, stores = 0, snoops = 0, last_cpu_tick = UINT64_MAX;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!access->nearby) {
            cost = sample_cost(sampler, access);
            periods += sample_period(access);
            stores += (access->op == ACCESS_WRITE) * sample_period(access);
            uint64_t user = (uint64_t)(access->cpu >= 0 ? access->cpu : access->tid);
            uint64_t tick = access->time >> TICK_BITS, cpu_tick = tick << 32 | (uint32_t)user;
            if (UNLIKELY(cpu_tick != last_cpu_tick)) {
                add_tick(worker->ticks, tick);
                add_tick(worker->cpu_ticks, tick + user * 0x9e3779b1);
                last_cpu_tick = cpu_tick;
            }
        }
        if (!access_has_address(access))
            continue;
        struct bucket *bucket = &worker->buckets[census_bucket(evidence, access->addr)];
        bucket->cost += access->may_stall * cost;
        bucket->counts[!!(access->op & ACCESS_WRITE)]++;
        snoops += source_is_snoop(access->data_src);
    }
    worker->periods += periods;
    worker->stores += stores;
    worker->snoops += snoops;
}

static bool count_batch(void *context, unsigned index, struct resolver *resolver,
                        const struct access *accesses, size_t count)
{
    const struct census *census = context;
    const struct sampler *sampler = &census->evidence->trace->sampler;
    struct census_worker *worker = &census->workers[index];
    coverage_add(&worker->coverage, sampler, resolver, accesses, count);
    if (sampler_is_hardware(sampler))
        count_each(worker, census->evidence, &hardware_sampler, accesses, count);
    else
        count_each(worker, census->evidence, sampler, accesses, count);
    return true;
}

static void merge(struct census_worker *into, const struct census_worker *from)
{
    for (size_t i = 0; i < ARRAY_SIZE(into->buckets); i++) {
        into->buckets[i].cost += from->buckets[i].cost;
        into->buckets[i].counts[0] += from->buckets[i].counts[0];
        into->buckets[i].counts[1] += from->buckets[i].counts[1];
    }
    for (size_t i = 0; i < ARRAY_SIZE(into->ticks); i++) {
        into->ticks[i] |= from->ticks[i];
        into->cpu_ticks[i] |= from->cpu_ticks[i];
    }
    coverage_merge(&into->coverage, &from->coverage);
    into->snoops += from->snoops;
    into->periods += from->periods;
    into->stores += from->stores;
}

uint8_t thinning_shift(uint64_t count, uint64_t kept)
{
    uint8_t shift = 0;
    while (count >> shift > kept)
        shift++;
    return shift;
}

/* Where samples must be decoded, all are thinned alike, so that the others need not be. */
static void choose_shifts(const struct sampler *sampler, const struct census_worker *all, double factor,
                          struct thinning *thinning)
{
    uint64_t sightings = 0;
    for (size_t i = 0; i < ARRAY_SIZE(all->buckets); i++)
        sightings += (uint64_t)all->buckets[i].counts[0] + all->buckets[i].counts[1];
    /* Of a timer's sample in a lock's code something is kept even if it has no address. */
    uint64_t in_code =
        sampler->decodes_code ? all->coverage.samples - all->coverage.origins[ORIGIN_KERNEL] : 0;
    thinning->shift = thinning_shift(MAX((uint64_t)((double)sightings * factor), in_code), KEPT_SIGHTINGS);
    thinning->snoop_shift = thinning_shift(all->snoops, KEPT_SNOOPS);
    thinning->least_shift = MIN(thinning->shift, all->snoops ? thinning->snoop_shift : UINT8_MAX);
    for (size_t i = 0; i < ARRAY_SIZE(all->buckets); i++) {
        const struct bucket *bucket = &all->buckets[i];
        bool costly = !sampler->decodes_code && bucket->cost > all->coverage.cost / COSTLY_PART;
        for (int writes = 0; writes < 2; writes++) {
            thinning->bucket_shifts[i][writes] = MIN(
                thinning->shift, costly ? thinning_shift(bucket->counts[writes], KEPT_OF_COSTLY) : UINT8_MAX);
            if (bucket->counts[writes])
                thinning->least_shift = MIN(thinning->least_shift, thinning->bucket_shifts[i][writes]);
        }
    }
}

static uint64_t tick_time(const uint64_t *set)
{
    uint64_t ticks = 0;
    for (size_t i = 0; i < 1 << TICK_SET_BITS >> 6; i++)
        ticks += (uint64_t)__builtin_popcountll(set[i]);
    return ticks << TICK_BITS;
}

static void choose_times(struct evidence *evidence, const struct census_worker *all, unsigned shift)
{
    evidence->busy_time =
        MAX(MIN(tick_time(all->ticks), all->coverage.last_time - all->coverage.first_time), 1);
    uint64_t sampled_time = evidence->trace->sampler.cost_is_time ? all->periods : tick_time(all->cpu_ticks);
    uint64_t period = MIN(sampled_time / MAX(all->coverage.samples, 1), MOST_SLICE);
    evidence->period = MAX(period, 1);
    uint64_t slice = shift ? MIN(evidence->busy_time / KEPT_SLICES >> shift, MOST_SLICE) : MOST_SLICE;
    evidence->slice = MAX(slice, LEAST_SLICE_INSTANTS * instant_of(period));
    /* A run so short for its samples was not sampled from a machine; still, some of it must be kept. */
    if (shift)
        evidence->slice = MAX(MIN(evidence->slice, evidence->busy_time / 8 >> shift), 1);
    evidence->stride = shift ? evidence->slice << shift : 0;
}

bool census_run(struct evidence *evidence, struct thinning *thinning, struct error *error)
{
    struct trace *trace = evidence->trace;
    AUTO_FREE struct census_worker *all = xcalloc(trace->jobs, sizeof *all);
    struct census census = { evidence, all };
    /* A sample that is skipped would not pass through the filters. */
    if (trace->sampler.decodes_code && trace->sampler.has_times && filter_is_empty(&trace->options->filter) &&
        !trace->overhead.exists)
        census.shift = thinning_shift(trace->recording->record_counts[PERF_RECORD_SAMPLE], DECODED_SAMPLES);
    struct scan scan = { "counting", count_batch, &census, .wants = census.shift ? wants_sample : NULL,
                         .learns_times = !trace->sampler.decodes_code };
    bool ok = trace_scan(trace, &scan, error);
    for (unsigned i = 1; i < trace->jobs; i++) {
        if (all[i].coverage.samples || all[i].coverage.skipped)
            merge(all, &all[i]);
        coverage_free(&all[i].coverage);
    }
    double factor = coverage_extrapolate(&all->coverage);
    all->periods = (uint64_t)((double)all->periods * factor);
    evidence->coverage = all->coverage;
    choose_shifts(&trace->sampler, all, factor, thinning);
    choose_times(evidence, all, thinning->shift);
    evidence->count_samples = !all->coverage.cost && !trace->sampler.cost_is_time;
    evidence->stores = (double)all->stores * factor;
    thinning->cost = (double)(evidence->count_samples ? all->periods : all->coverage.cost);
    thinning->mean_period = (double)all->periods / (double)MAX(all->coverage.samples, 1);
    return ok;
}

/* Of each two neighbours, chosen by hash, one rises a level. So kept slices are evenly spread, and yet in
 * step with no rhythm of the program. */
unsigned thinning_level(uint64_t slice)
{
    unsigned level = 0;
    while (level < 63 && (slice >> level & 1) == hash_mix(hash_mix(level + 1, slice >> level >> 1), 1) >> 63)
        level++;
    return level;
}
