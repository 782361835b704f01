#include "report/scan.h"

#include "base/text.h"

#include <inttypes.h>

/* A worker's share of a row. */
struct part {
    const struct partial_row *row;
    const struct gathered *gathered;
};

struct known_code {
    struct {
        uint64_t image, offset;
    } key;
    bool known;
    struct symbol symbol;
    const char *source_line;
};

struct builder {
    struct report *report;
    struct resolver *resolver;
    struct call_builder calls;
    struct table code;
    uint64_t overlapping; /* samples that count in two levels */
    uint64_t without_phys;

    /* Of the row, and the line, that is being put together. */
    VEC(struct call_chain) chains;
    struct physical_lines {
        VEC(uint64_t) list;
    } row_physical, line_physical;
};

#define LIST_EACH(type, entry, table, head)                                            \
    for (const type *entry = (head) ? TABLE_AT(table, type, (head) - 1) : NULL; entry; \
         entry = entry->next ? TABLE_AT(table, type, entry->next - 1) : NULL)

static void count_totals(struct builder *builder, const struct gathered *gathered)
{
    TABLE_EACH(struct kind_tally, tally, &gathered->kinds) {
        counters_add(&builder->report->total, &tally->sample, tally->count - tally->unmapped);
        struct report_counters unmapped = counters_of_kind(tally->key | KIND_UNMAPPED);
        counters_add(&builder->report->total, &unmapped, tally->unmapped);
        counters_add(&builder->report->shared, &tally->sample, tally->hidden);
        if (counters_get(&tally->sample, COUNTER_RECORDS) > 1)
            builder->overlapping += tally->count;
    }
    builder->without_phys += gathered->without_phys;
}

static struct node_share *node_share(struct report_row *row, int position)
{
    size_t at = 0;
    while (at < row->nodes.count && row->nodes.items[at].position < position)
        at++;
    if (at == row->nodes.count || row->nodes.items[at].position != position) {
        VEC_PUSH(&row->nodes, (struct node_share){ 0 });
        struct node_share *share = &row->nodes.items[at];
        memmove(share + 1, share, (row->nodes.count - 1 - at) * sizeof *share);
        *share = (struct node_share){ position };
    }
    return &row->nodes.items[at];
}

static void share_among_nodes(const struct target *target, struct report_row *row, const struct part *parts,
                              size_t count)
{
    for (const struct part *part = parts; part < parts + count; part++) {
        bitset_merge(&row->cpus, &part->row->cpus);
        LIST_EACH(struct row_node, node, &part->gathered->nodes, part->row->nodes) {
            if ((int32_t)node->key < 0)
                continue;
            struct node_share *share = node_share(row, (int32_t)node->key);
            share->snoops += node->snoops;
            share->stores += node->stores;
        }
    }
    int previous = -1;
    BITSET_EACH(cpu, &row->cpus) {
        int position = target_cpu_node(target, (int32_t)cpu);
        if (position >= 0 && position != previous)
            node_share(row, position);
        previous = position;
    }
    if (!row->cpus.word_count)
        row->nodes.count = 0;
}

static void average_latencies(struct report_row *row, const struct part *parts, size_t count)
{
    for (int mean = 0; mean < MEAN_COUNT; mean++) {
        struct latency sum = { 0 };
        for (const struct part *part = parts; part < parts + count; part++) {
            sum.loads += part->row->latencies[mean].loads;
            sum.cycles += part->row->latencies[mean].cycles;
        }
        row->mean_cycles[mean] = sum.loads ? (sum.cycles + sum.loads / 2) / sum.loads : 0;
        row->load_cycles += sum.cycles;
    }
}

/* Counts the distinct lines of the list, finds their nodes, and empties it. */
static void count_physical(const struct target *target, struct report_usage *usage,
                           struct physical_lines *lines)
{
    VEC_SORT(&lines->list, compare_words);
    VEC_EACH(address, &lines->list) {
        if (address > lines->list.items && address[-1] == *address)
            continue;
        usage->physical_lines++;
        int node = target_memory_node(target, *address);
        if (node >= 0)
            bitset_add(&usage->memory_nodes, node);
    }
    lines->list.count = 0;
}

