#include "view/report/columns.h"

#include <inttypes.h>
#include <stdio.h>

#define CACHELINE "----------- Cacheline ----------"
#define LOAD_HITM "------- Load Hitm -------"
#define LOAD_PEER "------- Load Peer -------"
#define STORES "--------- Stores --------"
#define CORE_HIT "----- Core Load Hit -----"
#define LOAD_DRAM "--- Load Dram ----"
#define HITM "----- HITM -----"
#define PEER "-- Peer Snoop --"
#define STORE_REFS "------- Store Refs ------"
#define DATA_ADDRESS "--------- Data address ---------"
#define CYCLES "---------- cycles ----------"

/* The keys are perf's own. */
const struct column column_table[] = {
    { "cl_idx", "", "Index", 5, CELL_INDEX, 0, "the line's rank by the displayed snoops" },
    { "dcacheline", CACHELINE, "Address", 18, CELL_ADDRESS, 0, "the line's address" },
    { "dcacheline_mem_region", CACHELINE, "Region", 6, CELL_REGIONS, 0, "the memory regions that served it" },
    { "dcacheline_node", CACHELINE, "Node", 4, CELL_MEMORY_NODES, 0, "the nodes whose memory holds it" },
    { "dcacheline_count", CACHELINE, "PA cnt", 6, CELL_PHYSICAL_LINES, 0, "distinct physical lines" },
    { "percent_costly_snoop", "Tot", "Hitm", 7, CELL_SHARE_OF_SNOOPS, 0,
      "its share of the displayed snoops" },
    { "tot_hitm", LOAD_HITM, "Total", 7, CELL_COUNT, COUNTER_HITM, "HITMs" },
    { "lcl_hitm", LOAD_HITM, "LclHitm", 7, CELL_COUNT, COUNTER_LOCAL_HITM, "local HITMs", "ld_lclhit" },
    { "rmt_hitm", LOAD_HITM, "RmtHitm", 7, CELL_COUNT, COUNTER_REMOTE_HITM, "remote HITMs", "ld_rmthit" },
    { "tot_peer", LOAD_PEER, "Total", 7, CELL_COUNT, COUNTER_PEER, "peer snoops" },
    { "lcl_peer", LOAD_PEER, "Local", 7, CELL_COUNT, COUNTER_LOCAL_PEER, "local peer snoops" },
    { "rmt_peer", LOAD_PEER, "Remote", 7, CELL_COUNT, COUNTER_REMOTE_PEER, "remote peer snoops" },
    { "tot_recs", "Total", "records", 7, CELL_COUNT, COUNTER_RECORDS,
      "the sum of the load and store levels" },
    { "tot_loads", "Total", "Loads", 7, CELL_COUNT, COUNTER_PLACED_LOADS, "the sum of the load levels" },
    { "tot_stores", "Total", "Stores", 7, CELL_COUNT, COUNTER_STORES, "stores" },
    { "stores_l1hit", STORES, "L1Hit", 7, CELL_COUNT, COUNTER_STORE_L1_HIT, "stores that hit L1" },
    { "stores_l1miss", STORES, "L1Miss", 7, CELL_COUNT, COUNTER_STORE_L1_MISS, "stores that missed L1" },
    { "stores_na", STORES, "N/A", 7, CELL_COUNT, COUNTER_STORE_NO_LEVEL, "stores with no level" },
    { "ld_fbhit", CORE_HIT, "FB", 7, CELL_COUNT, COUNTER_FILL_BUFFER, "loads from a fill buffer" },
    { "ld_l1hit", CORE_HIT, "L1", 7, CELL_COUNT, COUNTER_L1, "loads from L1" },
    { "ld_l2hit", CORE_HIT, "L2", 7, CELL_COUNT, COUNTER_L2, "loads from L2" },
    { "ld_lclhit", "- LLC Load Hit --", "LclHit", 8, CELL_COUNT, COUNTER_LLC, "clean loads from the LLC" },
    { "ld_rmthit", "- RMT Load Hit --", "RmtHit", 8, CELL_COUNT, COUNTER_REMOTE_HIT,
      "clean loads from a remote cache" },
    { "dram_lcl", LOAD_DRAM, "Lcl", 8, CELL_COUNT, COUNTER_LOCAL_DRAM, "loads from local DRAM" },
    { "dram_rmt", LOAD_DRAM, "Rmt", 8, CELL_COUNT, COUNTER_REMOTE_DRAM, "loads from remote DRAM" },
    { "ld_llcmiss", "LLC", "Ld Miss", 7, CELL_COUNT, COUNTER_LLC_MISSES,
      "local and remote DRAM, remote hits and remote HITMs" },
    { "percent_ldmiss", "%All", "Ld Miss", 7, CELL_SHARE_OF_MISSES, COUNTER_REMOTE_HITM,
      "its remote HITMs over all LLC misses of the recording" },

    { "cl_num_empty", "", "Num", 5, CELL_BLANK },
    { "percent_rmt_hitm", HITM, "RmtHitm", 7, CELL_SHARE_OF_LINE, COUNTER_REMOTE_HITM },
    { "percent_lcl_hitm", HITM, "LclHitm", 7, CELL_SHARE_OF_LINE, COUNTER_LOCAL_HITM },
    { "percent_rmt_peer", PEER, "Rmt", 7, CELL_SHARE_OF_LINE, COUNTER_REMOTE_PEER },
    { "percent_lcl_peer", PEER, "Lcl", 7, CELL_SHARE_OF_LINE, COUNTER_LOCAL_PEER },
    { "percent_stores_l1hit", STORE_REFS, "L1 Hit", 7, CELL_SHARE_OF_LINE, COUNTER_STORE_L1_HIT },
    { "percent_stores_l1miss", STORE_REFS, "L1 Miss", 7, CELL_SHARE_OF_LINE, COUNTER_STORE_L1_MISS },
    { "percent_stores_na", STORE_REFS, "N/A", 7, CELL_SHARE_OF_LINE, COUNTER_STORE_NO_LEVEL },
    { "offset", DATA_ADDRESS, "Offset", 18, CELL_OFFSET },
    { "short_offset", "", "Off", 4, CELL_OFFSET },
    { "offset_node", DATA_ADDRESS, "Node", 4, CELL_MEMORY_NODES },
    { "offset_count", DATA_ADDRESS, "PA cnt", 6, CELL_PHYSICAL_LINES },
    { "pid", "", "Pid", 7, CELL_PID },
    { "tid", "", "Tid", 8, CELL_TID },
    { "iaddr", "", "Code address", 18, CELL_CODE },
    { "mean_rmt", CYCLES, "rmt hitm", 8, CELL_MEAN, MEAN_REMOTE_HITM },
    { "mean_lcl", CYCLES, "lcl hitm", 8, CELL_MEAN, MEAN_LOCAL_HITM },
    { "mean_rmt_peer", CYCLES, "rmt peer", 8, CELL_MEAN, MEAN_REMOTE_PEER },
    { "mean_lcl_peer", CYCLES, "lcl peer", 8, CELL_MEAN, MEAN_LOCAL_PEER },
    { "mean_load", CYCLES, "load", 8, CELL_MEAN, MEAN_LOAD },
    { "cpucnt", "cpu", "cnt", 8, CELL_CPU_COUNT },
    { "symbol", "", "Symbol", 6, CELL_SYMBOL },
    { "dso", "Shared", "Object", 6, CELL_OBJECT },
    { "cl_srcline", "", "Source:Line", 11, CELL_SOURCE_LINE },
    { "node", "", "Node", 4, CELL_CPU_NODES },
};

