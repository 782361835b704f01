#include "evidence/sightings.h"

#include "decode/source.h"

static const uint16_t level_flags[SOURCE_LEVEL_COUNT] = {
    [SOURCE_L1] = SIGHTING_FROM_OWN_CACHE,
    [SOURCE_L2] = SIGHTING_FROM_OWN_CACHE,
    [SOURCE_DRAM] = SIGHTING_FROM_MEMORY,
    [SOURCE_REMOTE_DRAM] = SIGHTING_FROM_MEMORY,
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
    return (source.hitm ? SIGHTING_HITM : SIGHTING_PEER) | (source.remote ? SIGHTING_REMOTE : 0);
}

/* All that an access says by itself. */
static struct located_sighting locate(const struct evidence *evidence, struct resolver *resolver,
                                      const struct access *access, uint64_t addr)
{
    struct located_sighting located;
    const struct mapping *mapping = resolver_memory(resolver, access->pid, addr, access->time, &located.line);
    unsigned offset = located.line.offset & (evidence->line_size - 1);
    located.line.offset -= offset;
    located.address = addr - offset;
    bool inferred = access->origin == ORIGIN_INFERRED || access->nearby;
    located.sighting = (struct sighting){
        .time = access->time,
        .actor = { access->tid, access->stack, .cpu = access->cpu },
        .offset = (uint16_t)offset,
        .size = (uint8_t)MIN(access->size - (addr - access->addr), evidence->line_size - offset),
        .op = access->op,
        .flags = SIGHTING_FIRST | source_flags(access, mapping) | (inferred ? SIGHTING_INFERRED : 0) |
                 (access->may_stall ? SIGHTING_MAY_STALL : 0) | (access->spins ? SIGHTING_SPINS : 0),
    };
    return located;
}

/* Whether the sample's earlier sightings say all that this one would. Clears SIGHTING_FIRST if one is on its
 * line. */
static bool is_repeat(const struct located_sighting *first, const struct located_sighting *end,
                      struct located_sighting *added)
{
    struct sighting *sighting = &added->sighting;
    for (; first < end; first++) {
        if (memory_key_compare(first->line, added->line))
            continue;
        sighting->flags &= ~SIGHTING_FIRST;
        if (first->sighting.offset == sighting->offset && !(sighting->op & ~first->sighting.op) &&
            !(sighting->flags & ~first->sighting.flags & SIGHTING_MAY_STALL))
            return true;
    }
    return false;
}

/* A width that does not fit the address may be that of a neighbouring instruction. */
static void take_shape(struct sighting *sighting, struct access_shape shape, unsigned line_size)
{
    if (shape.size && sighting->offset % shape.size == 0) {
        sighting->size = (uint8_t)MIN(shape.size, line_size - sighting->offset);
        sighting->op |= shape.op;
    }
}

/* If so, the sample measures that wait, and says nothing of how seldom a store beside it is seen. */
static bool waited_for_load(const struct access *accesses, size_t count)
{
    for (const struct access *access = accesses; access < accesses + count; access++)
        if (access->op & ACCESS_READ && (access->may_stall || access->origin == ORIGIN_LOST_REGISTER))
            return true;
    return false;
}

void sightings_add_sample(struct sighting_part *part, const struct evidence *evidence,
                          struct resolver *resolver, const struct access *accesses, const uint8_t *shifts,
                          size_t count)
{
    size_t first = part->list.count;
    struct callers callers;
    sites_read_callers(accesses, &callers);
    sites_add_script(evidence->trace->target, accesses, &callers);
    struct access_shape shape;
    uint64_t cost = evidence_cost_of(evidence, accesses);
    bool is_unstalled = evidence->cost_is_time && !waited_for_load(accesses, count);
    if (accesses->origin == ORIGIN_LOST_REGISTER && accesses->op && *shifts != NOT_KEPT)
        sites_add_lost(&part->sites,
                       sites_find(&part->sites, evidence->trace, resolver, accesses, &callers, &shape),
                       (struct lost_samples){ UINT64_C(1) << *shifts, cost << *shifts });
    for (size_t i = 0; i < count; i++) {
        const struct access *access = &accesses[i];
        if (!access_has_address(access) || access->conditional || shifts[i] == NOT_KEPT)
            continue;
        struct located_sighting added = locate(evidence, resolver, access, access->addr);
        struct sighting *sighting = &added.sighting;
        sighting->cost = access->may_stall ? cost : 0;
        sighting->weight = (float)sample_period(accesses) * (float)(UINT64_C(1) << shifts[i]);
        sighting->period = (uint32_t)(evidence->cost_is_time ? sample_period(accesses) : evidence->period);
        sighting->source = part->samples;
        sighting->samples = access->may_stall;
        sighting->rank = (uint8_t)(part->list.count - first);
        sighting->shift = shifts[i];
        if (is_unstalled && (access->op & (ACCESS_WRITE | ACCESS_ATOMIC)) == ACCESS_WRITE)
            sighting->flags |= SIGHTING_UNSTALLED;
        if (sighting->rank &&
            is_repeat(part->list.items + first, part->list.items + part->list.count, &added))
            continue;
        sighting->site = sites_find(&part->sites, evidence->trace, resolver, access, &callers, &shape);
        take_shape(sighting, shape, evidence->line_size);
        VEC_PUSH(&part->list, added);
    }
    part->samples += part->list.count > first;
}

void sightings_add_burst(struct sighting_part *part, const struct evidence *evidence,
                         struct resolver *resolver, const struct burst *burst)
{
    struct line_burst added = { burst->begin, burst->end - burst->begin, burst->hit_cost };
    for (size_t i = 0; i < burst->word_count; i++)
        added.words |= UINT64_C(1) << burst->words[i] % evidence->line_size / WATCHED_WORD_SIZE % 64;
    uint64_t line_size = evidence->trace->line_size;
    for (const struct access *hit = burst->hits; hit < burst->hits + burst->hit_count; hit++) {
        /* A wide access may begin on the line before. In any process, a line has one place in its page. */
        uint64_t last = hit->addr + MAX(hit->size, 1) - 1;
        bool begins_before =
            (hit->addr ^ burst->words[0]) & line_size && last / line_size > hit->addr / line_size;
        struct located_sighting located =
            locate(evidence, resolver, hit, begins_before ? last - last % line_size : hit->addr);
        struct callers callers;
        struct access_shape shape;
        sites_read_callers(hit, &callers);
        located.sighting.site = sites_find(&part->sites, evidence->trace, resolver, hit, &callers, &shape);
        located.sighting.source = (uint32_t)part->bursts.count;
        located.sighting.flags |= SIGHTING_HIT;
        VEC_PUSH(&part->list, located);
    }
    VEC_PUSH(&part->bursts, added);
}

void sightings_clear(struct sighting_part *part)
{
    VEC_FREE(&part->list);
    VEC_FREE(&part->bursts);
    sites_free(&part->sites);
    *part = (struct sighting_part){ 0 };
}