static const char *source_line(struct report *report, struct place place, const struct symbol *symbol)
{
    struct frame frame;
    if (!place.image)
        return "??:0";
    if (symbols_source_line(report->trace->symbols, place, &frame) && frame.file)
        return arena_printf(&report->arena, "%s:%u", text_basename(frame.file), frame.line);
    if (symbol->name)
        return arena_printf(&report->arena, "%s+%" PRIu64, symbol->name, symbol->offset);
    return arena_printf(&report->arena, "%s[%" PRIx64 "]", place.image->name, place.offset);
}

static void name_code(struct builder *builder, struct report_row *row)
{
    struct report *report = builder->report;
    uint64_t key[] = { (uintptr_t)row->code.image, row->code.offset };
    struct known_code *code = TABLE_GET(&builder->code, struct known_code, key);
    if (!code->known) {
        code->known = true;
        if (!symbols_function(report->trace->symbols, row->code, &code->symbol))
            code->symbol = (struct symbol){ 0 };
        if (report->options.source_lines)
            code->source_line = source_line(report, row->code, &code->symbol);
    }
    row->symbol = code->symbol;
    row->source_line = code->source_line;
}

static const struct first_sample *earliest(const struct part *parts, size_t count)
{
    const struct first_sample *first = &parts->row->first;
    for (size_t i = 1; i < count; i++)
        if (first_sample_compare(&parts[i].row->first, first) < 0)
            first = &parts[i].row->first;
    return first;
}

/* What only a row that is shown needs. */
static void describe_row(struct builder *builder, struct report_row *row, const struct part *parts,
                         size_t count)
{
    static const char levels[PERF_RECORD_MISC_CPUMODE_MASK + 1] = "Hk.HguHH";
    const struct report *report = builder->report;
    const struct first_sample *first = earliest(parts, count);
    uint64_t last_time = 0;
    builder->chains.count = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        last_time = MAX(last_time, part->row->last_time);
        LIST_EACH(struct row_chain, entry, &part->gathered->chains, part->row->chains)
            VEC_PUSH(&builder->chains, entry->chain);
    }
    row->offset = parts->row->key.byte.offset % report->line_size;
    row->pid = first->pid;
    row->tid = first->tid;
    row->ip = first->ip;
    row->level = levels[first->cpumode & PERF_RECORD_MISC_CPUMODE_MASK];
    row->thread = target_thread_name(report->trace->target, first->tid, last_time);
    row->code = resolver_place(builder->resolver, first->pid, first->ip, first->time);
    if (report->options.coalesce & COALESCE_CODE)
        name_code(builder, row);
    if (builder->chains.count)
        row->calls = call_graph_build(&builder->calls, builder->chains.items, builder->chains.count);
    average_latencies(row, parts, count);
    share_among_nodes(report->trace->target, row, parts, count);
    count_physical(report->trace->target, &row->usage, &builder->row_physical);
}

static void row_free(struct report_row *row)
{
    bitset_free(&row->usage.memory_nodes);
    bitset_free(&row->cpus);
    VEC_FREE(&row->nodes);
}