const size_t column_count = ARRAY_SIZE(column_table);

const struct column *column_find(const char *key, size_t length)
{
    for (size_t i = 0; i < column_count; i++)
        if (strlen(column_table[i].key) == length && memcmp(column_table[i].key, key, length) == 0)
            return &column_table[i];
    return NULL;
}

/* A cell's number; for a share, that of its part. */
static uint64_t number_of(const struct column *column, const struct report *report, struct entry entry)
{
    const struct report_usage *usage = entry.row ? &entry.row->usage : &entry.line->usage;
    switch (column->kind) {
    case CELL_INDEX:
        return entry.line->index;
    case CELL_ADDRESS:
        return entry.line->address;
    case CELL_PHYSICAL_LINES:
        return usage->physical_lines;
    case CELL_SHARE_OF_SNOOPS:
        return counters_get(&usage->counters, report->snoops);
    case CELL_COUNT:
    case CELL_SHARE_OF_MISSES:
    case CELL_SHARE_OF_LINE:
        return counters_get(&usage->counters, column->which);
    default:
        break;
    }
    if (!entry.row)
        return 0;
    switch (column->kind) {
    case CELL_OFFSET:
        return entry.row->offset;
    case CELL_PID:
        return (uint64_t)entry.row->pid;
    case CELL_TID:
        return (uint64_t)entry.row->tid;
    case CELL_CODE:
        return entry.row->ip;
    case CELL_MEAN:
        return entry.row->mean_cycles[column->which];
    case CELL_CPU_COUNT:
        return bitset_count(&entry.row->cpus);
    default:
        return 0;
    }
}

