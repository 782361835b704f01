#include "report/scan.h"

enum {
    CUT_OFF = 1000, /* a line is shown if it has one in so many of the displayed snoops */
    SIEVE_BITS_PER_LINE = 16,
    LEAST_SIEVE_WORDS = 1024,
    SAMPLES_PER_STEP = 16, /* that a pass reads in the time of one look-up that no cache answers */
    LOAD_BITS = 7,         /* of a short latency, below its cycles */
    SHORT_CYCLES = UINT32_MAX >> 2 * LOAD_BITS, /* the most that one sample may add to it */
    SETTLE_AFTER = 127,                         /* samples, each of which adds at most 2 to a short counter */
};

struct shared_line {
    struct memory_key key;
    uint64_t snoops; /* the displayed ones */
};

struct selection {
    struct table lines;
    char apart[128]; /* keeps two workers off one cache line */
};

/* What a line probably is. Only LINE_UNSHARED is certain. */
enum line_class {
    LINE_UNSHARED,
    LINE_HIDDEN, /* shared, but left out */
    LINE_SHOWN,
};

/* Two bits for each line's class, by its hash. It is far smaller than a table, and takes no branch to ask. */
struct sieve {
    uint64_t *words;
    size_t mask;
};

struct scanner {
    const struct report *report;
    uint64_t line_mask;
    struct selection *selections; /* by worker; the first takes in the others */
    uint64_t least_snoops;        /* of a line that is shown */
    struct sieve sieve;
    struct gathered *gathered; /* by worker */
    bool by_phys;
};

static struct sieve sieve_new(size_t lines)
{
    size_t words = LEAST_SIEVE_WORDS;
    while (words * 64 < lines * SIEVE_BITS_PER_LINE)
        words *= 2;
    return (struct sieve){ xcalloc(words, sizeof(uint64_t)), words - 1 };
}

static enum line_class sieve_class(struct sieve sieve, struct memory_key line)
{
    uint64_t hash = hash_mix(line.owner, line.offset);
    return sieve.words[hash >> 32 & sieve.mask] >> (hash & 62) & 3;
}

/* Of the lines that share two bits, the highest class counts. */
static void sieve_add(struct sieve sieve, struct memory_key line, enum line_class class)
{
    uint64_t hash = hash_mix(line.owner, line.offset);
    enum line_class before = sieve_class(sieve, line);
    sieve.words[hash >> 32 & sieve.mask] += (uint64_t)(MAX(class, before) - before) << (hash & 62);
}

static uint64_t kind_of(const struct access *access)
{
    return (access->data_src & ~SOURCE_IGNORED_BITS) | (access->addr ? 0 : KIND_NO_ADDRESS);
}

/* The identity of the accessed byte. Returns whether perf would find its mapping: it looks in one address
 * space only, chosen by the CPU's mode. */
static ALWAYS_INLINE bool locate(struct resolver *resolver, const struct access *access, bool by_phys,
                                 struct memory_key *byte)
{
    const struct answer *answer = resolver_ask(resolver, access->pid, access->addr, access->time);
    *byte = (struct memory_key){ answer->owner, access->addr + answer->bias };
    if (by_phys || !access->addr)
        *byte = (struct memory_key){ 0, access->addr ? access->phys : 0 };
    return answer->was_mapped && access->cpumode == answer->cpumode;
}

static bool lacks_line(const struct scanner *scanner, const struct access *access)
{
    return scanner->by_phys && !access->phys;
}

static struct kind_tally *add_kind(const struct scanner *scanner, struct table *kinds, uint64_t kind)
{
    struct kind_tally *tally = TABLE_GET(kinds, struct kind_tally, &kind);
    tally->sample = counters_of_kind(kind);
    for (int i = 0; i < COUNTER_STORED; i++)
        tally->short_sample.stored[i] = (uint8_t)tally->sample.stored[i];
    tally->regions = source_region_bit(kind);
    tally->mean = counters_mean(&tally->sample);
    tally->snoops = counters_get(&tally->sample, scanner->report->snoops);
    return tally;
}

