#include "analysis/report_scan.h"

#include "base/bounds.h"

/* A line is shown if it has one in so many of the displayed snoops. */
enum {
    CUT_OFF = 1000
};

struct shared_line {
    struct memory_key key;
    uint64_t snoops; /* the displayed ones */
};

/* What one sample of a kind adds to the shared lines. */
struct snoop_kind {
    uint64_t key;
    bool known, shares;
    uint8_t snoops;
};

struct selection {
    struct table lines, kinds;
    char apart[128]; /* keeps two workers off one cache line */
};

struct scanner {
    const struct report *report;
    uint64_t line_mask;
    struct selection *selections; /* by worker; the first takes in the others */
    uint64_t least_snoops;        /* of a line that is shown */
    struct gathered *gathered;    /* by worker */
};

static uint64_t kind_of(const struct access *access)
{
    return (access->data_src & ~SOURCE_IGNORED_BITS) | (access->addr ? 0 : KIND_NO_ADDRESS);
}

/* The identity of the accessed byte. Returns whether perf would find its mapping. */
static bool locate(const struct scanner *scanner, struct resolver *resolver, const struct access *access,
                   struct memory_key *byte)
{
    const struct mapping *mapping = resolver_memory(resolver, access->pid, access->addr, access->time, byte);
    if (scanner->report->options.by_phys || !access->addr)
        *byte = (struct memory_key){ 0, access->addr ? access->phys : 0 };
    /* perf looks in one address space only, chosen by the CPU's mode. */
    bool in_kernel = resolver_is_kernel(resolver, access->addr);
    if (access->cpumode != (in_kernel ? PERF_RECORD_MISC_KERNEL : PERF_RECORD_MISC_USER))
        return false;
    return mapping || resolver_was_mapped(resolver, access->pid, access->addr, access->time);
}

static bool lacks_line(const struct scanner *scanner, const struct access *access)
{
    return scanner->report->options.by_phys && !access->phys;
}

static const struct snoop_kind *classify(struct table *kinds, uint64_t kind, enum counter displayed)
{
    struct snoop_kind *entry = TABLE_GET(kinds, struct snoop_kind, &kind);
    if (!entry->known) {
        struct counters sample = counters_of_kind(kind);
        entry->known = true;
        entry->shares = counters_get(&sample, COUNTER_HITM) || counters_get(&sample, COUNTER_PEER);
        entry->snoops = counters_get(&sample, displayed);
    }
    return entry;
}

static bool select_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct scanner *scanner = context;
    struct selection *selection = &scanner->selections[worker];
    for (const struct access *access = accesses; access < accesses + count; access++) {
        if (!source_is_snoop(access->data_src) || lacks_line(scanner, access))
            continue;
        const struct snoop_kind *kind = classify(&selection->kinds, kind_of(access), scanner->report->snoops);
        if (!kind->shares)
            continue;
        struct memory_key line;
        locate(scanner, resolver, access, &line);
        line.offset &= scanner->line_mask;
        TABLE_GET(&selection->lines, struct shared_line, &line)->snoops += kind->snoops;
    }
    return true;
}

static void merge_selections(struct scanner *scanner, unsigned jobs)
{
    struct table *lines = &scanner->selections[0].lines;
    for (unsigned worker = 1; worker < jobs; worker++) {
        TABLE_EACH(struct shared_line, line, &scanner->selections[worker].lines)
            TABLE_GET(lines, struct shared_line, &line->key)->snoops += line->snoops;
        table_free(&scanner->selections[worker].lines);
    }
    uint64_t snoops = 0;
    TABLE_EACH(struct shared_line, line, lines)
        snoops += line->snoops;
    scanner->least_snoops = MAX((snoops + CUT_OFF - 1) / CUT_OFF, 1);
    if (scanner->report->options.show_all)
        scanner->least_snoops = 0;
    if (scanner->report->options.totals_only)
        scanner->least_snoops = UINT64_MAX;
}

int first_sample_compare(const struct first_sample *a, const struct first_sample *b)
{
    return COMPARE(a->time, b->time) ?: COMPARE(a->addr, b->addr) ?: COMPARE(a->ip, b->ip) ?:
           COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid) ?: COMPARE(a->cpumode, b->cpumode);
}

