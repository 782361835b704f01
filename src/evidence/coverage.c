#include "evidence/coverage.h"

static struct extremes widest(struct extremes a, struct extremes b)
{
    return (struct extremes){ MIN(a.least, b.least), MAX(a.most, b.most) };
}

static void add_tick(struct table *ticks, const struct tick *part)
{
    if (!part->samples)
        return;
    struct tick *tick = TABLE_GET(ticks, struct tick, &part->key);
    tick->actors = tick->samples ? widest(tick->actors, part->actors) : part->actors;
    tick->cpus = tick->samples ? widest(tick->cpus, part->cpus) : part->cpus;
    tick->samples += part->samples;
    tick->cost += part->cost;
}

static void add_place(struct table *places, const struct hot_place *part)
{
    struct hot_place *sum = TABLE_GET(places, struct hot_place, &part->key);
    sum->samples += part->samples;
    sum->cost += part->cost;
}

/* `end` is that of the batch, in which the accesses near a sample follow it. */
static enum hot_kind kind_of(const struct access *sample, const struct access *end)
{
    for (const struct access *access = sample; access < end && (access == sample || access->nearby); access++)
        if (access->spins)
            return HOT_SPINNING;
    return origin_is_undecoded(sample->origin) ? HOT_UNDECODED : HOT_EXAMINED;
}

static void add_sample_place(struct table *places, struct resolver *resolver, const struct access *sample,
                             enum hot_kind kind, uint64_t cost)
{
    struct place place = resolver_place(resolver, sample->pid, sample->ip, sample->time);
    add_place(places, &(struct hot_place){ { place, kind }, 1, cost });
}

static ALWAYS_INLINE void add_user(struct coverage *coverage, const struct access *sample, bool idle)
{
    uint64_t user = ((uint64_t)(uint32_t)sample->tid << 32 | (uint16_t)sample->cpu) + (1 << 16);
    uint64_t *known = &coverage->known_users[(uint8_t)sample->cpu];
    if (*known == user)
        return;
    *known = user;
    if (sample->cpu >= 0)
        bitset_add(&coverage->cpus, (size_t)sample->cpu);
    if (!idle)
        table_add_word(&coverage->actors, (uint32_t)actor_of(sample->tid, sample->cpu));
}

/* The sums of a batch are kept apart, so that they stay in registers. */
static ALWAYS_INLINE void add_each(struct coverage *coverage, const struct sampler *sampler,
                                   struct resolver *resolver, const struct access *accesses, size_t count)
{
    uint64_t samples = 0, cost = 0, first_time = coverage->samples ? coverage->first_time : UINT64_MAX;
    uint64_t last_time = coverage->last_time;
    unsigned __int128 squared_cost = 0;
    struct tick tick = { 0 };
    const struct access *ticked = NULL; /* the last whose user and tick were added */
    for (const struct access *access = accesses; access < accesses + count; access++) {
        bool in_kernel = sampler->decodes_code && access_is_kernel_time(access);
        if (sampler->decodes_code && !in_kernel)
            lost_loads_add(&coverage->lost_loads, access);
        if (access->nearby)
            continue;
        uint64_t own_cost = sample_cost(sampler, access);
        bool idle = sample_is_idle(sampler, access);
        samples++;
        cost += own_cost;
        squared_cost += (unsigned __int128)own_cost * own_cost;
        first_time = MIN(first_time, access->time);
        last_time = MAX(last_time, access->time);
        coverage->origins[in_kernel ? ORIGIN_KERNEL : access->origin]++;
        if (in_kernel) {
            coverage->kernel_cost += own_cost;
            coverage->examined_kernel_cost += access->origin == ORIGIN_KERNEL ? 0 : own_cost;
        } else if (sampler->cost_is_time) {
            add_sample_place(&coverage->hot_places, resolver, access, kind_of(access, accesses + count),
                             own_cost);
        }
        if (access->op & ACCESS_ATOMIC && !in_kernel)
            add_sample_place(&coverage->hot_places, resolver, access, HOT_ATOMIC, own_cost);
        if (ticked && access->tid == ticked->tid && access->cpu == ticked->cpu &&
            access->time - tick.key * TICK_NS < TICK_NS) {
            tick.samples++;
            tick.cost += own_cost;
            continue;
        }
        add_user(coverage, access, idle);
        if (UNLIKELY(idle)) {
            coverage->idle++;
            continue;
        }
        int32_t actor = actor_of(access->tid, access->cpu), cpu = access->cpu >= 0 ? access->cpu : actor;
        if (UNLIKELY(!tick.samples || tick.key != access->time / TICK_NS)) {
            add_tick(&coverage->ticks, &tick);
            tick = (struct tick){ access->time / TICK_NS, 0, 0, { actor, actor }, { cpu, cpu } };
        }
        tick.samples++;
        tick.cost += own_cost;
        tick.actors = widest(tick.actors, (struct extremes){ actor, actor });
        tick.cpus = widest(tick.cpus, (struct extremes){ cpu, cpu });
        ticked = access;
    }
    add_tick(&coverage->ticks, &tick);
    coverage->samples += samples;
    coverage->cost += cost;
    coverage->squared_cost += squared_cost;
    coverage->first_time = coverage->samples ? first_time : 0;
    coverage->last_time = last_time;
}

