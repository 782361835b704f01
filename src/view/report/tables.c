#include "view/report/tables.h"

#include "view/report/calls.h"
#include "view/report/functions.h"

#include <inttypes.h>

#define BANNER "=================================================\n"
#define RULE "  ----------------------------------------------------------------------\n"

struct total {
    const char *label;
    enum report_counter counter;
    bool of_misses; /* as a share of the LLC misses */
};

static const struct total trace_totals[] = {
    { "Total records", COUNTER_SAMPLES },
    { "Locked Load/Store Operations", COUNTER_LOCKED },
    { "Load Operations", COUNTER_LOADS },
    { "Loads - uncacheable", COUNTER_LOAD_UNCACHED },
    { "Loads - IO", COUNTER_LOAD_IO },
    { "Loads - Miss", COUNTER_LOAD_MISS },
    { "Loads - no mapping", COUNTER_LOAD_NO_ADDRESS },
    { "Load Fill Buffer Hit", COUNTER_FILL_BUFFER },
    { "Load L1D hit", COUNTER_L1 },
    { "Load L2D hit", COUNTER_L2 },
    { "Load LLC hit", COUNTER_LLC_WITH_HITM },
    { "Load Local HITM", COUNTER_LOCAL_HITM },
    { "Load Remote HITM", COUNTER_REMOTE_HITM },
    { "Load Remote HIT", COUNTER_REMOTE_HIT },
    { "Load Local DRAM", COUNTER_LOCAL_DRAM },
    { "Load Remote DRAM", COUNTER_REMOTE_DRAM },
    { "Load MESI State Exclusive", COUNTER_EXCLUSIVE_STATE },
    { "Load MESI State Shared", COUNTER_SHARED_STATE },
    { "Load LLC Misses", COUNTER_LLC_MISSES },
    { "Load access blocked by data", COUNTER_BLOCKED_BY_DATA },
    { "Load access blocked by address", COUNTER_BLOCKED_BY_ADDRESS },
    { "Load HIT Local Peer", COUNTER_LOCAL_PEER },
    { "Load HIT Remote Peer", COUNTER_REMOTE_PEER },
    { "LLC Misses to Local DRAM", COUNTER_LOCAL_DRAM, true },
    { "LLC Misses to Remote DRAM", COUNTER_REMOTE_DRAM, true },
    { "LLC Misses to Remote cache (HIT)", COUNTER_REMOTE_HIT, true },
    { "LLC Misses to Remote cache (HITM)", COUNTER_REMOTE_HITM, true },
    { "Store Operations", COUNTER_STORES },
    { "Store - uncacheable", COUNTER_STORE_UNCACHED },
    { "Store - no mapping", COUNTER_STORE_NO_ADDRESS },
    { "Store L1D Hit", COUNTER_STORE_L1_HIT },
    { "Store L1D Miss", COUNTER_STORE_L1_MISS },
    { "Store No available memory level", COUNTER_STORE_NO_LEVEL },
    { "No Page Map Rejects", COUNTER_UNMAPPED },
    { "Unable to parse data source", COUNTER_UNPARSED },
    { 0 },
};

static const struct total shared_totals[] = {
    { "Load HITs on shared lines", COUNTER_LOADS },
    { "Fill Buffer Hits on shared lines", COUNTER_FILL_BUFFER },
    { "L1D hits on shared lines", COUNTER_L1 },
    { "L2D hits on shared lines", COUNTER_L2 },
    { "LLC hits on shared lines", COUNTER_LLC_WITH_HITM },
    { "Load hits on peer cache or nodes", COUNTER_PEER },
    { "Locked Access on shared lines", COUNTER_LOCKED },
    { "Blocked Access on shared lines", COUNTER_BLOCKED },
    { "Store HITs on shared lines", COUNTER_STORES },
    { "Store L1D hits on shared lines", COUNTER_STORE_L1_HIT },
    { "Store No available memory level", COUNTER_STORE_NO_LEVEL },
    { "Total Merged records", COUNTER_MERGED },
    { 0 },
};

static void print_count(FILE *out, const char *label, uint64_t count)
{
    fprintf(out, "  %-34s: %10" PRIu64 "\n", label, count);
}

static void print_totals(FILE *out, const struct total *totals, const struct report_counters *counters)
{
    uint64_t misses = counters_get(counters, COUNTER_LLC_MISSES);
    for (const struct total *total = totals; total->label; total++) {
        uint64_t count = counters_get(counters, total->counter);
        if (total->of_misses)
            fprintf(out, "  %-34s: %10.1f%%\n", total->label,
                    misses ? (double)count / (double)misses * 100 : 0);
        else
            print_count(out, total->label, count);
    }
}

static void print_detail(FILE *out, const char *label, const char *value)
{
    AUTO_FREE char *printable = text_printable(value);
    fprintf(out, "  %-34s: %s\n", label, printable);
}

static void print_details(FILE *out, const struct report *report, const char *grouping)
{
    const struct trace *trace = report->trace;
    VEC_EACH(event, &trace->recording->events)
        print_detail(out, event->index ? "" : "Events", event->name);
    if (trace->sampler.extra_event)
        print_detail(out, "", trace->sampler.extra_event);
    print_detail(out, "Cachelines sort on", layout_display_name(report->options.display));
    fprintf(out, "  %-34s: offset,%s\n", "Cacheline data grouping", grouping);
}

