#include "evidence/lines.h"

#include "base/parallel.h"
#include "evidence/lost_addresses.h"

#include <stdatomic.h>

enum {
    PAGE_BITS = 12,
    SHARD_BITS = 12, /* so many that few sightings are left to sort in each */
};

/* What nearly always decides the order, so that sorting stays in one array. */
struct sort_entry {
    uint64_t offset, time; /* a hit's time has the top bit set */
    const struct located_sighting *located;
    uint64_t owner;
};

struct sorting {
    struct sort_entry *entries;
    struct sighting *sightings; /* in the order of the entries */
    size_t starts[(1 << SHARD_BITS) + 1];
    atomic_size_t next;
};

/* Numbers the sites, samples and bursts of all parts. Returns the bursts, by those numbers. */
static struct line_burst *unify(struct evidence *evidence, struct sighting_part *parts, size_t part_count)
{
    AUTO_FREE struct site_list **sites = xcalloc(part_count, sizeof *sites);
    for (size_t i = 0; i < part_count; i++)
        sites[i] = &parts[i].sites;
    sites_merge(evidence, sites, part_count);
    VEC(struct line_burst) bursts = { 0 };
    for (struct sighting_part *part = parts; part < parts + part_count; part++) {
        VEC_EACH(located, &part->list) {
            struct sighting *sighting = &located->sighting;
            sighting->site = sites_index(&part->sites, sighting->site);
            sighting->source +=
                (uint32_t)(sighting->flags & SIGHTING_HIT ? bursts.count : evidence->source_count);
        }
        evidence->source_count += part->samples;
        VEC_EACH(burst, &part->bursts)
            VEC_PUSH(&bursts, *burst);
    }
    return bursts.items;
}

static size_t shard_of(struct memory_key line)
{
    return hash_mix(hash_mix(1, line.owner), line.offset >> PAGE_BITS) >> (64 - SHARD_BITS);
}

static int compare_entries(const void *left, const void *right)
{
    const struct sort_entry *x = left, *y = right;
    int order = COMPARE(x->owner, y->owner) ?: COMPARE(x->offset, y->offset) ?: COMPARE(x->time, y->time);
    if (order)
        return order;
    const struct sighting *a = &x->located->sighting, *b = &y->located->sighting;
    return COMPARE(a->actor.thread, b->actor.thread) ?: COMPARE(a->actor.cpu, b->actor.cpu)
        ?: COMPARE(a->rank, b->rank) ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->site, b->site)
        ?: COMPARE(a->op, b->op) ?: COMPARE(a->flags, b->flags) ?: COMPARE(a->cost, b->cost)
        ?: COMPARE(a->weight, b->weight);
}

static void sort_shards(void *context, unsigned worker)
{
    struct sorting *sorting = context;
    for (size_t shard; (shard = sorting->next++) < 1 << SHARD_BITS;) {
        size_t first = sorting->starts[shard], end = sorting->starts[shard + 1];
        sort(sorting->entries + first, end - first, sizeof *sorting->entries, compare_entries);
        for (size_t i = first; i < end; i++)
            sorting->sightings[i] = sorting->entries[i].located->sighting;
    }
}

static struct sort_entry *sort_sightings(struct evidence *evidence, const struct sighting_part *parts,
                                         size_t part_count)
{
    AUTO_FREE struct sorting *sorting = xcalloc(1, sizeof *sorting);
    for (size_t i = 0; i < part_count; i++)
        VEC_EACH(located, &parts[i].list)
            sorting->starts[shard_of(located->line)]++;
    for (size_t shard = 1; shard < ARRAY_SIZE(sorting->starts); shard++)
        sorting->starts[shard] += sorting->starts[shard - 1];
    evidence->sighting_count = sorting->starts[1 << SHARD_BITS];
    sorting->entries = xreallocarray(NULL, evidence->sighting_count, sizeof *sorting->entries);
    sorting->sightings = evidence->sightings =
        xreallocarray(NULL, evidence->sighting_count, sizeof *evidence->sightings);
    for (size_t i = 0; i < part_count; i++) {
        VEC_EACH(located, &parts[i].list) {
            uint64_t is_hit = !!(located->sighting.flags & SIGHTING_HIT);
            sorting->entries[--sorting->starts[shard_of(located->line)]] =
                (struct sort_entry){ located->line.offset,
                                     (located->sighting.time & INT64_MAX) | is_hit << 63, located,
                                     located->line.owner };
        }
    }
    parallel_run(evidence->trace->jobs, sort_shards, sorting);
    return sorting->entries;
}