/* Entries are known by their offsets, since tables move as they grow. */
#define ENTRY_OFFSET(table, entry) ((size_t)((char *)(entry) - (table)->entries))
#define ENTRY_AT(table, type, offset) ((type *)(void *)((table)->entries + (offset)))

static NEVER_INLINE uint32_t find_kind(const struct scanner *scanner, struct table *kinds, uint64_t kind)
{
    struct kind_tally *tally = TABLE_FIND(kinds, struct kind_tally, &kind) ?: add_kind(scanner, kinds, kind);
    return (uint32_t)ENTRY_OFFSET(kinds, tally);
}

/* The offset of a kind's tally. There is always a first one, at which recent_kinds point to begin with. */
static ALWAYS_INLINE uint32_t kind_offset(const struct scanner *scanner, struct gathered *gathered,
                                          uint64_t kind)
{
    uint32_t *recent = &gathered->recent_kinds[kind * 0x9e3779b97f4a7c15 >> (64 - RECENT_KIND_BITS)];
    if (UNLIKELY(ENTRY_AT(&gathered->kinds, struct kind_tally, *recent)->key != kind))
        *recent = find_kind(scanner, &gathered->kinds, kind);
    return *recent;
}

static ALWAYS_INLINE struct kind_tally *tally_of(const struct scanner *scanner, struct gathered *gathered,
                                                 uint64_t kind)
{
    size_t offset = kind_offset(scanner, gathered, kind);
    return ENTRY_AT(&gathered->kinds, struct kind_tally, offset);
}

static void add_snoops(struct table *lines, const struct shared_line *parts, size_t count)
{
    TABLE_PREFETCH(lines, struct shared_line, parts, count);
    for (size_t i = 0; i < count; i++)
        TABLE_GET(lines, struct shared_line, &parts[i].key)->snoops += parts[i].snoops;
}

static bool select_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct scanner *scanner = context;
    struct shared_line lines[BATCH_SIZE], *line = lines;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!source_is_snoop(access->data_src) || lacks_line(scanner, access))
            continue;
        const struct kind_tally *kind = tally_of(scanner, &scanner->gathered[worker], kind_of(access));
        if (kind->mean >= MEAN_LOAD)
            continue; /* perf does not count its snoop */
        locate(resolver, access, scanner->by_phys, &line->key);
        line->key.offset &= scanner->line_mask;
        line++->snoops = kind->snoops;
    }
    add_snoops(&scanner->selections[worker].lines, lines, line - lines);
    return true;
}

/* The line of a tally's block. False if that changed between its snoops, or if telling takes more than
 * `*steps` look-ups beyond the first, which are counted off. */
static bool locate_tally(const struct scanner *scanner, struct resolver *resolver,
                         const struct snoop_tally *tally, uint64_t *steps, struct memory_key *line)
{
    uint64_t block = tally->key.block;
    for (uint64_t time = tally->first_time;; --*steps) {
        const struct answer *answer = resolver_ask(resolver, (int32_t)tally->key.pid, block, time);
        struct memory_key now = { answer->owner, (block + answer->bias) & scanner->line_mask };
        if (answer->region.last - block < SNOOP_BLOCK - 1 || answer->bias % SNOOP_BLOCK ||
            (time != tally->first_time && memory_key_compare(now, *line) != 0))
            return false;
        *line = now;
        if (answer->region.until >= tally->last_time)
            return true;
        if (!*steps)
            return false;
        time = answer->region.until + 1;
    }
}

