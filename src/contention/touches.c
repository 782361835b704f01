#include "contention/evidence.h"
#include "decode/source.h"
#include "decode/width.h"

enum {
    MAX_CALLERS = 64,
    /* The interrupt comes once the stalled instruction has retired, and a few others can retire with it. */
    MAX_SKID = 3,
    CACHED_SUSPECTS = 4096,
};

struct site_entry {
    struct site_key {
        const struct image *image;
        uint64_t offset, callers_hash;
        int32_t pid;
        uint32_t op;
    } key;
    const struct place *callers;
    uint32_t caller_count;
    uint32_t index; /* among all workers' sites, once they are merged */
    struct access_shape shape;
};

/* The suspects' keys alone, in their order: small enough to stay in the cache. */
struct suspect_key {
    struct memory_key key;
};

struct gatherer {
    const struct table *suspect_keys;
    struct touch_list list;
    struct table sites;
    struct arena arena;
    char padding[128]; /* from the next worker's */
};

struct gathering {
    const struct evidence *evidence;
    struct gatherer *gatherers;
};

/* The return addresses of a sample: its chain without the markers and the sampled instruction. */
struct callers {
    uint64_t addresses[MAX_CALLERS];
    uint32_t count;
    uint64_t hash;
};

static void read_callers(const struct access *sample, struct callers *callers)
{
    bool first = true;
    callers->count = 0;
    callers->hash = 0;
    for (uint32_t i = 0; i < sample->chain_length && callers->count < MAX_CALLERS; i++) {
        uint64_t address = sample->chain[i];
        if (address >= (uint64_t)PERF_CONTEXT_MAX)
            continue;
        if (!first) {
            callers->addresses[callers->count++] = address;
            callers->hash = hash_mix(callers->hash + 1, address);
        }
        first = false;
    }
}

static struct site_key site_key_of(struct resolver *resolver, const struct access *access,
                                   uint64_t callers_hash)
{
    struct place place = resolver_place(resolver, access->pid, access->ip, access->time);
    return (struct site_key){ place.image, place.offset, callers_hash, access->pid, access->op };
}

static const struct site_entry *find_site(struct gatherer *gatherer, const struct trace *trace,
                                          struct resolver *resolver, const struct access *access,
                                          const struct callers *callers)
{
    struct site_key key = site_key_of(resolver, access, callers->hash);
    size_t known = gatherer->sites.count;
    struct site_entry *site = TABLE_GET(&gatherer->sites, struct site_entry, &key);
    if (gatherer->sites.count == known)
        return site;
    struct place *places = ARENA_NEW(&gatherer->arena, struct place, callers->count);
    /* Without frame pointers a chain wanders off, and then leaves the code. */
    for (; site->caller_count < callers->count; site->caller_count++) {
        uint64_t address = callers->addresses[site->caller_count];
        const struct mapping *mapping = resolver_mapping(resolver, access->pid, address, access->time);
        if (!mapping || !mapping->executable)
            break;
        places[site->caller_count] = mapping_place(mapping, address);
    }
    site->callers = places;
    if (!access->size && access->op)
        access_shape_at(trace, (struct place){ key.image, key.offset }, access->op, &site->shape);
    return site;
}

static uint8_t snoop_flags(const struct access *access, const struct mapping *mapping)
{
    if (!source_is_snoop(access->data_src) || (mapping && !mapping->writable && !mapping->shared))
        return 0;
    struct source source = source_decode(access->data_src);
    return (source.hitm ? TOUCH_HITM : TOUCH_PEER) | (source.remote ? TOUCH_REMOTE : 0);
}

/* How likely it is that the time of a timer sample was spent waiting for `access`; 0 if it was not. */
static int claim(const struct access *sample, const struct access *access)
{
    if (access == sample)
        return INT32_MAX;
    if (sample->origin == ORIGIN_NO_ACCESS && access->distance < 0 && access->distance >= -MAX_SKID)
        return 1000 + access->distance;
    /* Stores leave the core in order. One that waits for its line holds up all after it. */
    bool stalled_store =
        access_has_address(sample) && sample->op == ACCESS_WRITE && access->op & ACCESS_WRITE;
    return !stalled_store ? 0 : access->distance < 0 ? 500 + access->distance : access->distance;
}

static struct touch *find_twin(struct touch *first, const struct touch *end, const struct touch *touch)
{
    for (; first < end; first++)
        if (first->suspect == touch->suspect && first->offset == touch->offset && first->op == touch->op)
            return first;
    return NULL;
}

