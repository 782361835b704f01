#include "report/scan.h"

enum {
    CUT_OFF = 1000, /* a line is shown if it has one in so many of the displayed snoops */
    SIEVE_BITS_PER_LINE = 8,
    SETTLE_AFTER = 1024, /* samples, each of which adds at most 2 to a short counter */
};

struct shared_line {
    struct memory_key key;
    uint64_t snoops; /* the displayed ones */
};

struct selection {
    struct table lines;
    char apart[128]; /* keeps two workers off one cache line */
};

/* A set of lines that may also hold some that were never added. It is far smaller than a table of them, and
 * takes no branch to ask. */
struct sieve {
    uint64_t *words;
    size_t mask;
};

struct scanner {
    const struct report *report;
    uint64_t line_mask;
    struct selection *selections; /* by worker; the first takes in the others */
    uint64_t least_snoops;        /* of a line that is shown */
    struct sieve hidden, shown;   /* the shared lines that are left out, and the lines that are not */
    struct gathered *gathered;    /* by worker */
    bool by_phys;
};

static struct sieve sieve_new(size_t lines)
{
    size_t words = 64;
    while (words * 64 < lines * SIEVE_BITS_PER_LINE)
        words *= 2;
    return (struct sieve){ xcalloc(words, sizeof(uint64_t)), words - 1 };
}

static uint64_t hash_line(struct memory_key line)
{
    return hash_mix(hash_mix(0, line.owner), line.offset);
}

static void sieve_add(struct sieve sieve, uint64_t hash)
{
    sieve.words[hash / 64 & sieve.mask] |= UINT64_C(1) << hash % 64;
}

static bool sieve_has(struct sieve sieve, uint64_t hash)
{
    return sieve.words[hash / 64 & sieve.mask] >> hash % 64 & 1;
}

static uint64_t kind_of(const struct access *access)
{
    return (access->data_src & ~SOURCE_IGNORED_BITS) | (access->addr ? 0 : KIND_NO_ADDRESS);
}

/* The identity of the accessed byte. Returns whether perf would find its mapping: it looks in one address
 * space only, chosen by the CPU's mode. */
static ALWAYS_INLINE bool locate(const struct scanner *scanner, struct resolver *resolver,
                                 const struct access *access, struct memory_key *byte)
{
    const struct answer *answer = resolver_ask(resolver, access->pid, access->addr, access->time);
    *byte = (struct memory_key){ answer->owner, access->addr + answer->bias };
    if (scanner->by_phys || !access->addr)
        *byte = (struct memory_key){ 0, access->addr ? access->phys : 0 };
    return answer->was_mapped &
           (access->cpumode == (answer->in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER));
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
        tally->short_sample.stored[i] = (uint16_t)tally->sample.stored[i];
    tally->regions = source_region_bit(kind);
    tally->mean = counters_mean(&tally->sample);
    tally->snoops = counters_get(&tally->sample, scanner->report->snoops);
    return tally;
}

static ALWAYS_INLINE struct kind_tally *tally_of(const struct scanner *scanner, struct table *kinds,
                                                 uint64_t kind)
{
    return TABLE_FIND(kinds, struct kind_tally, &kind) ?: add_kind(scanner, kinds, kind);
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
        const struct kind_tally *kind = tally_of(scanner, &scanner->gathered[worker].kinds, kind_of(access));
        if (kind->mean >= MEAN_LOAD)
            continue; /* perf does not count its snoop */
        locate(scanner, resolver, access, &line->key);
        line->key.offset &= scanner->line_mask;
        line++->snoops = kind->snoops;
    }
    add_snoops(&scanner->selections[worker].lines, lines, line - lines);
    return true;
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

    scanner->hidden = sieve_new(lines->count);
    scanner->shown = sieve_new((size_t)4 * CUT_OFF);
    TABLE_EACH(struct shared_line, line, lines)
        sieve_add(line->snoops < scanner->least_snoops ? scanner->hidden : scanner->shown,
                  hash_line(line->key));
    if (!scanner->least_snoops)
        memset(scanner->shown.words, 0xff, (scanner->shown.mask + 1) * sizeof *scanner->shown.words);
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

