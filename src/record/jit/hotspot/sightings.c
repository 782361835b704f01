#include "record/jit/hotspot/sightings.h"

#include "target/jit.h"

enum {
    /* In one round. */
    MAX_CANDIDATES = 1 << 14,
    MAX_PROBES = 128,
    MAX_SEARCHES = 8,

    MIN_SAMPLES_FOR_SEARCH = 2,
    MAX_TRIED = 1 << 16,
    MAX_LARGE = 64,
    LARGE_BYTES = 128,
};

struct candidate {
    uint64_t key; /* where an object may begin */
    uint64_t inner, samples;
};

struct tried_address {
    uint64_t key;
    bool is_settled;          /* else a search may still find something */
    uint64_t rounds_unlocked; /* in which it was a candidate, since it was found without a monitor */
};

void sightings_free(struct sightings *sightings)
{
    table_free(&sightings->candidates);
    table_free(&sightings->tried);
    VEC_FREE(&sightings->large);
}

void sightings_begin_round(struct sightings *sightings, const struct hotspot *hotspot)
{
    sightings->earlier_collections = sightings->collections;
    sightings->collections = hotspot_collections(hotspot);
    sightings->counts_read++;
    if (sightings->collections != sightings->earlier_collections || sightings->tried.count > MAX_TRIED) {
        table_free(&sightings->tried);
        sightings->large.count = 0;
    }
}

void sightings_suggest(struct sightings *sightings, const struct hotspot *hotspot, uint64_t start,
                       uint64_t inner, uint64_t time)
{
    bool may_be_monitor = hotspot->has_compact_headers && start > UINT32_MAX && start % 8 == 0;
    if (!(may_be_monitor || jvm_heap_holds(&hotspot->facts, inner)) ||
        sightings->candidates.count == MAX_CANDIDATES)
        return;
    sightings->from = sightings->candidates.count ? MIN(sightings->from, time) : time;
    sightings->until = MAX(sightings->until, time);
    struct candidate *candidate = TABLE_GET(&sightings->candidates, struct candidate, &start);
    candidate->inner = inner;
    candidate->samples++;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return COMPARE(b->samples, a->samples) ?: COMPARE(a->key, b->key);
}

static const struct seen_object *find_large(const struct sightings *sightings, uint64_t address)
{
    VEC_EACH(seen, &sightings->large)
        if (address - seen->object.address < seen->size)
            return seen;
    return NULL;
}

/* An object gets its monitor only once threads have met at it. So it is read again, ever more seldom. */
static bool is_due_again(struct tried_address *tried)
{
    return tried && tried->rounds_unlocked && __builtin_popcountll(++tried->rounds_unlocked) == 1;
}

typedef VEC(struct jit_object) object_list;

/* The candidates with the most samples come first. */
static void probe(struct sightings *sightings, struct hotspot *hotspot, object_list *objects)
{
    unsigned probes = 0, searches = 0;
    TABLE_EACH(struct candidate, candidate, &sightings->candidates) {
        bool in_heap = jvm_heap_holds(&hotspot->facts, candidate->inner);
        bool may_search = in_heap && candidate->samples >= MIN_SAMPLES_FOR_SEARCH && searches < MAX_SEARCHES;
        struct tried_address *tried = TABLE_FIND(&sightings->tried, struct tried_address, &candidate->key);
        const struct seen_object *large = find_large(sightings, candidate->inner);
        bool is_known = (tried && (tried->is_settled || !may_search)) ||
                        (large && large->object.address != candidate->key);
        if (is_known && !(candidate->samples >= MIN_SAMPLES_FOR_SEARCH && is_due_again(tried)))
            continue;
        if (probes++ == MAX_PROBES)
            return;
        struct seen_object seen;
        bool found = in_heap ? hotspot_object_at(hotspot, candidate->key, &seen) &&
                                   candidate->inner - candidate->key < seen.size
                             : hotspot_object_locked_by(hotspot, candidate->key, &seen);
        tried = TABLE_GET(&sightings->tried, struct tried_address, &candidate->key);
        tried->is_settled = found || may_search;
        tried->rounds_unlocked = found && !seen.monitor.class ? MAX(tried->rounds_unlocked, 1) : 0;
        if (!found && may_search) {
            searches++;
            found = hotspot_object_around(hotspot, candidate->inner, &seen);
        }
        if (!found)
            continue;
        VEC_PUSH(objects, seen.object);
        if (seen.monitor.class)
            VEC_PUSH(objects, seen.monitor);
        if (!large && seen.size >= LARGE_BYTES && sightings->large.count < MAX_LARGE)
            VEC_PUSH(&sightings->large, seen);
    }
}

bool sightings_end_round(struct sightings *sightings, struct hotspot *hotspot)
{
    struct table *candidates = &sightings->candidates;
    if (!candidates->count)
        return true;
    object_list objects = { 0 };
    bool is_quiet = sightings->counts_read > 1 && sightings->collections == sightings->earlier_collections;
    if (is_quiet) {
        sort(candidates->entries, candidates->count, sizeof(struct candidate), compare_candidates);
        probe(sightings, hotspot, &objects);
        is_quiet = hotspot_collections(hotspot) == sightings->collections;
    }
    struct jit_objects head = { hotspot->tables.memory->pid, sightings->collections, sightings->from,
                                sightings->until };
    if (is_quiet)
        jit_log_add(hotspot->log, JIT_OBJECTS, &head, sizeof head, objects.items,
                    objects.count * sizeof *objects.items);
    VEC_FREE(&objects);
    table_free(candidates);
    return is_quiet;
}