/* One sample: the sampled access, and those nearby. */
static void gather_sample(const struct evidence *evidence, struct gatherer *gatherer,
                          struct resolver *resolver, const struct access *sample, size_t count)
{
    const struct trace *trace = evidence->trace;
    struct touch touches[BATCH_SIZE];
    struct touch *end = touches;
    struct touch *charged = NULL;
    int best_claim = 0;
    struct callers callers;
    read_callers(sample, &callers);
    bool detailed = count == 1 || hash_mix(0, sample->time) % evidence->detail_step == 0;
    const struct access *last = NULL;
    for (const struct access *access = sample; access < sample + count; access++) {
        if (!access_has_address(access))
            continue;
        if (!detailed && last && (last->addr ^ access->addr) < evidence->line_size &&
            !(access->op & ~last->op & ACCESS_WRITE) && claim(sample, access) <= best_claim)
            continue;
        last = access;
        struct memory_key key;
        const struct mapping *mapping =
            resolver_memory(resolver, access->pid, access->addr, access->time, &key);
        unsigned offset = key.offset & (evidence->line_size - 1);
        key.offset -= offset;
        const struct suspect_key *suspect = TABLE_FIND(gatherer->suspect_keys, struct suspect_key, &key);
        if (!suspect)
            continue;
        *end = (struct touch){
            .time = access->time,
            .suspect = (uint32_t)TABLE_INDEX(gatherer->suspect_keys, suspect),
            .tid = access->tid,
            .stack = access->stack,
            .cpu = (int16_t)access->cpu,
            .offset = (uint16_t)offset,
            .size = access->size,
            .op = access->op,
            .flags = snoop_flags(access, mapping) | (access->origin == ORIGIN_INFERRED ? TOUCH_INFERRED : 0),
        };
        struct touch *touch = find_twin(touches, end, end);
        if (!touch) {
            touch = end++;
            const struct site_entry *site = find_site(gatherer, trace, resolver, access, &callers);
            touch->site = (uint32_t)TABLE_INDEX(&gatherer->sites, site);
            /* A width that does not fit the address may be that of a neighbouring instruction. */
            if (site->shape.size && offset % site->shape.size == 0)
                touch->size = site->shape.size;
            if (!trace->sampler.has_stores)
                touch->op |= site->shape.op;
            touch->size = (uint8_t)MIN(touch->size, evidence->line_size - offset);
        }
        if (claim(sample, access) > best_claim) {
            best_claim = claim(sample, access);
            charged = touch;
        }
    }
    if (charged) {
        charged->flags |= TOUCH_CHARGED | (best_claim == INT32_MAX ? 0 : TOUCH_INFERRED);
        charged->cost = evidence->count_samples ? 1 : survey_cost(&trace->sampler, sample);
    }
    for (const struct touch *touch = touches; touch < end; touch++) {
        /* A free read says nothing that a write of the same bytes does not. */
        struct touch write = { .suspect = touch->suspect, .offset = touch->offset, .op = ACCESS_WRITE };
        if (touch == charged || touch->op != ACCESS_READ || !find_twin(touches, end, &write))
            VEC_PUSH(&gatherer->list.touches, *touch);
    }
}

/* Begins to load the suspects of a batch's sampled accesses, and the sites of those without callers. */
static void prefetch(const struct evidence *evidence, const struct gatherer *gatherer,
                     struct resolver *resolver, const struct access *accesses, size_t count)
{
    struct memory_key lines[BATCH_SIZE];
    struct site_key sites[BATCH_SIZE];
    size_t found = 0;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (access->nearby || !access_has_address(access))
            continue;
        resolver_memory(resolver, access->pid, access->addr, access->time, &lines[found]);
        lines[found].offset &= ~(uint64_t)(evidence->line_size - 1);
        sites[found++] = site_key_of(resolver, access, 0);
    }
    TABLE_PREFETCH(gatherer->suspect_keys, struct suspect_key, lines, found);
    TABLE_PREFETCH(&gatherer->sites, struct site_entry, sites, found);
}

static bool visit(void *context, unsigned worker, struct resolver *resolver, const struct access *accesses,
                  size_t count)
{
    const struct gathering *gathering = context;
    if (gathering->evidence->suspects.count > CACHED_SUSPECTS)
        prefetch(gathering->evidence, &gathering->gatherers[worker], resolver, accesses, count);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && accesses[end].nearby)
            end++;
        gather_sample(gathering->evidence, &gathering->gatherers[worker], resolver, accesses + first,
                      end - first);
    }
    return true;
}

static int compare_places(struct place a, struct place b)
{
    int64_t left = a.image ? (int64_t)a.image->index : -1;
    int64_t right = b.image ? (int64_t)b.image->index : -1;
    return left != right ? COMPARE(left, right) : COMPARE(a.offset, b.offset);
}