static struct row_key row_key_of(unsigned coalesce, struct resolver *resolver, const struct access *access,
                                 struct memory_key byte)
{
    struct row_key key = {
        .byte = byte,
        .task = pair(coalesce & COALESCE_PID ? access->pid : 0, coalesce & COALESCE_TID ? access->tid : 0),
    };
    if (coalesce & COALESCE_CODE) {
        key.code = access->ip;
    } else if (coalesce & COALESCE_OBJECT) {
        const struct image *image = resolver_place(resolver, access->pid, access->ip, access->time).image;
        key.code = image ? image->index + 1 : 0;
    }
    return key;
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

static void settle_counters(struct partial_row *row)
{
    for (int i = 0; i < COUNTER_STORED; i++)
        row->counters.stored[i] += row->recent.stored[i];
    row->recent = (struct short_counters){ 0 };
}

static void count_sample(struct partial_row *restrict row, const struct short_counters *restrict sample)
{
    for (size_t i = 0; i < ARRAY_SIZE(sample->stored); i++)
        row->recent.stored[i] += sample->stored[i];
    if (row->recent.stored[COUNTER_SAMPLES] == SETTLE_AFTER)
        settle_counters(row);
}

static void gather_row(const struct scanner *scanner, struct gathered *gathered, struct partial_row *row,
                       const struct access *access, const struct kind_tally *kind)
{
    bool is_new = !row->recent.stored[COUNTER_SAMPLES] && !row->counters.stored[COUNTER_SAMPLES];
    if (is_new || access->time <= row->first.time) {
        struct first_sample first = {
            access->time, access->addr, access->ip, access->pid, access->tid, access->cpumode,
        };
        if (is_new || first_sample_compare(&first, &row->first) < 0)
            row->first = first;
    }
    row->last_time = MAX(row->last_time, access->time);
    row->period += access->period;
    row->regions |= kind->regions;
    row->latencies[kind->mean].loads++;
    row->latencies[kind->mean].cycles += access->cost;
    count_sample(row, &kind->short_sample);
    if (access->cpu >= 0)
        bitset_add(&row->cpus, access->cpu);
    if (scanner->report->options.node_shares)
        gather_node(scanner->report, gathered, row, access->cpu, kind);

    uint64_t line = access->phys & scanner->line_mask;
    if (access->phys && (line != row->last_physical_line || !row->physical_lines)) {
        uint64_t key[] = { TABLE_INDEX(&gathered->rows, row), line };
        LISTED_ENTRY(&gathered->physical_lines, struct row_physical_line, key, &row->physical_lines);
        row->last_physical_line = line;
    }
    if (access->chain_length)
        gather_chain(gathered, row, access);
}

/* Entries are known by their offsets, since tables move as they grow. */
#define ENTRY_OFFSET(table, entry) ((size_t)((char *)(entry) - (table)->entries))
#define ENTRY_AT(table, type, offset) ((type *)(void *)((table)->entries + (offset)))

/* The samples of a batch that need more than a tally. */
struct line_candidates {
    struct hidden {
        struct memory_key line;
        size_t kind;
    } hidden[BATCH_SIZE]; /* likely on a shared line that is not shown */
    struct shown {
        struct row_key key;
        const struct access *access;
        size_t kind, row;
    } shown[BATCH_SIZE]; /* likely on one that is */
    size_t hidden_count, shown_count;
};

/* Tallies the samples, and picks the candidates without a branch: which they are cannot be predicted. */
static void tally_samples(const struct scanner *scanner, struct gathered *gathered, struct resolver *resolver,
                          const struct access *accesses, size_t count, struct line_candidates *candidates)
{
    struct hidden *hidden = candidates->hidden;
    struct shown *shown = candidates->shown;
    for (const struct access *access = accesses; access < accesses + count; access++) {
        struct memory_key byte;
        bool mapped = locate(scanner, resolver, access, &byte);
        mapped &= resolver_ask(resolver, access->pid, access->ip, access->time)->was_mapped;
        struct kind_tally *kind =
            tally_of(scanner, &gathered->kinds, kind_of(access) | KIND_UNMAPPED * !mapped);
        kind->count++;
        if (UNLIKELY(lacks_line(scanner, access))) {
            gathered->without_phys++;
            continue;
        }
        struct memory_key line = { byte.owner, byte.offset & scanner->line_mask };
        hidden->line = line;
        shown->key.byte = byte;
        shown->access = access;
        hidden->kind = shown->kind = ENTRY_OFFSET(&gathered->kinds, kind);
        bool may_be_shown = sieve_has(scanner->shown, hash_line(line));
        hidden += sieve_has(scanner->hidden, hash_line(line)) & !may_be_shown;
        shown += may_be_shown;
    }
    candidates->hidden_count = hidden - candidates->hidden;
    candidates->shown_count = shown - candidates->shown;
}

static void count_hidden(const struct table *lines, struct gathered *gathered, const struct hidden *samples,
                         size_t count)
{
    TABLE_PREFETCH(lines, struct shared_line, samples, count);
    for (const struct hidden *sample = samples; sample < samples + count; sample++)
        /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): all `count` are filled */
        ENTRY_AT(&gathered->kinds, struct kind_tally, sample->kind)->hidden +=
            TABLE_FIND(lines, struct shared_line, &sample->line) != NULL;
}

