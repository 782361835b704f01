#include "contention/evidence.h"
#include "decode/source.h"

enum {
    LEAST_NEAR_NS = 1000000, /* it grows to the time between a thread's samples */
    DETAILED_SAMPLES = 1 << 17,
    MIN_SUSPECT_SAMPLES = 3, /* there and back */
};

struct line_use {
    struct memory_key key;
    uint64_t time, address; /* of the earliest sample */
    const struct mapping *mapping;
    int32_t pid;
    struct extremes actors;
    uint8_t samples, snoops; /* up to MIN_SUSPECT_SAMPLES */
    bool written;
};

struct tally {
    struct table lines;
    struct coverage coverage;
    uint64_t stores;
    char padding[128]; /* from the next worker's */
};

struct survey_pass {
    const struct evidence *evidence;
    struct tally *tallies;
};

uint32_t survey_cost(const struct sampler *sampler, const struct access *access)
{
    bool counts = sampler->cost_is_time ? access->tid != 0 : access->op & ACCESS_READ;
    return counts ? (uint32_t)MIN(access->cost, UINT32_MAX) : 0;
}

static void widen(struct extremes *extremes, struct extremes by, bool first)
{
    extremes->least = first ? by.least : MIN(extremes->least, by.least);
    extremes->most = first ? by.most : MAX(extremes->most, by.most);
}

static void add_line_use(struct table *lines, const struct line_use *use)
{
    struct line_use *line = TABLE_GET(lines, struct line_use, &use->key);
    bool earlier = use->time != line->time ? use->time < line->time
                   : use->pid != line->pid ? use->pid < line->pid
                                           : use->address < line->address;
    if (!line->samples || earlier) {
        line->time = use->time;
        line->address = use->address;
        line->mapping = use->mapping;
        line->pid = use->pid;
    }
    widen(&line->actors, use->actors, !line->samples);
    line->samples = MIN(line->samples + use->samples, MIN_SUSPECT_SAMPLES);
    line->snoops = MIN(line->snoops + use->snoops, MIN_SUSPECT_SAMPLES);
    line->written |= use->written;
}

static void add_line_uses(struct table *lines, const struct line_use *uses, size_t count)
{
    TABLE_PREFETCH(lines, struct line_use, uses, count);
    for (size_t i = 0; i < count; i++)
        add_line_use(lines, &uses[i]);
}

static void count_sample(struct tally *tally, const struct sampler *sampler, struct resolver *resolver,
                         const struct access *access)
{
    uint32_t cost = survey_cost(sampler, access);
    coverage_add(&tally->coverage, resolver, access, cost, access->tid == 0 && sampler->cost_is_time);
    tally->stores += access->op == ACCESS_WRITE;
}

static bool visit(void *context, unsigned worker, struct resolver *resolver, const struct access *accesses,
                  size_t count)
{
    const struct survey_pass *survey = context;
    struct tally *tally = &survey->tallies[worker];
    uint64_t line_mask = ~(uint64_t)(survey->evidence->line_size - 1);
    struct line_use uses[BATCH_SIZE];
    size_t use_count = 0;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!access->nearby)
            count_sample(tally, &survey->evidence->trace->sampler, resolver, access);
        else
            coverage_add_nearby(&tally->coverage, access);
        if (!access_has_address(access))
            continue;
        if (access->nearby && access_has_address(access - 1) &&
            !((access->addr ^ access[-1].addr) & line_mask) && !(access->op & ~access[-1].op & ACCESS_WRITE))
            continue; /* nothing new */
        int32_t actor = actor_of(access->tid, access->cpu);
        struct line_use use = { .time = access->time,
                                .address = access->addr & line_mask,
                                .pid = access->pid,
                                .actors = { actor, actor },
                                .samples = 1,
                                .written = access->op & ACCESS_WRITE };
        use.mapping = resolver_memory(resolver, access->pid, access->addr, access->time, &use.key);
        use.key.offset &= line_mask;
        /* Some cores call a clean forward a HITM. Where nobody can write, that is all it can be. */
        use.snoops = source_is_snoop(access->data_src) && (!use.mapping || use.mapping->writable);
        uses[use_count++] = use;
    }
    add_line_uses(&tally->lines, uses, use_count);
    return true;
}

static void merge(struct tally *into, const struct tally *from)
{
    for (size_t at = 0; at < from->lines.count; at += BATCH_SIZE)
        add_line_uses(&into->lines, TABLE_AT(&from->lines, struct line_use, at),
                      MIN(from->lines.count - at, BATCH_SIZE));
    coverage_merge(&into->coverage, &from->coverage);
    into->stores += from->stores;
}

static void choose_suspects(struct evidence *evidence, const struct tally *tally)
{
    /* Without sampled stores, only the instructions can show a write, and they are looked at later. */
    bool writes_unknown = !evidence->trace->sampler.has_stores;
    TABLE_EACH(struct line_use, line, &tally->lines) {
        bool shared = line->actors.least != line->actors.most;
        bool suspect = line->snoops || (shared && (line->written || writes_unknown));
        if (suspect && line->samples >= MIN_SUSPECT_SAMPLES)
            VEC_PUSH(&evidence->suspects,
                     (struct suspect){ line->key, line->time, line->address, line->mapping, line->pid });
        else
            evidence->lone_snoops += line->snoops > 0;
    }
}

static void conclude(struct evidence *evidence, const struct tally *tally)
{
    const struct coverage *all = &tally->coverage;
    bool timed = evidence->trace->sampler.cost_is_time;
    evidence->count_samples = all->cost == 0 && !timed;
    evidence->first_time = all->first_time;
    evidence->last_time = all->last_time;
    evidence->stores = tally->stores;
    evidence->detail_step = all->samples / DETAILED_SAMPLES + 1;
    uint64_t time = timed ? all->cost : 4 * (all->last_time - all->first_time);
    evidence->near = MAX(LEAST_NEAR_NS, time / MAX(all->samples - all->idle, 1));
    choose_suspects(evidence, tally);
    evidence->coverage = *all;
}

static void tally_free(struct tally *tally)
{
    table_free(&tally->lines);
    coverage_free(&tally->coverage);
}

bool survey_run(struct evidence *evidence, struct error *error)
{
    struct trace *trace = evidence->trace;
    AUTO_FREE struct tally *tallies = xcalloc(trace->jobs, sizeof *tallies);
    struct survey_pass survey = { evidence, tallies };
    bool ok = trace_scan(trace, &(struct scan){ "surveying", visit, &survey }, error);
    for (unsigned i = 1; i < trace->jobs; i++) {
        merge(&tallies[0], &tallies[i]);
        tally_free(&tallies[i]);
    }
    conclude(evidence, &tallies[0]);
    table_free(&tallies[0].lines);
    return ok;
}