static void add_row(struct builder *builder, struct report_line *line, const struct part *parts, size_t count)
{
    struct report_row row = { 0 };
    struct report_counters *counters = &row.usage.counters;
    builder->row_physical.list.count = 0;
    for (const struct part *part = parts; part < parts + count; part++) {
        counters_add(counters, &part->row->counters, 1);
        row.usage.period += part->row->period;
        row.usage.regions |= part->row->regions;
        LIST_EACH(struct row_physical_line, entry, &part->gathered->physical_lines,
                  part->row->physical_lines) {
            VEC_PUSH(&builder->row_physical.list, entry->key.address);
            VEC_PUSH(&builder->line_physical.list, entry->key.address);
        }
    }
    counters_add(&line->usage.counters, counters, 1);
    line->usage.period += row.usage.period;
    line->usage.regions |= row.usage.regions;
    if (counters_get(counters, COUNTER_STORES) || counters_get(counters, builder->report->snoops)) {
        describe_row(builder, &row, parts, count);
        VEC_PUSH(&line->rows, row);
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct row_key *a = &((const struct part *)left)->row->key,
                         *b = &((const struct part *)right)->row->key;
    return memory_key_compare(a->byte, b->byte) ?: COMPARE(a->code, b->code) ?: COMPARE(a->task, b->task);
}

static int compare_snoops(const struct report_usage *a, const struct report_usage *b,
                          enum report_counter snoops)
{
    return COMPARE(counters_get(&b->counters, snoops), counters_get(&a->counters, snoops));
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct report *report = context;
    const struct report_row *a = left, *b = right;
    enum report_counter second = report->options.display == DISPLAY_PEER ? COUNTER_PEER : COUNTER_HITM;
    return COMPARE(a->offset, b->offset) ?: compare_snoops(&a->usage, &b->usage, report->snoops) ?:
           compare_snoops(&a->usage, &b->usage, second) ?: COMPARE(a->ip, b->ip) ?:
           COMPARE(a->pid, b->pid) ?: COMPARE(a->tid, b->tid);
}

static int compare_lines(const void *left, const void *right, void *context)
{
    const struct report *report = context;
    const struct report_line *a = left, *b = right;
    return compare_snoops(&a->usage, &b->usage, report->snoops) ?: COMPARE(a->address, b->address) ?:
           memory_key_compare(a->key, b->key);
}

static struct memory_key line_of(const struct report *report, const struct part *part)
{
    struct memory_key byte = part->row->key.byte;
    return (struct memory_key){ byte.owner, byte.offset - byte.offset % report->line_size };
}

static void add_line(struct builder *builder, const struct part *parts, size_t count)
{
    struct report *report = builder->report;
    struct report_line line = { .key = line_of(report, parts) };
    line.address = report->options.by_phys ? line.key.offset : earliest(parts, count)->addr;
    line.address -= line.address % report->line_size;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && compare_parts(&parts[start], &parts[end]) == 0)
            end++;
        add_row(builder, &line, parts + start, end - start);
    }
    count_physical(report->trace->target, &line.usage, &builder->line_physical);
    if (parts->row->on_shared_line)
        counters_add(&report->shared, &line.usage.counters, 1);
    if (line.rows.count) {
        line.rows.capacity = line.rows.count;
        line.rows.items = xreallocarray(line.rows.items, line.rows.count, sizeof *line.rows.items);
        qsort_r(line.rows.items, line.rows.count, sizeof *line.rows.items, compare_rows, report);
    }
    VEC_PUSH(&report->lines, line);
}

static void add_lines(struct builder *builder, const struct gathered *by_worker)
{
    struct report *report = builder->report;
    VEC(struct part) parts = { 0 };
    for (const struct gathered *gathered = by_worker; gathered < by_worker + report->trace->jobs;
         gathered++) {
        count_totals(builder, gathered);
        TABLE_EACH(struct partial_row, row, &gathered->rows)
            VEC_PUSH(&parts, (struct part){ row, gathered });
    }
    VEC_SORT(&parts, compare_parts);
    for (size_t start = 0, end = 0; start < parts.count; start = end) {
        struct memory_key line = line_of(report, &parts.items[start]);
        while (end < parts.count && memory_key_compare(line, line_of(report, &parts.items[end])) == 0)
            end++;
        add_line(builder, parts.items + start, end - start);
        progress_update(&report->trace->options->progress, "naming", end, parts.count);
    }
    VEC_FREE(&parts);

    if (report->lines.count)
        qsort_r(report->lines.items, report->lines.count, sizeof *report->lines.items, compare_lines, report);
    for (size_t i = 0; i < report->lines.count; i++)
        report->lines.items[i].index = i;
}

