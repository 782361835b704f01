#include "view/report/layout.h"

static const struct {
    const char *name, *upper, *lower, *node_shares;
} displays[DISPLAY_COUNT] = {
    [DISPLAY_TOTAL] = { "Total HITMs", "Tot", "Hitm", "Node{cpus %hitms %stores}" },
    [DISPLAY_LOCAL] = { "Local HITMs", "Lcl", "Hitm", "Node{cpus %hitms %stores}" },
    [DISPLAY_REMOTE] = { "Remote HITMs", "Rmt", "Hitm", "Node{cpus %hitms %stores}" },
    [DISPLAY_PEER] = { "Peer Snoop", "Peer", "Snoop", "Node{cpus %peers %stores}" },
};

const char *layout_display_name(enum display display)
{
    return displays[display].name;
}

static void add_column(struct layout *layout, const struct column *column)
{
    const struct report_options *options = &layout->report->options;
    struct placed_column placed = { column, column->upper, column->lower, column->width };
    if (column->joins && layout->columns.count) {
        const struct placed_column *before = &layout->columns.items[layout->columns.count - 1];
        if (strcmp(before->column->key, column->joins) == 0)
            placed.upper = before->upper;
    }
    if (column->kind == CELL_SHARE_OF_SNOOPS) {
        placed.upper = displays[options->display].upper;
        placed.lower = displays[options->display].lower;
    }
    if (options->double_lines && strstr(column->upper, "Cacheline"))
        placed.upper = "------- Double-Cacheline -------";
    if (column->kind == CELL_CPU_NODES && layout->style->nodes != NODES_LISTED)
        placed.lower = layout->style->nodes == NODES_WITH_CPUS ? "Node{cpu list}"
                                                               : displays[options->display].node_shares;
    if (layout->narrow)
        placed.width = MAX(placed.width, strlen(placed.lower));
    VEC_PUSH(&layout->columns, placed);
}

void layout_add(struct layout *layout, const char *keys)
{
    while (*keys) {
        size_t length = strcspn(keys, ",");
        add_column(layout, column_find(keys, length));
        keys += length + (keys[length] == ',');
    }
}

void layout_add_line_columns(struct layout *layout)
{
    if (layout->style->fields) {
        layout_add(layout, layout->style->fields);
        return;
    }
    bool peer = layout->report->options.display == DISPLAY_PEER;
    bool has_regions = layout->report->trace->recording->features.region_ranges.count;
    layout_add(layout, has_regions ? "cl_idx,dcacheline,dcacheline_mem_region" : "cl_idx,dcacheline");
    layout_add(layout, "dcacheline_node,dcacheline_count,percent_costly_snoop");
    layout_add(layout, peer ? "tot_peer,lcl_peer,rmt_peer" : "tot_hitm,lcl_hitm,rmt_hitm");
    layout_add(layout, "tot_recs,tot_loads,tot_stores,stores_l1hit,stores_l1miss,stores_na,ld_fbhit,ld_l1hit,"
                       "ld_l2hit,ld_lclhit,lcl_hitm,ld_rmthit,rmt_hitm,dram_lcl,dram_rmt");
}

void layout_add_row_columns(struct layout *layout, bool narrow)
{
    const struct report_options *options = &layout->report->options;
    bool peer = options->display == DISPLAY_PEER, code = options->coalesce & COALESCE_CODE;
    const char *symbol = code ? "symbol" : "";
    layout->narrow = narrow;
    layout_add(layout, narrow ? "short_offset" : "cl_num_empty");
    layout_add(layout, peer ? "percent_rmt_peer,percent_lcl_peer" : "percent_rmt_hitm,percent_lcl_hitm");
    layout_add(layout, "percent_stores_l1hit,percent_stores_l1miss,percent_stores_na");
    layout_add(layout, narrow ? symbol : "offset,offset_node,offset_count");
    layout_add(layout, options->coalesce & COALESCE_PID ? "pid" : "");
    layout_add(layout, options->coalesce & COALESCE_TID ? "tid" : "");
    layout_add(layout, code ? "iaddr" : "");
    layout_add(layout, peer ? "mean_rmt_peer,mean_lcl_peer" : "mean_rmt,mean_lcl");
    layout_add(layout, "mean_load,tot_recs,cpucnt");
    layout_add(layout, narrow ? "offset_node,offset_count" : symbol);
    layout_add(layout, code || options->coalesce & COALESCE_OBJECT ? "dso" : "");
    layout_add(layout, code && options->source_lines ? "cl_srcline" : "");
    layout_add(layout, "node");
}

size_t layout_find(const struct layout *layout, const struct column *column)
{
    size_t index = 0;
    while (index < layout->columns.count && layout->columns.items[index].column != column)
        index++;
    return index;
}

void layout_free(struct layout *layout)
{
    VEC_FREE(&layout->columns);
    text_free(&layout->cell);
}