/* Selects from the snoops that were tallied when the trace was opened. False if it takes a pass after all. */
static bool select_tallied(const struct scanner *scanner, const struct snoops *snoops)
{
    const struct trace *trace = scanner->report->trace;
    struct table *lines = &scanner->selections[0].lines;
    struct resolver *resolver = resolver_new(trace->target);
    uint64_t steps = trace->recording->record_counts[PERF_RECORD_SAMPLE] / SAMPLES_PER_STEP;
    bool done = !scanner->by_phys && scanner->report->line_size >= SNOOP_BLOCK;
    for (unsigned worker = 0; worker < snoops->jobs; worker++) {
        TABLE_EACH(struct snoop_tally, tally, &snoops->by_worker[worker].tallies) {
            const struct kind_tally *kind = tally_of(scanner, scanner->gathered, tally->key.data_src);
            struct memory_key line;
            if (kind->mean < MEAN_LOAD &&
                (done = done && locate_tally(scanner, resolver, tally, &steps, &line)))
                TABLE_GET(lines, struct shared_line, &line)->snoops += tally->count * kind->snoops;
        }
    }
    resolver_free(resolver);
    if (!done)
        table_free(lines);
    return done;
}

static void merge_selections(struct scanner *scanner, unsigned jobs)
{
    struct table *lines = &scanner->selections[0].lines;
    for (unsigned worker = 1; worker < jobs; worker++) {
        struct table *part = &scanner->selections[worker].lines;
        for (size_t at = 0; at < part->count; at += BATCH_SIZE)
            add_snoops(lines, TABLE_AT(part, struct shared_line, at), MIN(part->count - at, BATCH_SIZE));
        table_free(part);
    }
    uint64_t snoops = 0;
    TABLE_EACH(struct shared_line, line, lines)
        snoops += line->snoops;
    scanner->least_snoops = MAX((snoops + CUT_OFF - 1) / CUT_OFF, 1);
    if (scanner->report->options.show_all)
        scanner->least_snoops = 0;
    if (scanner->report->options.totals_only)
        scanner->least_snoops = UINT64_MAX;

    struct sieve sieve = scanner->sieve = sieve_new(lines->count);
    if (!scanner->least_snoops) {
        memset(sieve.words, LINE_SHOWN * 0x55, (sieve.mask + 1) * sizeof *sieve.words);
        return;
    }
    TABLE_EACH(struct shared_line, line, lines)
        sieve_add(sieve, line->key, line->snoops < scanner->least_snoops ? LINE_HIDDEN : LINE_SHOWN);
}

int first_sample_compare(const struct first_sample *a, const struct first_sample *b)
{
    return COMPARE(a->time, b->time) ?: COMPARE(a->addr, b->addr) ?: COMPARE(a->ip, b->ip) ?:
           COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->cpumode, b->cpumode);
}

/* Keys are made of whole words: reading one back that was written in halves stalls the CPU. */
static uint64_t pair(uint32_t upper, uint32_t lower)
{
    return (uint64_t)upper << 32 | lower;
}

/* Fills in all but the byte. */
static void complete_key(unsigned coalesce, struct resolver *resolver, const struct access *access,
                         struct row_key *key)
{
    key->task = pair(coalesce & COALESCE_PID ? access->pid : 0, coalesce & COALESCE_TID ? access->tid : 0);
    key->code = coalesce & COALESCE_CODE ? access->ip : 0;
    if (UNLIKELY((coalesce & (COALESCE_CODE | COALESCE_OBJECT)) == COALESCE_OBJECT)) {
        const struct image *image = resolver_place(resolver, access->pid, access->ip, access->time).image;
        key->code = image ? image->index + 1 : 0;
    }
}

/* The entry with a key, which is added to the list at `head` if it is new. */
#define LISTED_ENTRY(table, type, key, head)        \
    ({                                              \
        size_t before_ = (table)->count;            \
        type *entry_ = TABLE_GET(table, type, key); \
        if ((table)->count > before_) {             \
            entry_->next = *(head);                 \
            *(head) = (uint32_t)(table)->count;     \
        }                                           \
        entry_;                                     \
    })