static void cut_lines(struct evidence *evidence, const struct sort_entry *entries)
{
    struct resolver *resolver = resolver_new(evidence->trace->target);
    uint32_t page = 0;
    for (size_t i = 0; i < evidence->sighting_count; i++) {
        const struct sort_entry *entry = &entries[i];
        __builtin_prefetch(&entries[MIN(i + 8, evidence->sighting_count - 1)].located->address);
        struct sighting *sighting = &evidence->sightings[i];
        if (!i || entry->owner != entry[-1].owner || entry->offset != entry[-1].offset) {
            page += i && (entry->owner != entry[-1].owner || (entry->offset ^ entry[-1].offset) >> PAGE_BITS);
            int32_t pid = evidence->sites.items[sighting->site].pid;
            uint64_t address = entry->located->address;
            VEC_PUSH(&evidence->lines,
                     (struct line){ sighting->time, address,
                                    resolver_mapping(resolver, pid, address, sighting->time), pid, page,
                                    sighting });
        }
        sighting->line = (uint32_t)evidence->lines.count - 1;
        evidence->lines.items[sighting->line].sighting_count++;
    }
    resolver_free(resolver);
}

static int compare_shuffled(const void *left, const void *right)
{
    const struct line_sample *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->sightings, b->sightings);
}

/* Samples without times are taken to be simultaneous, which is any order. */
static void shuffle_samples(struct line_sample *samples, size_t count)
{
    for (size_t i = 0; i < count; i++)
        samples[i].time = hash_mix(hash_mix(1, i), 1);
    sort(samples, count, sizeof *samples, compare_shuffled);
    for (size_t i = 0; i < count; i++)
        samples[i].time = 0;
}

static void cut_samples(struct evidence *evidence)
{
    CLEANUP(table_free) struct table threads = { 0 };
    CLEANUP(table_free) struct table cpus = { 0 };
    struct line_sample *next = evidence->samples = xcalloc(evidence->sighting_count, sizeof *next);
    VEC_EACH(line, &evidence->lines) {
        struct line_sample *first = next;
        EACH_SIGHTING(sighting, line) {
            if (sighting->flags & SIGHTING_HIT)
                break;
            if (sighting->flags & SIGHTING_FIRST || next == first || next[-1].sighting_count == UINT8_MAX) {
                struct actor actor = sighting->actor;
                int32_t thread = actor_of(actor.thread, actor.cpu);
                uint64_t cpu = actor.cpu >= 0 ? (uint64_t)actor.cpu : ~(uint64_t)(uint32_t)thread;
                *next++ = (struct line_sample){ sighting->time, sighting, 0,
                                                (uint32_t)table_add_word(&threads, (uint32_t)thread),
                                                (uint32_t)table_add_word(&cpus, cpu) };
            }
            struct line_sample *sample = next - 1;
            sample->sighting_count++;
            sample->weight = MAX(sample->weight, sighting->weight);
            sample->flags |= sighting->flags;
            sample->stalls |= sighting->cost > 0;
            sample->writes |= !!(sighting->op & ACCESS_WRITE);
        }
        line->samples = first;
        line->sample_count = (uint32_t)(next - first);
        if (!evidence->has_times)
            shuffle_samples(first, line->sample_count);
    }
    evidence->sample_count = (size_t)(next - evidence->samples);
    evidence->thread_count = threads.count;
    evidence->cpu_count = cpus.count;
}

