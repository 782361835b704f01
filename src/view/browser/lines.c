/* The pages of the line table, of one line's rows, and of the functions. */
#include "view/browser/page.h"
#include "view/report/calls.h"
#include "view/report/functions.h"

#include <inttypes.h>
#include <stdio.h>

static bool has_calls(const struct report_row *row)
{
    return row->calls && row->calls->children;
}

static void add_calls(struct page *page, size_t parent, struct entry entry, size_t indent)
{
    CLEANUP(text_free) struct text graph = { 0 };
    calls_format(entry.line, entry.row, indent, &graph);
    page_add_lines(page, parent, text_string(&graph));
}

/* Fits the layout to the entries, and sorts them if the user has chosen a column. */
static void arrange(struct page *page, struct entry *entries, size_t count)
{
    for (size_t i = 0; i < count; i++)
        layout_fit(&page->layout, entries[i]);
    if (page->sorted)
        column_sort(page->layout.columns.items[page->order].column, page->reversed, page->subject->report,
                    entries, count);
}

static bool accepts_line(const struct page *page, const struct report_line *line)
{
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, line->address);
    bool accepted = page_accepts(page, address);
    VEC_EACH(row, &line->rows)
        accepted = accepted || page_accepts_row(page, row);
    return accepted;
}

/* The address stays in view, wherever --fields has it. */
static void lay_out_lines(struct page *page)
{
    const struct table_style *style = &page->subject->style;
    struct layout *layout = &page->layout;
    if (style->fields)
        layout_add(layout, "dcacheline");
    layout_add_line_columns(layout);
    page->fixed_columns = style->fields ? 1 : 2;
    size_t kept = page->fixed_columns;
    for (size_t i = kept; i < layout->columns.count; i++)
        if (layout->columns.items[i].column->kind != CELL_ADDRESS)
            layout->columns.items[kept++] = layout->columns.items[i];
    layout->columns.count = kept;

    const struct column *first_order = style->sort_by ? style->sort_by : column_named("percent_costly_snoop");
    size_t at = layout_find(layout, first_order);
    if (at == kept)
        layout_add(layout, first_order->key);
    if (!page->sorted) {
        page->order = at;
        page->sorted = style->sort_by;
    }
}

static void add_line(struct page *page, struct entry entry)
{
    const struct report *report = page->subject->report;
    struct item item = { { entry.line }, .entry = entry };
    const struct report_row *worst = NULL;
    VEC_EACH(row, &entry.line->rows) {
        item.folds |= has_calls(row);
        if (!worst || counters_get(&row->usage.counters, report->snoops) >
                          counters_get(&worst->usage.counters, report->snoops))
            worst = row;
    }
    if (worst && report->options.coalesce & COALESCE_CODE)
        item.code = worst->code;
    size_t parent = page->items.count;
    if (!page_add(page, item))
        return;
    VEC_EACH(row, &entry.line->rows) {
        if (!has_calls(row))
            continue;
        page_add_lines(page, parent, arena_printf(&page->arena, "    offset 0x%x", row->offset));
        add_calls(page, parent, (struct entry){ entry.line, row }, 6);
    }
}

static void fill_lines(struct page *page)
{
    const struct report *report = page->subject->report;
    struct entry *entries = ARENA_NEW(&page->arena, struct entry, report->lines.count);
    size_t count = 0;
    VEC_EACH(line, &report->lines)
        if (accepts_line(page, line))
            entries[count++].line = line;
    page->title = "Shared Data Cache Line Table";
    lay_out_lines(page);
    arrange(page, entries, count);
    for (size_t i = 0; i < count; i++)
        add_line(page, entries[i]);
    if (!report->lines.count)
        page_add_lines(page, SIZE_MAX,
                       "No sample has the kind of snoop that is displayed.\n"
                       "The findings, under Tab, judge lines by all their samples.");
}