bool column_is_text(const struct column *column)
{
    return column->kind == CELL_TID || column->kind >= CELL_SYMBOL;
}

bool column_is_share(const struct column *column)
{
    return column->kind == CELL_SHARE_OF_SNOOPS || column->kind == CELL_SHARE_OF_MISSES ||
           column->kind == CELL_SHARE_OF_LINE;
}

double column_share(const struct column *column, const struct report *report, struct entry entry)
{
    uint64_t part = number_of(column, report, entry);
    if (column->kind == CELL_SHARE_OF_LINE)
        return percent_of(part, counters_get(&entry.line->usage.counters, column->which));
    if (column->kind == CELL_SHARE_OF_MISSES)
        return percent_of(part, counters_get(&report->total, COUNTER_LLC_MISSES));
    uint64_t whole = counters_get(&report->total, report->snoops);
    return whole ? 100 * ((double)part / (double)whole) : 0; /* perf's order, for its rounding */
}

static void format_set(const struct bitset *set, struct text *out)
{
    AUTO_FREE char *list = bitset_format(set);
    text_add(out, *list ? list : "N/A");
}

/* As in "MMIO,Mem-{0,2}". */
static void format_regions(unsigned regions, struct text *out)
{
    CLEANUP(bitset_free) struct bitset memories = { 0 };
    for (unsigned left = regions >> SOURCE_REGION_MEMORY; left; left &= left - 1)
        bitset_add(&memories, __builtin_ctz(left));
    size_t count = bitset_count(&memories);
    if (regions >> SOURCE_REGION_MMIO & 1)
        text_add(out, count ? "MMIO," : "MMIO");
    text_add(out, count > 1 ? "Mem-{" : count ? "Mem-" : "");
    if (count || !regions)
        format_set(&memories, out);
    text_add(out, count > 1 ? "}" : "");
}

static void format_node_share(uint64_t part, uint64_t whole, struct text *out)
{
    if (whole)
        text_printf(out, " %5.1f%%", percent_of(part, whole));
    else
        text_add(out, "    n/a");
}

static void format_node(const struct report *report, enum node_detail detail, const struct report_row *row,
                        const struct node_share *node, struct text *out)
{
    const struct target *target = report->trace->target;
    CLEANUP(bitset_free) struct bitset cpus = { 0 };
    text_printf(out, "%2" PRIu32, target_node_id(target, node->position));
    if (detail == NODES_LISTED)
        return;
    BITSET_EACH(cpu, &row->cpus)
        if (target_cpu_node(target, (int32_t)cpu) == node->position)
            bitset_add(&cpus, cpu);
    text_add(out, "{");
    if (detail == NODES_WITH_CPUS) {
        format_set(&cpus, out);
    } else {
        text_printf(out, "%2zu", bitset_count(&cpus));
        format_node_share(node->snoops, counters_get(&row->usage.counters, report->snoops), out);
        format_node_share(node->stores, counters_get(&row->usage.counters, COUNTER_STORES), out);
    }
    text_add(out, "}");
}

static void format_nodes(const struct report *report, enum node_detail detail, const struct report_row *row,
                         struct text *out)
{
    int next = 0;
    VEC_EACH(node, &row->nodes) {
        /* With shares, each node has its own place in the column. */
        if (detail == NODES_WITH_SHARES)
            text_pad(out, 21 * (size_t)(node->position - next));
        if (node > row->nodes.items)
            text_add(out, " ");
        format_node(report, detail, row, node, out);
        next = node->position + 1;
    }
}