static void gather_chain(struct gathered *gathered, struct partial_row *row, const struct access *access)
{
    size_t size = access->chain_length * sizeof *access->chain;
    uint64_t key[] = { pair(TABLE_INDEX(&gathered->rows, row), access->pid),
                       hash_bytes(access->chain, size) };
    struct call_chain *chain = &LISTED_ENTRY(&gathered->chains, struct row_chain, key, &row->chains)->chain;
    if (!chain->words)
        *chain = (struct call_chain){ arena_copy(&gathered->arena, access->chain, size), access->chain_length,
                                      access->pid, access->time };
    chain->time = MIN(chain->time, access->time);
    chain->period += access->period;
}

static void gather_node(const struct report *report, struct gathered *gathered, struct partial_row *row,
                        int32_t cpu, const struct kind_tally *kind)
{
    int position = cpu < 0 ? 0 : target_cpu_node(report->trace->target, cpu); /* as perf has it */
    uint64_t key = pair(TABLE_INDEX(&gathered->rows, row), position);
    struct row_node *node = LISTED_ENTRY(&gathered->nodes, struct row_node, &key, &row->nodes);
    node->snoops += kind->snoops;
    node->stores += kind->sample.stored[COUNTER_STORES];
}

static NEVER_INLINE void settle_counters(struct partial_row *row)
{
    for (int i = 0; i < COUNTER_STORED; i++)
        row->counters.stored[i] += row->recent.stored[i];
    row->recent = (struct short_counters){ { 0 } };
    for (size_t mean = 0; mean < ARRAY_SIZE(row->latencies); mean++) {
        row->latencies[mean].loads += row->short_latencies[mean] % (1U << LOAD_BITS);
        row->latencies[mean].cycles += row->short_latencies[mean] >> LOAD_BITS;
        row->short_latencies[mean] = 0;
    }
}

static void settle_row(struct partial_row *row)
{
    settle_counters(row);
    BITSET_EACH(cpu, (&(struct bitset){ row->low_cpus, ARRAY_SIZE(row->low_cpus) }))
        bitset_add(&row->cpus, cpu);
}

static void count_sample(struct partial_row *row, const struct kind_tally *kind, uint64_t cycles)
{
    if (UNLIKELY(cycles > SHORT_CYCLES)) {
        row->latencies[kind->mean].cycles += cycles;
        cycles = 0;
    }
    row->short_latencies[kind->mean] += (uint32_t)cycles << LOAD_BITS | 1;
    uint8_t samples = row->recent.stored[COUNTER_SAMPLES];
    row->recent.stored += kind->short_sample.stored;
    if (UNLIKELY(samples + 1 == SETTLE_AFTER))
        settle_counters(row);
}

static NEVER_INLINE void consider_first(struct partial_row *row, const struct access *access)
{
    struct first_sample first = { access->time, access->addr, access->ip,
                                  access->pid,  access->tid,  access->cpumode };
    bool is_new = !row->recent.stored[COUNTER_SAMPLES] && !row->counters.stored[COUNTER_SAMPLES];
    if (is_new || first_sample_compare(&first, &row->first) < 0)
        row->first = first;
}

static void gather_row(const struct scanner *scanner, struct gathered *gathered, struct partial_row *row,
                       const struct access *access, const struct kind_tally *kind)
{
    if (UNLIKELY(access->time <= row->first.time))
        consider_first(row, access);
    row->last_time = MAX(row->last_time, access->time);
    row->period += access->period;
    row->regions |= kind->regions;
    count_sample(row, kind, access->cost);
    if ((uint32_t)access->cpu < LOW_CPUS)
        row->low_cpus[(uint32_t)access->cpu / 64] |= UINT64_C(1) << (uint32_t)access->cpu % 64;
    else if (access->cpu >= 0)
        bitset_add(&row->cpus, access->cpu);
    if (scanner->report->options.node_shares)
        gather_node(scanner->report, gathered, row, access->cpu, kind);

    uint64_t line = access->phys & scanner->line_mask;
    if (UNLIKELY((line | 1) != row->last_physical_line && access->phys)) {
        uint64_t key[] = { TABLE_INDEX(&gathered->rows, row), line };
        LISTED_ENTRY(&gathered->physical_lines, struct row_physical_line, key, &row->physical_lines);
        row->last_physical_line = line | 1;
    }
    if (access->chain_length)
        gather_chain(gathered, row, access);
}