/* NULL if the line is not shown after all. */
static struct partial_row *add_row(const struct scanner *scanner, struct gathered *gathered,
                                   const struct shown *sample)
{
    struct memory_key key = { sample->key.byte.owner, sample->key.byte.offset & scanner->line_mask };
    const struct shared_line *line = TABLE_FIND(&scanner->selections[0].lines, struct shared_line, &key);
    if ((line ? line->snoops : 0) < scanner->least_snoops) {
        ENTRY_AT(&gathered->kinds, struct kind_tally, sample->kind)->hidden += line != NULL;
        return NULL;
    }
    struct partial_row *row = TABLE_GET(&gathered->rows, struct partial_row, &sample->key);
    row->on_shared_line = line;
    return row;
}

/* Keeps the samples whose lines are shown, gives each its row, and returns their number. */
static size_t find_rows(const struct scanner *scanner, struct gathered *gathered, struct resolver *resolver,
                        struct shown *samples, size_t count)
{
    for (struct shown *sample = samples; sample < samples + count; sample++)
        sample->key =
            row_key_of(scanner->report->options.coalesce, resolver, sample->access, sample->key.byte);
    TABLE_PREFETCH(&gathered->rows, struct partial_row, samples, count);
    size_t kept = 0;
    for (const struct shown *sample = samples; sample < samples + count; sample++) {
        struct partial_row *row = TABLE_FIND(&gathered->rows, struct partial_row, &sample->key);
        if (!row && !(row = add_row(scanner, gathered, sample)))
            continue;
        samples[kept].access = sample->access;
        samples[kept].kind = sample->kind;
        samples[kept++].row = ENTRY_OFFSET(&gathered->rows, row);
    }
    return kept;
}

/* In short loops and not one long one, so that the CPU overlaps the cache misses of several samples. */
static bool gather_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct scanner *scanner = context;
    struct gathered *gathered = &scanner->gathered[worker];
    struct line_candidates candidates;
    tally_samples(scanner, gathered, resolver, accesses, count, &candidates);
    count_hidden(&scanner->selections[0].lines, gathered, candidates.hidden, candidates.hidden_count);
    count = find_rows(scanner, gathered, resolver, candidates.shown, candidates.shown_count);
    for (const struct shown *sample = candidates.shown; sample < candidates.shown + count; sample++)
        gather_row(scanner, gathered, ENTRY_AT(&gathered->rows, struct partial_row, sample->row),
                   sample->access, ENTRY_AT(&gathered->kinds, struct kind_tally, sample->kind));
    return true;
}

bool report_scan(struct report *report, struct gathered *by_worker, struct error *error)
{
    struct trace *trace = report->trace;
    AUTO_FREE struct selection *selections = xcalloc(trace->jobs, sizeof *selections);
    struct scanner scanner = { report, ~(uint64_t)(report->line_size - 1), selections, .gathered = by_worker,
                               report->options.by_phys };
    struct scan select = { "selecting", select_batch, &scanner, .wanted_sources = SOURCE_SNOOP_BITS };
    struct scan gather = { "counting", gather_batch, &scanner,
                           .chains = report->options.call_order != CALLS_NONE, .chains_as_recorded = true };

    bool done = trace_scan(trace, &select, error);
    merge_selections(&scanner, trace->jobs);
    report->shared_line_count = selections[0].lines.count;
    done = done && trace_scan(trace, &gather, error);

    for (unsigned worker = 0; worker < trace->jobs; worker++)
        TABLE_EACH(struct partial_row, row, &by_worker[worker].rows)
            settle_counters(row);
    table_free(&selections[0].lines);
    free(scanner.hidden.words);
    free(scanner.shown.words);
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