/* Leaves a cell's text, cut as perf cuts it, in layout->cell. Returns its width. */
static size_t format_cell(struct layout *layout, const struct column *column, struct entry entry)
{
    struct text *cell = &layout->cell;
    text_cut(cell, 0);
    enum node_detail nodes = layout->style->nodes;
    if (layout->narrow && nodes == NODES_WITH_SHARES)
        nodes = NODES_WITH_SHARES_PACKED;
    column_format(column, layout->report, nodes, entry, cell);
    if ((column->kind == CELL_SYMBOL || column->kind == CELL_SOURCE_LINE) && !layout->style->full_symbols)
        text_cut(cell, text_fit(text_string(cell), NAME_WIDTH));
    return text_width(text_string(cell));
}

void layout_fit(struct layout *layout, struct entry entry)
{
    VEC_EACH(placed, &layout->columns) {
        /* In perf's tables, the nodes just run on. */
        if (column_surely_fits(placed->column, layout->report, entry) ||
            (placed->column->kind == CELL_CPU_NODES && !layout->narrow))
            continue;
        size_t width = format_cell(layout, placed->column, entry);
        placed->width = MAX(placed->width, width);
    }
}

static void add_dashes(struct text *out, size_t count)
{
    while (count--)
        text_add(out, "-");
}

/* An upper header without its dashes. */
static const char *title_of(const char *upper, size_t *length)
{
    const char *title = upper + strspn(upper, "- "), *end = strstr(title, " -");
    *length = end ? (size_t)(end - title) : strlen(title);
    return title;
}

void layout_name_column(const struct layout *layout, size_t index, struct text *out)
{
    const struct placed_column *placed = &layout->columns.items[index];
    size_t length;
    const char *title = title_of(placed->upper, &length);
    if (placed->column->kind == CELL_SHARE_OF_SNOOPS)
        text_add(out, layout_display_name(layout->report->options.display));
    else
        text_printf(out, "%.*s%s%s", (int)length, title, length ? " " : "", placed->lower);
}

/* A title between dashes, drawn to another width. */
static void format_span(const char *span, size_t width, struct text *out)
{
    if (strlen(span) == width) {
        text_add(out, span);
        return;
    }
    size_t length;
    const char *title = title_of(span, &length);
    if (length + 4 <= width) {
        add_dashes(out, (width - length - 1) / 2);
        text_printf(out, " %.*s ", (int)length, title);
        add_dashes(out, (width - length - 2) / 2);
        return;
    }
    /* Too narrow for all its words: the last ones say most. */
    for (const char *space; length > width && (space = memchr(title, ' ', length)); title = space + 1)
        length -= (size_t)(space + 1 - title);
    text_printf(out, "%*.*s", (int)width, (int)MIN(length, width), title);
}

void layout_format_header(const struct layout *layout, enum header_line which, struct column_range range,
                          struct text *out)
{
    const struct placed_column *all = layout->columns.items;
    for (size_t i = range.first; i < range.end; i++) {
        size_t width = all[i].width;
        text_pad(out, i > range.first ? COLUMN_GAP : 0);
        if (which == HEADER_RULER) {
            while (width--)
                text_add(out, ".");
        } else if (which == HEADER_UPPER && all[i].upper[0] == '-') {
            while (i + 1 < range.end && strcmp(all[i + 1].upper, all[i].upper) == 0)
                width += COLUMN_GAP + all[++i].width;
            format_span(all[i].upper, width, out);
        } else {
            int side = layout->narrow && column_is_text(all[i].column) ? -1 : 1;
            text_printf(out, "%*s", side * (int)width, which == HEADER_UPPER ? all[i].upper : all[i].lower);
        }
    }
}

static const char *share_colour(double percent)
{
    return percent >= HOT_PERCENT ? "\033[31m" : percent > WARM_PERCENT ? "\033[32m" : NULL;
}

void layout_format_entry(struct layout *layout, struct entry entry, struct column_range range,
                         struct text *out)
{
    for (size_t i = range.first; i < range.end; i++) {
        const struct placed_column *placed = &layout->columns.items[i];
        const struct column *column = placed->column;
        size_t width = format_cell(layout, column, entry);
        size_t padding = placed->width - MIN(width, placed->width);
        bool flush_left = column_is_text(column);
        const char *colour = layout->style->colour && column_is_share(column)
                                 ? share_colour(column_share(column, layout->report, entry))
                                 : NULL;
        text_pad(out, (i > range.first ? COLUMN_GAP : 0) + (flush_left ? 0 : padding));
        text_add(out, colour ? colour : "");
        text_add(out, text_string(&layout->cell));
        text_add(out, colour ? "\033[m" : "");
        text_pad(out, flush_left && i + 1 < layout->columns.count ? padding : 0);
    }
}