/* The samples of a batch, and which of them need more than a tally. */
struct sifted {
    struct located {
        struct memory_key byte;
        size_t kind; /* the offset of its tally */
        const struct access *access;
    } samples[BATCH_SIZE];
    const struct located *hidden[BATCH_SIZE], *shown[BATCH_SIZE]; /* by the sieve's class */
    size_t hidden_count, shown_count;
};
_Static_assert((int)BATCH_SIZE <= TABLE_BATCH, "they are looked up at once");

static struct memory_key line_at(uint64_t line_mask, struct memory_key byte)
{
    return (struct memory_key){ byte.owner, byte.offset & line_mask };
}

/* Tallies the samples. Returns the end of those that have a line. */
static ALWAYS_INLINE struct located *tally_each(const struct scanner *scanner, struct gathered *gathered,
                                                struct resolver *resolver, const struct access *accesses,
                                                size_t count, bool by_phys, struct located *sample)
{
    for (const struct access *access = accesses; access < accesses + count; access++) {
        sample->access = access;
        sample->kind = kind_offset(scanner, gathered, kind_of(access));
        struct kind_tally *kind = ENTRY_AT(&gathered->kinds, struct kind_tally, sample->kind);
        kind->count++;
        struct memory_key byte;
        if (UNLIKELY(!locate(resolver, access, by_phys, &byte) ||
                     !resolver_ask(resolver, access->pid, access->ip, access->time)->was_mapped))
            kind->unmapped++;
        if (by_phys && !access->phys)
            gathered->without_phys++;
        else
            sample++->byte = byte;
    }
    return sample;
}

static NEVER_INLINE struct located *tally_samples(const struct scanner *scanner, struct gathered *gathered,
                                                  struct resolver *resolver, const struct access *accesses,
                                                  size_t count, struct located *samples)
{
    return scanner->by_phys ? tally_each(scanner, gathered, resolver, accesses, count, true, samples)
                            : tally_each(scanner, gathered, resolver, accesses, count, false, samples);
}

/* Without a branch: the classes cannot be predicted. */
static NEVER_INLINE void sift(struct sieve sieve, uint64_t line_mask, struct sifted *sifted,
                              const struct located *end)
{
    size_t hidden = 0, shown = 0;
    for (const struct located *sample = sifted->samples; sample < end; sample++) {
        enum line_class class = sieve_class(sieve, line_at(line_mask, sample->byte));
        sifted->hidden[hidden] = sifted->shown[shown] = sample;
        hidden += class & LINE_HIDDEN;
        shown += class / LINE_SHOWN;
    }
    sifted->hidden_count = hidden;
    sifted->shown_count = shown;
}