void coverage_add(struct coverage *coverage, const struct sampler *sampler, struct resolver *resolver,
                  const struct access *accesses, size_t count)
{
    if (sampler_is_hardware(sampler))
        add_each(coverage, &hardware_sampler, resolver, accesses, count);
    else
        add_each(coverage, sampler, resolver, accesses, count);
}

void coverage_skip(struct coverage *coverage, const struct sampler *sampler, const struct access *sample)
{
    coverage->skipped++;
    add_user(coverage, sample, sample_is_idle(sampler, sample));
}

static void scale(uint64_t *count, double factor)
{
    *count = (uint64_t)((double)*count * factor);
}

double coverage_extrapolate(struct coverage *coverage)
{
    if (!coverage->skipped || !coverage->samples)
        return 1;
    double factor = (double)(coverage->samples + coverage->skipped) / (double)coverage->samples;
    coverage->samples += coverage->skipped;
    uint64_t rest = coverage->samples, *commonest = coverage->origins;
    for (uint64_t *origin = coverage->origins; origin < coverage->origins + ORIGIN_COUNT; origin++) {
        scale(origin, factor);
        rest -= *origin;
        commonest = *origin > *commonest ? origin : commonest;
    }
    *commonest += rest;
    scale(&coverage->idle, factor);
    scale(&coverage->cost, factor);
    scale(&coverage->kernel_cost, factor);
    scale(&coverage->examined_kernel_cost, factor);
    TABLE_EACH(struct hot_place, place, &coverage->hot_places) {
        scale(&place->samples, factor);
        scale(&place->cost, factor);
    }
    lost_loads_scale(&coverage->lost_loads, factor);
    return factor;
}

void coverage_merge(struct coverage *into, const struct coverage *from)
{
    into->skipped += from->skipped;
    TABLE_EACH(struct table_word, actor, &from->actors)
        table_add_word(&into->actors, actor->key);
    bitset_merge(&into->cpus, &from->cpus);
    if (!from->samples)
        return;
    TABLE_EACH(struct tick, tick, &from->ticks)
        add_tick(&into->ticks, tick);
    TABLE_EACH(struct hot_place, place, &from->hot_places)
        add_place(&into->hot_places, place);
    lost_loads_merge(&into->lost_loads, &from->lost_loads);
    for (int origin = 0; origin < ORIGIN_COUNT; origin++)
        into->origins[origin] += from->origins[origin];
    into->first_time = into->samples ? MIN(into->first_time, from->first_time) : from->first_time;
    into->last_time = MAX(into->last_time, from->last_time);
    into->samples += from->samples;
    into->idle += from->idle;
    into->cost += from->cost;
    into->kernel_cost += from->kernel_cost;
    into->examined_kernel_cost += from->examined_kernel_cost;
    into->squared_cost += from->squared_cost;
}

void coverage_free(struct coverage *coverage)
{
    table_free(&coverage->ticks);
    table_free(&coverage->actors);
    table_free(&coverage->hot_places);
    lost_loads_free(&coverage->lost_loads);
    bitset_free(&coverage->cpus);
}