static struct row_key row_key_of(unsigned coalesce, struct resolver *resolver, const struct access *access,
                                 struct memory_key byte)
{
    struct row_key key = {
        .byte = byte,
        .pid = coalesce & COALESCE_PID ? access->pid : 0,
        .tid = coalesce & COALESCE_TID ? access->tid : 0,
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
    struct row_chain wanted = {
        .key = { hash_bytes(access->chain, size), TABLE_INDEX(&gathered->rows, row), access->pid },
    };
    struct call_chain *chain =
        &LISTED_ENTRY(&gathered->chains, struct row_chain, &wanted.key, &row->chains)->chain;
    if (!chain->words)
        *chain = (struct call_chain){ arena_copy(&gathered->arena, access->chain, size), access->chain_length,
                                      access->pid, access->time };
    chain->time = MIN(chain->time, access->time);
    chain->period += access->period;
}

static void gather_row(const struct scanner *scanner, struct gathered *gathered, struct partial_row *row,
                       const struct access *access, uint64_t kind)
{
    if (!row->tallies || access->time <= row->first.time) {
        struct first_sample first = {
            access->time, access->addr, access->ip, access->pid, access->tid, access->cpumode,
        };
        if (!row->tallies || first_sample_compare(&first, &row->first) < 0)
            row->first = first;
    }
    row->last_time = MAX(row->last_time, access->time);
    row->period += access->period;

    uint32_t index = TABLE_INDEX(&gathered->rows, row);
    struct row_tally wanted = { .key = { kind, index } };
    if (access->cpu >= 0 && access->cpu < MAX_CPUS) {
        bitset_add(&row->cpus, access->cpu);
        wanted.key.node = target_cpu_node(scanner->report->trace->target, access->cpu);
    }
    struct row_tally *tally = LISTED_ENTRY(&gathered->tallies, struct row_tally, &wanted.key, &row->tallies);
    tally->count++;
    tally->cycles += access->cost;

    uint64_t physical[] = { index, access->phys & scanner->line_mask };
    if (access->phys && (physical[1] != row->last_physical_line || !row->physical_lines)) {
        LISTED_ENTRY(&gathered->physical_lines, struct row_physical_line, physical, &row->physical_lines);
        row->last_physical_line = physical[1];
    }
    if (access->chain_length)
        gather_chain(gathered, row, access);
}

static bool gather_batch(void *context, unsigned worker, struct resolver *resolver,
                         const struct access *accesses, size_t count)
{
    const struct scanner *scanner = context;
    struct gathered *gathered = &scanner->gathered[worker];
    for (const struct access *access = accesses; access < accesses + count; access++) {
        struct memory_key byte;
        uint64_t kind = kind_of(access);
        if (!locate(scanner, resolver, access, &byte) ||
            !resolver_was_mapped(resolver, access->pid, access->ip, access->time))
            kind |= KIND_UNMAPPED;

        struct memory_key key = { byte.owner, byte.offset & scanner->line_mask };
        bool lineless = lacks_line(scanner, access);
        const struct shared_line *line =
            lineless ? NULL : TABLE_FIND(&scanner->selections[0].lines, struct shared_line, &key);
        kind |= line ? KIND_SHARED_LINE : 0;
        gathered->without_phys += lineless;

        if (lineless || (line ? line->snoops : 0) < scanner->least_snoops) {
            TABLE_GET(&gathered->kinds, struct kind_tally, &kind)->count++;
        } else {
            struct row_key row = row_key_of(scanner->report->options.coalesce, resolver, access, byte);
            gather_row(scanner, gathered, TABLE_GET(&gathered->rows, struct partial_row, &row), access, kind);
        }
    }
    return true;
}

bool report_scan(struct report *report, struct gathered *by_worker, struct error *error)
{
    struct trace *trace = report->trace;
    AUTO_FREE struct selection *selections = xcalloc(trace->jobs, sizeof *selections);
    struct scanner scanner = { report, ~(uint64_t)(report->line_size - 1), selections,
                               .gathered = by_worker };
    struct scan select = { "selecting", select_batch, &scanner };
    struct scan gather = { "counting", gather_batch, &scanner,
                           .chains = report->options.call_order != CALLS_NONE };

    bool done = trace_scan(trace, &select, error);
    merge_selections(&scanner, trace->jobs);
    report->shared_line_count = selections[0].lines.count;
    done = done && trace_scan(trace, &gather, error);

    table_free(&selections[0].lines);
    for (unsigned worker = 0; worker < trace->jobs; worker++)
        table_free(&selections[worker].kinds);
    return done;
}

void gathered_free(struct gathered *gathered)
{
    TABLE_EACH(struct partial_row, row, &gathered->rows)
        bitset_free(&row->cpus);
    table_free(&gathered->kinds);
    table_free(&gathered->rows);
    table_free(&gathered->tallies);
    table_free(&gathered->physical_lines);
    table_free(&gathered->chains);
    arena_free(&gathered->arena);
}