static void cut_bursts(struct evidence *evidence, const struct line_burst *numbered)
{
    VEC(struct line_burst) bursts = { 0 };
    EACH_SIGHTING(hit, evidence) {
        if (!numbered || !(hit->flags & SIGHTING_HIT))
            continue;
        struct line *line = &evidence->lines.items[hit->line];
        if (!bursts.count || !line->burst_count || hit->source != hit[-1].source) {
            VEC_PUSH(&bursts, numbered[hit->source]);
            bursts.items[bursts.count - 1].sightings = hit;
            line->burst_count++;
        }
        bursts.items[bursts.count - 1].sighting_count++;
    }
    const struct line_burst *next = evidence->bursts = bursts.items ?: xcalloc(1, sizeof *next);
    evidence->burst_count = bursts.count;
    VEC_EACH(line, &evidence->lines) {
        line->bursts = next;
        next += line->burst_count;
    }
}

void lines_merge(struct evidence *evidence, struct sighting_part *parts, size_t part_count)
{
    AUTO_FREE struct line_burst *bursts = unify(evidence, parts, part_count);
    struct sort_entry *entries = sort_sightings(evidence, parts, part_count);
    cut_lines(evidence, entries);
    free(entries);
    for (size_t i = 0; i < part_count; i++)
        sightings_clear(&parts[i]);
    lost_addresses_spread(evidence);
    lost_addresses_narrow_hits(evidence);
    cut_samples(evidence);
    cut_bursts(evidence, bursts);
}

struct role_code {
    uint64_t key;
    uint32_t code;
};

/* Makes one `code` of the instructions that have one role. */
static void unite_roles(struct evidence *evidence)
{
    CLEANUP(table_free) struct table roles = { 0 };
    AUTO_FREE uint8_t *ops = xcalloc(evidence->sites.count, sizeof *ops);
    EACH_SIGHTING(sighting, evidence)
        ops[sighting->site] |= sighting->op;
    for (uint32_t i = 0; i < evidence->sites.count; i++) {
        struct site *site = &evidence->sites.items[i];
        struct unit_query query = { site->place, site->callers, (uint32_t)site->caller_count, .op = ops[i] };
        uint64_t role = units_role(evidence->units, &query);
        if (!role)
            continue;
        size_t known = roles.count;
        struct role_code *entry = TABLE_GET(&roles, struct role_code, &role);
        site->code = entry->code = roles.count > known ? i : entry->code;
    }
}

static int compare_times(const void *left, const void *right)
{
    const struct sighting *a = *(struct sighting *const *)left, *b = *(struct sighting *const *)right;
    return COMPARE(a->time, b->time) ?: COMPARE(a, b);
}

void lines_place(struct evidence *evidence)
{
    if (!units_have_generations(evidence->units))
        return;
    size_t count = evidence->sighting_count;
    AUTO_FREE struct sighting **order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = &evidence->sightings[i];
    VEC_EACH(line, &evidence->lines)
        if (line->burst_count)
            sort(order + (line->sightings - evidence->sightings), line->sighting_count, sizeof *order,
                 compare_times);
    AUTO_FREE struct unit_query *queries = xcalloc(count, sizeof *queries);
    AUTO_FREE struct memory_unit *found = xcalloc(count, sizeof *found);
    for (size_t i = 0; i < count; i++)
        queries[i] = sighting_query(evidence, order[i]);
    units_learn(evidence->units, queries, count, found);
    evidence->sighted_units = xcalloc(count, sizeof *evidence->sighted_units);
    for (size_t i = 0; i < count; i++) {
        order[i]->actor.generation = found[i].generation;
        evidence->sighted_units[order[i] - evidence->sightings] = found[i];
    }
    for (struct line_sample *sample = evidence->samples; sample < evidence->samples + evidence->sample_count;
         sample++)
        EACH_SIGHTING(sighting, sample)
            sample->writes |= sighting_unit(evidence, sighting)->begins_update;
    unite_roles(evidence);
}