static void add_notes(const struct builder *builder)
{
    uint64_t without_phys = builder->without_phys;
    const struct report *report = builder->report;
    struct notes *notes = report->trace->notes;
    const struct report_counters *total = &report->total;
    if (builder->overlapping)
        notes_add(notes, NOTE_INFO,
                  "perf's counters overlap: %" PRIu64
                  " sample%s in more than one column, as a remote HITM also "
                  "does under remote DRAM, so a line's Total records can exceed its samples",
                  builder->overlapping, builder->overlapping == 1 ? " counts" : "s count");
    if (without_phys)
        notes_add(notes, NOTE_WARNING, "%" PRIu64 " sample%s without a physical address %s in no line",
                  without_phys, text_plural(without_phys), without_phys == 1 ? "is" : "are");

    uint64_t samples = counters_get(total, COUNTER_SAMPLES);
    bool has_hitms = counters_get(total, COUNTER_HITM), has_peers = counters_get(total, COUNTER_PEER);
    if (!samples)
        notes_add(notes, NOTE_WARNING, "no samples %s",
                  filter_is_empty(&report->trace->options->filter) ? "were recorded" : "pass the filters");
    else if (counters_get(total, COUNTER_UNPARSED) == samples)
        notes_add(notes, NOTE_WARNING, "no sample says where its data came from, so snoops cannot be seen");
    else if (!counters_get(total, report->snoops) && (has_hitms || has_peers))
        notes_add(notes, NOTE_INFO, "no sample has the kind of snoop that is displayed; try -d %s",
                  has_hitms ? "tot" : "peer");
    else if (!counters_get(total, report->snoops))
        notes_add(notes, NOTE_INFO,
                  "no sample saw a snoop, which does not prove that nothing is shared; `c2c explain` judges "
                  "lines by all their samples");
}

static void assemble(struct report *report, const struct gathered *by_worker)
{
    struct builder builder = { report, resolver_new(report->trace->target) };
    builder.calls = (struct call_builder){
        report->trace->symbols,
        builder.resolver,
        &report->arena,
        report->options.call_order,
    };
    add_lines(&builder, by_worker);
    add_notes(&builder);

    call_builder_free(&builder.calls);
    resolver_free(builder.resolver);
    table_free(&builder.code);
    VEC_FREE(&builder.chains);
    VEC_FREE(&builder.row_physical.list);
    VEC_FREE(&builder.line_physical.list);
}

struct report *report_build(struct trace *trace, const struct report_options *options, struct error *error)
{
    static const enum report_counter displayed[DISPLAY_COUNT] = {
        [DISPLAY_TOTAL] = COUNTER_HITM,
        [DISPLAY_LOCAL] = COUNTER_LOCAL_HITM,
        [DISPLAY_REMOTE] = COUNTER_REMOTE_HITM,
        [DISPLAY_PEER] = COUNTER_PEER,
    };
    if (options->by_phys && !trace->sampler.has_phys) {
        error_set(error, "%s: the samples have no physical addresses", trace->recording->name);
        error_hint(error, "leave out --phys, or record as root (with `perf record`, add --phys-data)");
        return NULL;
    }
    struct report *report = xcalloc(1, sizeof *report);
    report->trace = trace;
    report->options = *options;
    if (options->display == DISPLAY_DEFAULT)
        report->options.display = target_arch(trace->target) == ARCH_AARCH64 ? DISPLAY_PEER : DISPLAY_TOTAL;
    report->snoops = displayed[report->options.display];
    report->line_size = trace->line_size << options->double_lines;

    AUTO_FREE struct gathered *by_worker = xcalloc(trace->jobs, sizeof *by_worker);
    bool done = report_scan(report, by_worker, error);
    if (done)
        assemble(report, by_worker);
    for (unsigned worker = 0; worker < trace->jobs; worker++)
        gathered_free(&by_worker[worker]);
    if (done)
        return report;
    report_free(report);
    return NULL;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    VEC_EACH(line, &report->lines) {
        VEC_EACH(row, &line->rows)
            row_free(row);
        VEC_FREE(&line->rows);
        bitset_free(&line->usage.memory_nodes);
    }
    VEC_FREE(&report->lines);
    arena_free(&report->arena);
    free(report);
}
