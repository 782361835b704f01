#include "contention/evidence.h"
#include "decode/source.h"

enum {
    TICK_NS = 10000000,      /* threads that are sampled on two CPUs within one tick ran at once */
    LEAST_NEAR_NS = 1000000, /* it grows to the time between a thread's samples */
    DETAILED_SAMPLES = 1 << 17,
    MIN_SAMPLES = 100,
    MIN_CONCURRENT_SAMPLES = 50,
    MIN_SUSPECT_SAMPLES = 3, /* there and back */
};

struct extremes {
    int32_t least, most;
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

struct tick {
    uint64_t key;
    uint64_t samples;
    struct extremes actors, cpus;
};

struct tally {
    struct table lines, ticks, actors;
    struct bitset cpus;
    uint64_t origins[ORIGIN_COUNT];
    uint64_t samples, idle, stores, cost, first_time, last_time;
    char padding[128]; /* from the next worker's */
};

struct survey {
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

static void add_tick(struct table *ticks, const struct tick *part)
{
    struct tick *tick = TABLE_GET(ticks, struct tick, &part->key);
    widen(&tick->actors, part->actors, !tick->samples);
    widen(&tick->cpus, part->cpus, !tick->samples);
    tick->samples += part->samples;
}

static void count_sample(struct tally *tally, const struct sampler *sampler, const struct access *access)
{
    tally->samples++;
    tally->origins[access->origin]++;
    tally->cost += survey_cost(sampler, access);
    tally->stores += access->op == ACCESS_WRITE;
    tally->first_time = MIN(tally->first_time, access->time);
    tally->last_time = MAX(tally->last_time, access->time);
    if (access->cpu >= 0)
        bitset_add(&tally->cpus, (size_t)access->cpu);
    if (access->tid == 0 && sampler->cost_is_time) {
        tally->idle++;
        return;
    }
    int32_t actor = actor_of(access->tid, access->cpu);
    int32_t cpu = access->cpu >= 0 ? access->cpu : actor;
    table_add_word(&tally->actors, (uint32_t)actor);
    add_tick(&tally->ticks, &(struct tick){ access->time / TICK_NS, 1, { actor, actor }, { cpu, cpu } });
}

static bool visit(void *context, unsigned worker, struct resolver *resolver, const struct access *accesses,
                  size_t count)
{
    const struct survey *survey = context;
    struct tally *tally = &survey->tallies[worker];
    uint64_t line_mask = ~(uint64_t)(survey->evidence->line_size - 1);
    struct line_use uses[BATCH_SIZE];
    size_t use_count = 0;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!access->nearby)
            count_sample(tally, &survey->evidence->trace->sampler, access);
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
    TABLE_EACH(struct tick, tick, &from->ticks)
        add_tick(&into->ticks, tick);
    TABLE_EACH(struct table_word, actor, &from->actors)
        table_add_word(&into->actors, actor->key);
    bitset_merge(&into->cpus, &from->cpus);
    for (int origin = 0; origin < ORIGIN_COUNT; origin++)
        into->origins[origin] += from->origins[origin];
    into->samples += from->samples;
    into->idle += from->idle;
    into->stores += from->stores;
    into->cost += from->cost;
    into->first_time = MIN(into->first_time, from->first_time);
    into->last_time = MAX(into->last_time, from->last_time);
}

static enum blindness find_blindness(const struct tally *tally, const struct sampler *sampler)
{
    uint64_t busy = tally->samples - tally->idle;
    bool no_address = !sampler->cost_is_time && busy >= MIN_SAMPLES && !tally->lines.count;
    if (sampler->only_software || no_address)
        return BLIND_WRONG_EVENT;
    if (busy < MIN_SAMPLES)
        return BLIND_TOO_SHORT;
    if (tally->actors.count < 2)
        return BLIND_ONE_THREAD;
    uint64_t concurrent = 0;
    TABLE_EACH(struct tick, tick, &tally->ticks)
        if (tick->actors.least != tick->actors.most && tick->cpus.least != tick->cpus.most)
            concurrent += tick->samples;
    if (concurrent < MIN_CONCURRENT_SAMPLES)
        return BLIND_NEVER_AT_ONCE;
    uint64_t without_code = tally->origins[ORIGIN_NO_BINARY] + tally->origins[ORIGIN_GENERATED_CODE];
    return without_code > busy / 2 ? BLIND_NO_ADDRESSES : BLIND_NOT;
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

static void conclude(struct evidence *evidence, const struct tally *tally, struct explanation *explanation)
{
    evidence->count_samples = tally->cost == 0 && !evidence->trace->sampler.cost_is_time;
    evidence->first_time = MIN(tally->first_time, tally->last_time);
    evidence->last_time = tally->last_time;
    evidence->stores = tally->stores;
    evidence->detail_step = tally->samples / DETAILED_SAMPLES + 1;
    uint64_t time =
        evidence->trace->sampler.cost_is_time ? tally->cost : 4 * (tally->last_time - evidence->first_time);
    evidence->near = MAX(LEAST_NEAR_NS, time / MAX(tally->samples - tally->idle, 1));
    choose_suspects(evidence, tally);

    explanation->samples = tally->samples;
    explanation->cost = evidence->count_samples ? tally->samples : tally->cost;
    memcpy(explanation->origins, tally->origins, sizeof tally->origins);
    explanation->duration = evidence->last_time - evidence->first_time;
    explanation->thread_count = tally->actors.count;
    explanation->cpu_count = bitset_count(&tally->cpus);
    explanation->blindness = find_blindness(tally, &evidence->trace->sampler);
}

static void tally_free(struct tally *tally)
{
    table_free(&tally->lines);
    table_free(&tally->ticks);
    table_free(&tally->actors);
    bitset_free(&tally->cpus);
}

bool survey_run(struct evidence *evidence, struct explanation *explanation, struct error *error)
{
    struct trace *trace = evidence->trace;
    AUTO_FREE struct tally *tallies = xcalloc(trace->jobs, sizeof *tallies);
    for (unsigned i = 0; i < trace->jobs; i++)
        tallies[i].first_time = UINT64_MAX;
    struct survey survey = { evidence, tallies };
    bool ok = trace_scan(trace, &(struct scan){ "surveying", visit, &survey }, error);
    for (unsigned i = 1; i < trace->jobs; i++) {
        merge(&tallies[0], &tallies[i]);
        tally_free(&tallies[i]);
    }
    conclude(evidence, &tallies[0], explanation);
    tally_free(&tallies[0]);
    return ok;
}