static void print_region_ranges(FILE *out, const struct features *features)
{
    if (features->region_ranges.count)
        fputs("\n" BANNER "                  Memory Ranges                  \n" BANNER, out);
    VEC_EACH(range, &features->region_ranges)
        fprintf(out,
                "Range %td: [0x%016" PRIx64 "-0x%016" PRIx64
                "] Node %d, local region id %u, remote region id %u\n",
                range - features->region_ranges.items, range->base, range->base + range->length - 1,
                range->node, range->local_region, range->remote_region);
}

static void print_header(FILE *out, const struct layout *layout)
{
    for (enum header_line which = HEADER_UPPER; which <= HEADER_RULER; which++) {
        CLEANUP(text_free) struct text text = { 0 };
        layout_format_header(layout, which, layout_all(layout), &text);
        fprintf(out, "# %s\n", text_string(&text));
    }
    fputs("#\n", out);
}

static void format_entry(struct layout *layout, struct entry entry, struct text *text)
{
    text_pad(text, 2);
    layout_format_entry(layout, entry, layout_all(layout), text);
    text_add(text, "\n");
}

static void flush(FILE *out, struct text *text)
{
    fputs(text_string(text), out);
    text_cut(text, 0);
}

static void print_lines(FILE *out, const struct report *report, const struct table_style *style,
                        const struct entry *lines)
{
    CLEANUP(layout_free) struct layout layout = { report, style };
    CLEANUP(text_free) struct text text = { 0 };
    layout_add_line_columns(&layout);
    for (size_t i = 0; i < report->lines.count; i++)
        layout_fit(&layout, lines[i]);
    print_header(out, &layout);
    for (size_t i = 0; i < report->lines.count; i++) {
        format_entry(&layout, lines[i], &text);
        flush(out, &text);
    }
}

static void print_pareto(FILE *out, const struct report *report, const struct table_style *style,
                         const struct entry *lines)
{
    CLEANUP(layout_free) struct layout heading = { report, style };
    CLEANUP(layout_free) struct layout rows = { report, style };
    CLEANUP(text_free) struct text text = { 0 };
    layout_add(&heading, "cl_idx");
    layout_add(&heading, report->options.display == DISPLAY_PEER ? "rmt_peer,lcl_peer" : "rmt_hitm,lcl_hitm");
    layout_add(&heading, "stores_l1hit,stores_l1miss,stores_na,dcacheline");
    layout_add_row_columns(&rows, false);
    VEC_EACH(line, &report->lines)
        VEC_EACH(row, &line->rows)
            layout_fit(&rows, (struct entry){ line, row });

    print_header(out, &rows);
    for (size_t i = 0; i < report->lines.count; i++) {
        const struct report_line *line = lines[i].line;
        text_add(&text, i ? "\n" RULE : RULE);
        format_entry(&heading, lines[i], &text);
        text_add(&text, RULE);
        VEC_EACH(row, &line->rows) {
            format_entry(&rows, (struct entry){ line, row }, &text);
            if (row->calls && row->calls->children) {
                calls_format(line, row, 12, &text);
                text_add(&text, "\n");
            }
            flush(out, &text);
        }
        flush(out, &text);
    }
}

void tables_print(FILE *out, const struct report *report, const struct table_style *style,
                  const char *grouping)
{
    fputs(BANNER "            Trace Event Information              \n" BANNER, out);
    print_totals(out, trace_totals, &report->total);
    fputs("\n" BANNER "    Global Shared Cache Line Event Information   \n" BANNER, out);
    print_count(out, "Total Shared Cache Lines", report->shared_line_count);
    print_totals(out, shared_totals, &report->shared);
    fputs("\n" BANNER "                 c2c details                     \n" BANNER, out);
    print_details(out, report, grouping);
    if (report->options.totals_only)
        return;
    print_region_ranges(out, &report->trace->recording->features);
    if (style->by_function) {
        fputs("\n" BANNER "           Shared Data Functions Table\n" BANNER "#\n", out);
        functions_print(out, report, style);
        return;
    }

    AUTO_FREE struct entry *lines = xcalloc(report->lines.count, sizeof *lines);
    for (size_t i = 0; i < report->lines.count; i++)
        lines[i].line = &report->lines.items[i];
    if (style->sort_by)
        column_sort(style->sort_by, false, report, lines, report->lines.count);
    fputs("\n" BANNER "           Shared Data Cache Line Table          \n" BANNER "#\n", out);
    print_lines(out, report, style, lines);
    fputs("\n" BANNER "      Shared Cache Line Distribution Pareto      \n" BANNER "#\n", out);
    if (report->lines.count)
        print_pareto(out, report, style, lines);
}

void tables_print_keys(FILE *out)
{
    for (size_t i = 0; i < column_count; i++)
        if (column_table[i].help)
            fprintf(out, "%-23s%s\n", column_table[i].key, column_table[i].help);
}