static struct site site_of(const struct site_entry *entry)
{
    return (struct site){
        { entry->key.image, entry->key.offset }, entry->key.pid, 0, entry->callers, entry->caller_count
    };
}

/* The caller that tells two uses of a library's instruction apart, or nothing. */
static struct place outside_caller(const struct site *site)
{
    for (size_t i = 0; i < site->caller_count; i++)
        if (site->callers[i].image != site->place.image)
            return i < 2 ? site->callers[i] : (struct place){ 0 };
    return (struct place){ 0 };
}

static int compare_codes(const struct site *a, const struct site *b)
{
    int order = compare_places(a->place, b->place);
    return order ? order : compare_places(outside_caller(a), outside_caller(b));
}

static int compare_sites(const struct site *a, const struct site *b)
{
    int order = compare_codes(a, b);
    for (size_t i = 0; !order && i < MIN(a->caller_count, b->caller_count); i++)
        order = compare_places(a->callers[i], b->callers[i]);
    if (order)
        return order;
    return a->caller_count != b->caller_count ? COMPARE(a->caller_count, b->caller_count)
                                              : COMPARE(a->pid, b->pid);
}

static int compare_entries(const void *left, const void *right)
{
    struct site a = site_of(*(const struct site_entry *const *)left);
    struct site b = site_of(*(const struct site_entry *const *)right);
    return compare_sites(&a, &b);
}

/* Numbers the sites in an order that does not depend on which worker met them. */
static void merge_sites(struct evidence *evidence, struct gatherer *gatherers)
{
    VEC(struct site_entry *) entries = { 0 };
    for (unsigned i = 0; i < evidence->trace->jobs; i++)
        TABLE_EACH(struct site_entry, entry, &gatherers[i].sites)
            VEC_PUSH(&entries, entry);
    VEC_SORT(&entries, compare_entries);
    VEC_EACH(entry, &entries) {
        struct site site = site_of(*entry);
        const struct site *last =
            evidence->sites.count ? &evidence->sites.items[evidence->sites.count - 1] : NULL;
        if (!last || compare_sites(last, &site)) {
            site.code = last && !compare_codes(last, &site) ? last->code : (uint32_t)evidence->sites.count;
            site.callers =
                arena_copy(&evidence->arena, site.callers, site.caller_count * sizeof *site.callers);
            VEC_PUSH(&evidence->sites, site);
        }
        (*entry)->index = (uint32_t)evidence->sites.count - 1;
    }
    VEC_FREE(&entries);
}

static void distribute(struct evidence *evidence, struct gatherer *gatherers)
{
    unsigned jobs = evidence->trace->jobs;
    AUTO_FREE struct touch_list *lists = xcalloc(jobs, sizeof *lists);
    for (unsigned i = 0; i < jobs; i++) {
        struct gatherer *gatherer = &gatherers[i];
        lists[i] = gatherer->list;
        lists[i].sites = ARENA_NEW(&gatherer->arena, uint32_t, gatherer->sites.count);
        TABLE_EACH(struct site_entry, site, &gatherer->sites)
            lists[i].sites[TABLE_INDEX(&gatherer->sites, site)] = site->index;
    }
    ordering_distribute(evidence, lists, jobs);
}

bool touches_gather(struct evidence *evidence, struct error *error)
{
    struct trace *trace = evidence->trace;
    if (!evidence->suspects.count)
        return true;
    AUTO_FREE struct gatherer *gatherers = xcalloc(trace->jobs, sizeof *gatherers);
    CLEANUP(table_free) struct table suspect_keys = { 0 };
    VEC_EACH(suspect, &evidence->suspects) {
        size_t at = suspect - evidence->suspects.items;
        if (at % BATCH_SIZE == 0)
            TABLE_PREFETCH(&suspect_keys, struct suspect_key, suspect,
                           MIN(evidence->suspects.count - at, BATCH_SIZE));
        TABLE_GET(&suspect_keys, struct suspect_key, &suspect->key);
    }
    for (unsigned i = 0; i < trace->jobs; i++)
        gatherers[i].suspect_keys = &suspect_keys;
    struct gathering gathering = { evidence, gatherers };
    bool ok = trace_scan(trace, &(struct scan){ "gathering", visit, &gathering, .chains = true }, error);
    merge_sites(evidence, gatherers);
    distribute(evidence, gatherers);
    for (unsigned i = 0; i < trace->jobs; i++) {
        table_free(&gatherers[i].sites);
        arena_free(&gatherers[i].arena);
    }
    return ok;
}