static void fill_rows(struct page *page)
{
    const struct report_line *line = page->origin.entry.line;
    struct entry *entries = ARENA_NEW(&page->arena, struct entry, line->rows.count);
    size_t count = 0;
    VEC_EACH(row, &line->rows)
        if (page_accepts_row(page, row))
            entries[count++] = (struct entry){ line, row };
    page->title = arena_printf(&page->arena, "Cacheline 0x%" PRIx64, line->address);
    page->fixed_columns = 1;
    layout_add_row_columns(&page->layout, true);
    arrange(page, entries, count);
    bool has_code = page->subject->report->options.coalesce & COALESCE_CODE;
    for (size_t i = 0; i < count; i++) {
        const struct report_row *row = entries[i].row;
        struct item item = { { row },
                             .entry = entries[i],
                             .code = has_code ? row->code : (struct place){ 0 },
                             .folds = has_calls(row) };
        if (page_add(page, item))
            add_calls(page, page->items.count - 1, entries[i], 6);
    }
    if (!line->rows.count)
        page_add_lines(page, SIZE_MAX, "No sample of this line is a store or a displayed snoop.");
}

static void add_writers(struct page *page, size_t parent, const struct function_total *reader)
{
    struct function_writer *writers;
    size_t count = functions_writers(&page->subject->functions, reader, &page->arena, &writers);
    for (const struct function_writer *writer = writers; writer < writers + count; writer++) {
        struct item item = { { writer->function, reader },
                             .code = writer->function->row->code,
                             .folds = true };
        item.text = arena_printf(&page->arena, "%8s %8" PRIu64 "    %c %s", "", writer->stores,
                                 page_is_unfolded(page, item.id) ? '-' : '+',
                                 functions_name(&page->arena, writer->function->row));
        size_t at = page->items.count;
        if (!page_add_child(page, parent, item))
            continue;
        for (size_t i = 0; i < writer->use_count; i++) {
            const struct function_use *use = writer->uses[i];
            const char *text = arena_printf(&page->arena, "%8s %8" PRIu64 "        0x%" PRIx64, "",
                                            use->stores, use->line->address);
            page_add_child(page, at,
                           (struct item){ { use, reader }, text, { use->line }, .code = item.code });
        }
    }
}

static int compare_readers(const void *left, const void *right, void *context)
{
    const struct page *page = context;
    const struct item *items[] = { left, right };
    const struct function_total *a = items[0]->id.thing, *b = items[1]->id.thing;
    const int orders[] = {
        COMPARE(b->cycles, a->cycles),
        COMPARE(b->met_stores, a->met_stores),
        strcmp(items[0]->text, items[1]->text),
    };
    return page_in_order(page, orders[page->order]) ?: orders[0] ?: orders[2];
}

static void fill_functions(struct page *page)
{
    static const char *const orders[] = { "Cycles %", "Stores", "Function", NULL };
    const struct functions *functions = &page->subject->functions;
    page->title = "Shared Data Functions Table";
    page->orders = orders;
    page->heading = "Cycles %   Stores  Function / Contending function / Cacheline";
    struct item *readers = ARENA_NEW(&page->arena, struct item, functions->readers.count);
    size_t count = 0;
    VEC_EACH(reader, &functions->readers) {
        const struct report_row *row = (*reader)->row;
        const char *name = functions_name(&page->arena, row);
        if (page_accepts(page, name))
            readers[count++] = (struct item){ { *reader }, name, .code = row->code, .folds = true };
    }
    qsort_r(readers, count, sizeof *readers, compare_readers, page);
    for (struct item *item = readers; item < readers + count; item++) {
        const struct function_total *reader = item->id.thing;
        item->text =
            arena_printf(&page->arena, "%7.2f%% %8" PRIu64 "  %s",
                         percent_of(reader->cycles, functions->cycles), reader->met_stores, item->text);
        if (page_add(page, *item))
            add_writers(page, page->items.count - 1, reader);
    }
    if (!(page->subject->report->options.coalesce & COALESCE_CODE))
        page_add_lines(page, SIZE_MAX, "This view needs iaddr among the keys of -c.");
    else if (!functions->readers.count)
        page_add_lines(page, SIZE_MAX, "No line that is shown has both loads and stores in its rows.");
}

const struct page_type lines_page = {
    fill_lines,
    .hints = "Enter offsets  a code  < > sort  / filter  Tab next view  ? keys  q quit",
};

const struct page_type rows_page = {
    fill_rows,
    .hints = "e calls  a code  n nodes  s symbols  < > sort  / filter  ? keys  q back",
};

const struct page_type functions_page = {
    fill_functions,
    .hints = "e unfold  d offsets  a code  < > sort  / filter  Tab next view  ? keys",
};
