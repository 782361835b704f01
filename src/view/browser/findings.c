/* The page that lists the findings. */
#include "view/browser/accesses.h"
#include "view/findings/account.h"
#include "view/findings/gain.h"
#include "view/findings/text.h"

#include <inttypes.h>
#include <math.h>

/* Adds the text of `explain`: one finding without its heading, or else the summary. */
static void add_text(struct page *page, size_t parent, const struct finding *finding)
{
    const struct explanation *explanation = &page->subject->explanation;
    struct text_style style = { .width = page->width - MIN(page->width, MARGIN), .headless = true };
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return;
    if (finding)
        findings_print_one(out, explanation, (size_t)(finding - explanation->findings), style);
    fputc('\n', out);
    if (!finding) {
        findings_print_summary(out, explanation, style);
        gain_print_unexplained(out, explanation, style);
        account_print(out, &explanation->account, style);
    }
    if (fclose(out) == 0)
        page_add_lines(page, parent, text);
}

enum finding_column {
    FINDING_COST,
    FINDING_ASLEEP,
    FINDING_GAIN,
    FINDING_VERDICT,
    FINDING_SAMPLES,
    FINDING_LINES,
    FINDING_DATA,
    FINDING_COLUMN_COUNT,
};

static const struct {
    const char *title;
    int width; /* negative for text, which stands on the left */
} formats[FINDING_COLUMN_COUNT] = {
    [FINDING_COST] = { "Cost", 6 },       [FINDING_ASLEEP] = { "Asleep", 6 },
    [FINDING_GAIN] = { "Gain", 6 },       [FINDING_VERDICT] = { "Verdict", -13 },
    [FINDING_SAMPLES] = { "Samples", 8 }, [FINDING_LINES] = { "Lines", 7 },
    [FINDING_DATA] = { "Data", 0 },
};

/* The columns in which some finding has something to say. */
struct finding_list {
    struct page *page;
    enum finding_column columns[FINDING_COLUMN_COUNT];
    size_t count;
};

static bool needs_column(const struct finding *finding, enum finding_column column)
{
    switch (column) {
    case FINDING_ASLEEP:
        return finding->wait_percent > 0;
    case FINDING_GAIN:
        return finding->gain.known;
    case FINDING_LINES:
        return finding->line_count > 1;
    default:
        return true;
    }
}

static struct finding_list choose_columns(struct page *page)
{
    const struct explanation *explanation = &page->subject->explanation;
    struct finding_list list = { page };
    for (enum finding_column column = 0; column < FINDING_COLUMN_COUNT; column++) {
        bool needed = needs_column(&(struct finding){ 0 }, column);
        for (size_t i = 0; !needed && i < explanation->finding_count; i++)
            needed = needs_column(&explanation->findings[i], column);
        if (needed)
            list.columns[list.count++] = column;
    }
    return list;
}

const char *findings_page_cost(struct arena *arena, const struct finding *finding)
{
    return finding->one_core       ? "?"
           : finding->stores_alone ? "stores"
                                   : arena_printf(arena, "%.1f%%", finding->cost_percent);
}

static const char *cell_of(struct arena *arena, const struct finding *finding, enum finding_column column)
{
    switch (column) {
    case FINDING_COST:
        return findings_page_cost(arena, finding);
    case FINDING_ASLEEP:
        return finding->wait_percent > 0 ? findings_percent(arena, finding->wait_percent) : "";
    case FINDING_GAIN:
        if (gain_is_certain(finding->gain))
            return findings_percent(arena, finding->gain.percent);
        return finding->gain.known ? "unsure" : "";
    case FINDING_VERDICT:
        return verdict_labels[finding->verdict].key;
    case FINDING_SAMPLES:
        return arena_printf(arena, "%" PRIu64, finding->samples);
    case FINDING_LINES:
        return arena_printf(arena, "%s%" PRIu64, finding->lines_estimated ? "~" : "", finding->line_count);
    default:
        return finding->object.title;
    }
}

/* A finding's row, or without one the heading. */
static const char *row_of(const struct finding_list *list, const struct finding *finding)
{
    struct arena *arena = &list->page->arena;
    CLEANUP(text_free) struct text row = { 0 };
    for (const enum finding_column *column = list->columns; column < list->columns + list->count; column++)
        text_printf(&row, "%s%*s", row.length ? "  " : "", formats[*column].width,
                    finding ? cell_of(arena, finding, *column) : formats[*column].title);
    return arena_strdup(arena, text_string(&row));
}

static double gain_of(const struct finding *finding)
{
    return finding->gain.known ? finding->gain.percent : -INFINITY;
}

static int compare_findings(const void *left, const void *right, void *context)
{
    const struct finding_list *list = context;
    const struct finding *a = ((const struct item *)left)->finding,
                         *b = ((const struct item *)right)->finding;
    const int orders[FINDING_COLUMN_COUNT] = {
        [FINDING_COST] = COMPARE(a, b),
        [FINDING_ASLEEP] = COMPARE(b->wait_percent, a->wait_percent),
        [FINDING_GAIN] = COMPARE(gain_of(b), gain_of(a)),
        [FINDING_VERDICT] = COMPARE(a->verdict, b->verdict),
        [FINDING_SAMPLES] = COMPARE(b->samples, a->samples),
        [FINDING_LINES] = COMPARE(b->line_count, a->line_count),
        [FINDING_DATA] = strcmp(a->object.title, b->object.title),
    };
    return page_in_order(list->page, orders[list->columns[list->page->order]]) ?: COMPARE(a, b);
}

/* False if the filter leaves it out. */
static bool describe_finding(const struct finding_list *list, const struct finding *finding,
                             struct item *item)
{
    *item = (struct item){
        { finding }, row_of(list, finding), .finding = finding, .ink = INK_STRONG, .folds = true
    };
    bool accepted = page_accepts(list->page, item->text);
    for (size_t i = 0; !accepted && i < finding->access_count; i++)
        accepted = accesses_accept(list->page, &finding->accesses[i]);
    if (finding->access_count)
        item->code = accesses_place(list->page, finding_costliest_access(finding));
    return accepted;
}

static void fill_findings(struct page *page)
{
    const struct explanation *explanation = &page->subject->explanation;
    struct finding_list list = choose_columns(page);
    const char **orders = ARENA_NEW(&page->arena, const char *, list.count + 1);
    for (size_t i = 0; i < list.count; i++)
        orders[i] = formats[list.columns[i]].title;
    page->orders = orders;
    page->title = arena_printf(&page->arena, "Findings, by share of %s", explanation->cost_words);
    page->heading = row_of(&list, NULL);
    struct item *items = ARENA_NEW(&page->arena, struct item, explanation->finding_count);
    size_t count = 0;
    for (size_t i = 0; i < explanation->finding_count; i++)
        count += describe_finding(&list, &explanation->findings[i], &items[count]);
    qsort_r(items, count, sizeof *items, compare_findings, &list);
    for (size_t i = 0; i < count; i++)
        if (page_add(page, items[i]))
            add_text(page, page->items.count - 1, items[i].finding);
    if (!page->filter.length)
        add_text(page, SIZE_MAX, NULL);
}

const struct page_type findings_page = {
    fill_findings,
    .hints = "e unfold  Enter accesses  a code  < > sort  / filter  ? keys  q quit",
};
