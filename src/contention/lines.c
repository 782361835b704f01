#include "contention/lines.h"

#include "base/parallel.h"
#include "contention/lost_addresses.h"

#include <stdatomic.h>

enum {
    PAGE_BITS = 12,
    SHARD_BITS = 12, /* so many that few touches are left to sort in each */
};

/* What nearly always decides the order, so that sorting stays in one array. */
struct sort_entry {
    uint64_t offset, time;
    const struct located_touch *located;
    uint64_t owner;
};

struct sorting {
    struct sort_entry *entries;
    size_t starts[(1 << SHARD_BITS) + 1];
    atomic_size_t next;
};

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
    const struct touch *a = &x->located->touch, *b = &y->located->touch;
    return COMPARE(a->tid, b->tid) ?: COMPARE(a->cpu, b->cpu) ?: COMPARE(a->rank, b->rank)
        ?: COMPARE(a->offset, b->offset) ?: COMPARE(a->site, b->site) ?: COMPARE(a->op, b->op)
        ?: COMPARE(a->flags, b->flags) ?: COMPARE(a->cost, b->cost) ?: COMPARE(a->weight, b->weight);
}

static void sort_shards(void *context, unsigned worker)
{
    struct sorting *sorting = context;
    for (size_t shard; (shard = sorting->next++) < 1 << SHARD_BITS;)
        sort(sorting->entries + sorting->starts[shard], sorting->starts[shard + 1] - sorting->starts[shard],
             sizeof *sorting->entries, compare_entries);
}

static struct sort_entry *sort_touches(struct evidence *evidence, const struct located_touches *lists,
                                       size_t list_count)
{
    AUTO_FREE struct sorting *sorting = xcalloc(1, sizeof *sorting);
    for (size_t i = 0; i < list_count; i++)
        VEC_EACH(located, &lists[i])
            sorting->starts[shard_of(located->line)]++;
    for (size_t shard = 1; shard < ARRAY_SIZE(sorting->starts); shard++)
        sorting->starts[shard] += sorting->starts[shard - 1];
    evidence->touch_count = sorting->starts[1 << SHARD_BITS];
    sorting->entries = xcalloc(evidence->touch_count, sizeof *sorting->entries);
    for (size_t i = 0; i < list_count; i++)
        VEC_EACH(located, &lists[i])
            sorting->entries[--sorting->starts[shard_of(located->line)]] =
                (struct sort_entry){ located->line.offset, located->touch.time, located,
                                     located->line.owner };
    parallel_run(evidence->trace->jobs, sort_shards, sorting);
    return sorting->entries;
}

static void cut_lines(struct evidence *evidence, const struct sort_entry *entries)
{
    struct resolver *resolver = resolver_new(evidence->trace->target);
    uint32_t page = 0;
    for (size_t i = 0; i < evidence->touch_count; i++) {
        const struct sort_entry *entry = &entries[i];
        __builtin_prefetch(&entries[MIN(i + 8, evidence->touch_count - 1)].located->touch);
        struct touch *touch = &evidence->touches[i];
        *touch = entry->located->touch;
        if (!i || entry->owner != entry[-1].owner || entry->offset != entry[-1].offset) {
            page += i && (entry->owner != entry[-1].owner || (entry->offset ^ entry[-1].offset) >> PAGE_BITS);
            int32_t pid = evidence->sites.items[touch->site].pid;
            uint64_t address = entry->located->address;
            VEC_PUSH(&evidence->lines, (struct line){ touch->time, address,
                                                      resolver_mapping(resolver, pid, address, touch->time),
                                                      pid, page, touch });
        }
        touch->line = (uint32_t)evidence->lines.count - 1;
        evidence->lines.items[touch->line].touch_count++;
    }
    resolver_free(resolver);
}

static void add_to_visit(const struct sampler *sampler, struct visit *visit, const struct touch *touch)
{
    bool waited = false, stores = false;
    for (const struct touch *other = visit->touches; other <= touch; other++) {
        waited |= other->op & ACCESS_READ && other->flags & TOUCH_MAY_STALL;
        stores |= (other->op & (ACCESS_WRITE | ACCESS_ATOMIC)) == ACCESS_WRITE;
    }
    visit->touch_count++;
    visit->weight = MAX(visit->weight, touch->weight);
    visit->flags |= touch->flags;
    visit->stalls |= touch->cost > 0;
    visit->writes |= !!(touch->op & ACCESS_WRITE);
    visit->unstalled_write = sampler->cost_is_time && stores && !waited;
}

static int compare_shuffled(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->touches, b->touches);
}

/* Samples without times are taken to be simultaneous, which is any order. */
static void shuffle_visits(struct line *line)
{
    EACH_VISIT(visit, line)
        visit->time = hash_mix(hash_mix(1, (uint64_t)(visit - line->visits)), 1);
    sort(line->visits, line->visit_count, sizeof *line->visits, compare_shuffled);
    EACH_VISIT(visit, line)
        visit->time = 0;
}

static void cut_visits(struct evidence *evidence)
{
    CLEANUP(table_free) struct table threads = { 0 };
    CLEANUP(table_free) struct table cpus = { 0 };
    struct visit *next = evidence->visits = xcalloc(evidence->touch_count, sizeof *evidence->visits);
    VEC_EACH(line, &evidence->lines) {
        line->visits = next;
        EACH_TOUCH(touch, line) {
            if (touch->flags & TOUCH_FIRST || next == line->visits || next[-1].touch_count == UINT8_MAX) {
                int32_t actor = actor_of(touch->tid, touch->cpu);
                uint64_t cpu = touch->cpu >= 0 ? (uint64_t)touch->cpu : ~(uint64_t)(uint32_t)actor;
                *next++ = (struct visit){ touch->time, touch, 0,
                                          (uint32_t)table_add_word(&threads, (uint32_t)actor),
                                          (uint32_t)table_add_word(&cpus, cpu) };
            }
            add_to_visit(&evidence->trace->sampler, next - 1, touch);
        }
        line->visit_count = (uint32_t)(next - line->visits);
        if (!evidence->trace->sampler.has_times)
            shuffle_visits(line);
    }
    evidence->thread_count = threads.count;
    evidence->cpu_count = cpus.count;
}

void lines_make(struct evidence *evidence, struct located_touches *lists, size_t list_count)
{
    struct sort_entry *entries = sort_touches(evidence, lists, list_count);
    evidence->touches = xcalloc(evidence->touch_count, sizeof *evidence->touches);
    cut_lines(evidence, entries);
    free(entries);
    for (size_t i = 0; i < list_count; i++)
        VEC_FREE(&lists[i]);
    lost_addresses_spread(evidence);
    cut_visits(evidence);
}