static NEVER_INLINE void count_hidden(const struct scanner *scanner, struct gathered *gathered,
                                      const struct located *const *samples, size_t count)
{
    struct memory_key lines[BATCH_SIZE];
    uint32_t numbers[BATCH_SIZE];
    for (size_t i = 0; i < count; i++)
        lines[i] = line_at(scanner->line_mask, samples[i]->byte);
    TABLE_FIND_EACH(&scanner->selections[0].lines, struct shared_line, lines, count, numbers);
    for (size_t i = 0; i < count; i++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all `count` are filled */
        ENTRY_AT(&gathered->kinds, struct kind_tally, samples[i]->kind)->hidden += numbers[i] != 0;
}

/* The row's index plus one, or 0 if the line is not shown after all. */
static NEVER_INLINE uint32_t add_row(const struct scanner *scanner, struct gathered *gathered,
                                     const struct row_key *key, size_t kind)
{
    struct memory_key wanted = line_at(scanner->line_mask, key->byte);
    const struct shared_line *line = TABLE_FIND(&scanner->selections[0].lines, struct shared_line, &wanted);
    if ((line ? line->snoops : 0) < scanner->least_snoops) {
        ENTRY_AT(&gathered->kinds, struct kind_tally, kind)->hidden += line != NULL;
        return 0;
    }
    struct partial_row *row = TABLE_GET(&gathered->rows, struct partial_row, key);
    row->first.time = UINT64_MAX; /* no sample has been added yet */
    row->on_shared_line = line;
    return (uint32_t)TABLE_INDEX(&gathered->rows, row) + 1;
}

/* Gives each sample the number of its row, as add_row does. */
static NEVER_INLINE void find_rows(const struct scanner *scanner, struct gathered *gathered,
                                   struct resolver *resolver, const struct located *const *samples,
                                   size_t count, uint32_t *rows)
{
    struct row_key keys[BATCH_SIZE];
    unsigned coalesce = scanner->report->options.coalesce;
    for (size_t i = 0; i < count; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): all `count` are filled */
        keys[i].byte = samples[i]->byte;
        complete_key(coalesce, resolver, samples[i]->access, &keys[i]);
    }
    TABLE_FIND_EACH(&gathered->rows, struct partial_row, keys, count, rows);
    for (size_t i = 0; i < count; i++)
        if (UNLIKELY(!rows[i]))
            rows[i] = add_row(scanner, gathered, &keys[i], samples[i]->kind);
}

/* In short loops and not one long one, so that the CPU overlaps the cache misses of several samples. */
static bool gather_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct scanner *scanner = context;
    struct gathered *gathered = &scanner->gathered[worker];
    struct sifted sifted;
    sift(scanner->sieve, scanner->line_mask, &sifted,
         tally_samples(scanner, gathered, resolver, accesses, count, sifted.samples));
    count_hidden(scanner, gathered, sifted.hidden, sifted.hidden_count);
    uint32_t rows[BATCH_SIZE];
    find_rows(scanner, gathered, resolver, sifted.shown, sifted.shown_count, rows);
    for (size_t i = 0; i < sifted.shown_count; i++)
        if (rows[i])
            gather_row(scanner, gathered, TABLE_AT(&gathered->rows, struct partial_row, rows[i] - 1),
                       sifted.shown[i]->access,
                       ENTRY_AT(&gathered->kinds, struct kind_tally, sifted.shown[i]->kind));
    return true;
}

bool report_scan(struct report *report, struct gathered *by_worker, struct error *error)
{
    struct trace *trace = report->trace;
    AUTO_FREE struct selection *selections = xcalloc(trace->jobs, sizeof *selections);
    struct scanner scanner = { report, ~(uint64_t)(report->line_size - 1), selections, .gathered = by_worker,
                               report->options.by_phys };
    struct scan select = { "selecting", select_batch, &scanner, .snoops_only = true };
    struct scan gather = { "counting", gather_batch, &scanner,
                           .chains = report->options.call_order != CALLS_NONE, .chains_as_recorded = true };

    for (unsigned worker = 0; worker < trace->jobs; worker++)
        add_kind(&scanner, &by_worker[worker].kinds, 0);
    bool selected = trace->snoops && select_tallied(&scanner, trace->snoops);
    snoops_free(trace->snoops);
    trace->snoops = NULL;
    bool done = selected || trace_scan(trace, &select, error);
    merge_selections(&scanner, trace->jobs);
    report->shared_line_count = selections[0].lines.count;
    done = done && trace_scan(trace, &gather, error);

    for (unsigned worker = 0; worker < trace->jobs; worker++)
        TABLE_EACH(struct partial_row, row, &by_worker[worker].rows)
            settle_row(row);
    table_free(&selections[0].lines);
    free(scanner.sieve.words);
    return done;
}

void gathered_free(struct gathered *gathered)
{
    TABLE_EACH(struct partial_row, row, &gathered->rows)
        bitset_free(&row->cpus);
    table_free(&gathered->kinds);
    table_free(&gathered->rows);
    table_free(&gathered->nodes);
    table_free(&gathered->physical_lines);
    table_free(&gathered->chains);
    arena_free(&gathered->arena);
}