/* False for a column of numbers. */
static bool format_row_text(const struct column *column, const struct report *report, enum node_detail nodes,
                            const struct report_row *row, struct text *out)
{
    switch (column->kind) {
    case CELL_BLANK:
        return true;
    case CELL_PID:
        text_printf(out, "%d", row->pid);
        return true;
    case CELL_TID:
        text_printf(out, "%7d:", row->tid);
        if (row->thread)
            text_add(out, row->thread);
        else
            text_printf(out, ":%d", row->tid);
        return true;
    case CELL_SYMBOL:
        if (row->symbol.name)
            text_printf(out, "[%c] %s", row->level, row->symbol.name);
        else
            text_printf(out, "[%c] 0x%016" PRIx64, row->level, row->code.offset);
        return true;
    case CELL_OBJECT:
        text_add(out, row->code.image ? row->code.image->name : "[unknown]");
        return true;
    case CELL_SOURCE_LINE:
        text_add(out, row->source_line);
        return true;
    case CELL_CPU_NODES:
        format_nodes(report, nodes, row, out);
        return true;
    default:
        return false;
    }
}

static bool is_set(const struct column *column)
{
    return column->kind == CELL_REGIONS || column->kind == CELL_MEMORY_NODES;
}

static bool is_address(const struct column *column)
{
    return column->kind == CELL_ADDRESS || column->kind == CELL_OFFSET || column->kind == CELL_CODE;
}

bool column_surely_fits(const struct column *column, const struct report *report, struct entry entry)
{
    if (column_is_text(column) || is_set(column))
        return false;
    if (column_is_share(column) || column->width >= sizeof "0x0123456789abcdef" - 1)
        return true;
    return !is_address(column) && number_of(column, report, entry) < 100000;
}

/* Tables are mostly numbers, which printf is slow at. */
static void format_digits(uint64_t number, unsigned base, struct text *out)
{
    char digits[20];
    size_t at = sizeof digits;
    do {
        digits[--at] = "0123456789abcdef"[number % base];
    } while (number /= base);
    text_append(out, digits + at, sizeof digits - at);
}

static void format_number(const struct column *column, uint64_t number, struct text *out)
{
    if (is_address(column)) {
        text_add(out, "0x");
        format_digits(number, 16, out);
    } else {
        format_digits(number, 10, out);
    }
}

static void format_share(double percent, struct text *out)
{
    if (percent > 0)
        text_printf(out, "%.2f%%", percent);
    else
        text_add(out, "0.00%");
}

void column_format(const struct column *column, const struct report *report, enum node_detail nodes,
                   struct entry entry, struct text *out)
{
    if (entry.row && format_row_text(column, report, nodes, entry.row, out))
        return;
    if (column->kind == CELL_MEMORY_NODES)
        format_set(entry.row ? &entry.row->usage.memory_nodes : &entry.line->usage.memory_nodes, out);
    else if (column->kind == CELL_REGIONS)
        format_regions(entry.line->usage.regions, out);
    else if (column_is_share(column))
        format_share(column_share(column, report, entry), out);
    else
        format_number(column, number_of(column, report, entry), out);
}

struct ranked {
    struct entry entry;
    uint64_t number;
    char *text; /* NULL in a column of numbers */
};

static int compare_ranked(const void *left, const void *right, void *direction)
{
    const struct ranked *a = left, *b = right;
    int order = a->text ? strverscmp(a->text, b->text) : COMPARE(a->number, b->number);
    return order * *(const int *)direction ?: COMPARE(a->entry.line, b->entry.line) ?:
           COMPARE(a->entry.row, b->entry.row);
}

void column_sort(const struct column *column, bool reversed, const struct report *report,
                 struct entry *entries, size_t count)
{
    enum cell_kind kind = column->kind;
    bool is_text = is_set(column) || kind >= CELL_SYMBOL;
    bool is_label =
        is_text || is_address(column) || kind == CELL_INDEX || kind == CELL_PID || kind == CELL_TID;
    int direction = is_label == reversed ? -1 : 1;
    AUTO_FREE struct ranked *ranked = xcalloc(count, sizeof *ranked);
    for (size_t i = 0; i < count; i++) {
        ranked[i] = (struct ranked){ entries[i], number_of(column, report, entries[i]) };
        if (is_text) {
            struct text text = { 0 };
            column_format(column, report, NODES_LISTED, entries[i], &text);
            ranked[i].text = text_take(&text);
        }
    }
    qsort_r(ranked, count, sizeof *ranked, compare_ranked, &direction);
    for (size_t i = 0; i < count; i++) {
        entries[i] = ranked[i].entry;
        free(ranked[i].text);
    }
}
