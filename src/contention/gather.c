#include "contention/gather.h"

#include "contention/lines.h"
#include "contention/sites.h"
#include "decode/source.h"

struct gatherer {
    struct located_touches touches;
    struct site_list sites;
    uint32_t samples;
    unsigned __int128 cost; /* of all samples, as estimated from those that are kept */
    uint64_t slice_start, slice_length;
    unsigned level;    /* of that slice */
    char padding[128]; /* from the next worker's */
};

struct gathering {
    const struct evidence *evidence;
    const struct thinning *thinning;
    struct gatherer *gatherers;
};

static unsigned level_of(const struct evidence *evidence, struct gatherer *gatherer,
                         const struct access *sample)
{
    if (UNLIKELY(!evidence->trace->sampler.has_times))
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

static const uint16_t level_flags[SOURCE_LEVEL_COUNT] = {
    [SOURCE_L1] = TOUCH_FROM_OWN_CACHE,
    [SOURCE_L2] = TOUCH_FROM_OWN_CACHE,
    [SOURCE_DRAM] = TOUCH_FROM_MEMORY,
    [SOURCE_REMOTE_DRAM] = TOUCH_FROM_MEMORY,
};

/* Some cores call a clean forward a HITM. Where nobody can write, that is all it can be. */
static uint16_t source_flags(const struct access *access, const struct mapping *mapping)
{
    if (!access->data_src)
        return 0;
    struct source source = source_decode(access->data_src);
    if (!source.hitm && !source.peer)
        return level_flags[source.level];
    if (mapping && !mapping->writable && !mapping->shared)
        return 0;
    return (source.hitm ? TOUCH_HITM : TOUCH_PEER) | (source.remote ? TOUCH_REMOTE : 0);
}

static uint64_t cost_of(const struct evidence *evidence, const struct access *sample)
{
    return evidence->count_samples ? sample_period(sample) : sample_cost(&evidence->trace->sampler, sample);
}

/* Whether the sample's earlier touches say all that this one would. Clears TOUCH_FIRST if one is on its line.
 */
static bool is_repeat(const struct located_touch *first, const struct located_touch *end,
                      struct located_touch *added)
{
    struct touch *touch = &added->touch;
    for (; first < end; first++) {
        if (memory_key_compare(first->line, added->line))
            continue;
        touch->flags &= ~TOUCH_FIRST;
        if (first->touch.offset == touch->offset && !(touch->op & ~first->touch.op) &&
            !(touch->flags & ~first->touch.flags & TOUCH_MAY_STALL))
            return true;
    }
    return false;
}

/* A width that does not fit the address may be that of a neighbouring instruction. */
static void take_shape(struct touch *touch, struct access_shape shape, unsigned line_size)
{
    if (shape.size && touch->offset % shape.size == 0) {
        touch->size = shape.size;
        touch->op |= shape.op;
    }
    touch->size = (uint8_t)MIN(touch->size, line_size - touch->offset);
}

static void add_sample(const struct gathering *gathering, struct gatherer *gatherer,
                       struct resolver *resolver, const struct access *sample, const struct access *end,
                       unsigned level)
{
    const struct evidence *evidence = gathering->evidence;
    struct located_touches *list = &gatherer->touches;
    size_t first = list->count;
    struct callers callers;
    sites_read_callers(sample, &callers);
    struct access_shape shape;
    unsigned lost_shift = gathering->thinning->shift;
    if (sample->origin == ORIGIN_LOST_REGISTER && sample->op && lost_shift <= level)
        sites_add_lost(
            &gatherer->sites,
            sites_find(&gatherer->sites, evidence->trace, resolver, sample, &callers, &shape),
            (struct lost_samples){ UINT64_C(1) << lost_shift, cost_of(evidence, sample) << lost_shift });
    for (const struct access *access = sample; access < end; access++) {
        unsigned shift = shift_of(gathering, access);
        if (!access_has_address(access) || access->conditional || shift > level)
            continue;
        struct located_touch added;
        const struct mapping *mapping =
            resolver_memory(resolver, access->pid, access->addr, access->time, &added.line);
        unsigned offset = added.line.offset & (evidence->line_size - 1);
        added.line.offset -= offset;
        added.address = access->addr - offset;
        bool inferred = access->origin == ORIGIN_INFERRED || access->nearby;
        added.touch = (struct touch){
            .time = access->time,
            .cost = access->may_stall ? cost_of(evidence, sample) : 0,
            .weight = (float)sample_period(sample) * (float)(UINT64_C(1) << shift),
            .false_part = FALSE_PART_UNKNOWN,
            .sample = gatherer->samples,
            .samples = access->may_stall,
            .tid = access->tid,
            .stack = access->stack,
            .cpu = (int16_t)access->cpu,
            .offset = (uint16_t)offset,
            .size = access->size,
            .op = access->op,
            .flags = TOUCH_FIRST | source_flags(access, mapping) | (inferred ? TOUCH_INFERRED : 0) |
                     (access->may_stall ? TOUCH_MAY_STALL : 0) | (access->spins ? TOUCH_SPINS : 0),
            .rank = (uint8_t)(list->count - first),
            .shift = (uint8_t)shift,
        };
        if (list->count > first && is_repeat(list->items + first, list->items + list->count, &added))
            continue;
        added.touch.site = sites_find(&gatherer->sites, evidence->trace, resolver, access, &callers, &shape);
        take_shape(&added.touch, shape, evidence->line_size);
        VEC_PUSH(list, added);
    }
    gatherer->samples += list->count > first;
}

static bool wants_sample(void *context, unsigned worker, const struct access *sample)
{
    const struct gathering *gathering = context;
    return !gathering->evidence->trace->sampler.has_times ||
           level_of(gathering->evidence, &gathering->gatherers[worker], sample) >= gathering->thinning->shift;
}

static bool gather_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct gathering *gathering = context;
    struct gatherer *gatherer = &gathering->gatherers[worker];
    for (const struct access *sample = accesses, *end; sample < accesses + count; sample = end) {
        unsigned level = level_of(gathering->evidence, gatherer, sample);
        unsigned shift = shift_of(gathering, sample), least = shift;
        for (end = sample + 1; end < accesses + count && end->nearby; end++)
            least = MIN(least, shift_of(gathering, end));
        if (least > level)
            continue;
        if (shift <= level)
            gatherer->cost += (unsigned __int128)cost_of(gathering->evidence, sample) << shift;
        add_sample(gathering, gatherer, resolver, sample, end, level);
    }
    return true;
}

/* Numbers sites and samples for all workers, and scales the costs so that they add up to the exact total. */
static void unify(struct evidence *evidence, const struct thinning *thinning, struct gatherer *gatherers)
{
    unsigned jobs = evidence->trace->jobs;
    AUTO_FREE struct site_list **sites = xcalloc(jobs, sizeof *sites);
    unsigned __int128 estimate = 0;
    for (unsigned i = 0; i < jobs; i++) {
        sites[i] = &gatherers[i].sites;
        estimate += gatherers[i].cost;
    }
    sites_merge(evidence, sites, jobs);
    double scale = estimate ? thinning->cost / (double)estimate : 1;
    evidence->cost_scale = evidence->count_samples ? scale / thinning->mean_period : scale;
    for (unsigned i = 0; i < jobs; i++) {
        VEC_EACH(located, &gatherers[i].touches) {
            located->touch.site = sites_index(sites[i], located->touch.site);
            located->touch.sample += (uint32_t)evidence->sample_count;
        }
        evidence->sample_count += gatherers[i].samples;
        sites_free(sites[i]);
    }
}

bool gather_run(struct evidence *evidence, const struct thinning *thinning, struct error *error)
{
    struct trace *trace = evidence->trace;
    AUTO_FREE struct gatherer *gatherers = xcalloc(trace->jobs, sizeof *gatherers);
    struct gathering gathering = { evidence, thinning, gatherers };
    bool ok = trace_scan(
        trace, &(struct scan){ "gathering", gather_batch, &gathering, .chains = true, .wants = wants_sample },
        error);
    unify(evidence, thinning, gatherers);
    AUTO_FREE struct located_touches *lists = xcalloc(trace->jobs, sizeof *lists);
    for (unsigned i = 0; i < trace->jobs; i++)
        lists[i] = gatherers[i].touches;
    lines_make(evidence, lists, trace->jobs);
    return ok;
}
