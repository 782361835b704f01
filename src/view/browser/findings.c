/* The pages of the findings, and of one finding's accesses. */
#include "view/browser/page.h"
#include "view/findings/text.h"

#include <inttypes.h>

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
    if (!finding)
        findings_print_summary(out, explanation, style);
    if (fclose(out) == 0)
        page_add_lines(page, parent, text);
}

static struct place place_at(const struct page *page, const struct location *code)
{
    const struct image *image = code->binary ? target_image(page->subject->trace->target, code->image) : NULL;
    return (struct place){ image, code->offset };
}

static struct place place_of(const struct page *page, const struct finding_access *access)
{
    return place_at(page, access->stacks->frame_count ? access->stacks->frames : &access->code);
}

static bool accepts_access(const struct page *page, const struct finding_access *access)
{
    return page_accepts(page, access->label) || page_accepts(page, access->thread_summary) ||
           page_accepts(page, access->code.function) || page_accepts(page, access->code.binary) ||
           page_accepts(page, access->code.file ? text_basename(access->code.file) : NULL);
}

static int in_chosen_order(const struct page *page, const int *orders, const void *a, const void *b)
{
    return (page->reversed ? -orders[page->order] : orders[page->order]) ?: COMPARE(a, b);
}

static int compare_findings(const void *left, const void *right, void *page)
{
    const struct finding *a = ((const struct item *)left)->finding,
                         *b = ((const struct item *)right)->finding;
    const int orders[] = {
        COMPARE(a, b),
        COMPARE(a->verdict, b->verdict),
        COMPARE(b->samples, a->samples),
        strcmp(a->object.title, b->object.title),
    };
    return in_chosen_order(page, orders, a, b);
}

/* False if the filter leaves it out. */
static bool describe_finding(struct page *page, const struct finding *finding, struct item *item)
{
    const char *cost =
        finding->stores_alone ? "stores" : arena_printf(&page->arena, "%.1f%%", finding->cost_percent);
    *item = (struct item){ { finding }, .finding = finding, .ink = INK_STRONG, .folds = true };
    item->text = arena_printf(&page->arena, "%6s  %-13s  %8" PRIu64 "  %s", cost,
                              verdict_labels[finding->verdict].key, finding->samples, finding->object.title);
    bool accepted = page_accepts(page, item->text);
    for (size_t i = 0; !accepted && i < finding->access_count; i++)
        accepted = accepts_access(page, &finding->accesses[i]);
    if (finding->access_count)
        item->code = place_of(page, finding_costliest_access(finding));
    return accepted;
}

static void fill_findings(struct page *page)
{
    const struct explanation *explanation = &page->subject->explanation;
    page->title = arena_printf(&page->arena, "Findings, by share of %s", explanation->cost_words);
    page->heading = "  Cost  Verdict         Samples  Data";
    struct item *items = ARENA_NEW(&page->arena, struct item, explanation->finding_count);
    size_t count = 0;
    for (size_t i = 0; i < explanation->finding_count; i++)
        count += describe_finding(page, &explanation->findings[i], &items[count]);
    qsort_r(items, count, sizeof *items, compare_findings, page);
    for (size_t i = 0; i < count; i++)
        if (page_add(page, items[i]))
            add_text(page, page->items.count - 1, items[i].finding);
    if (!page->filter.length)
        add_text(page, SIZE_MAX, NULL);
}

static const char *code_of(struct page *page, const struct location *code)
{
    return findings_code_text(&page->arena, code);
}

static void add_stacks(struct page *page, size_t parent, const struct finding_access *access)
{
    for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
         stack++) {
        for (size_t i = 0; i < stack->frame_count; i++) {
            const struct location *frame = &stack->frames[i];
            const char *share = i ? "" : arena_printf(&page->arena, "%.1f%%", stack->cost_percent);
            const char *text = arena_printf(&page->arena, "%22s  %s", share, code_of(page, frame));
            page_add_child(page, parent, (struct item){ .text = text, .code = place_at(page, frame) });
        }
    }
}

static int compare_names(const char *a, const char *b)
{
    return strverscmp(a ? a : "", b ? b : "");
}

static int compare_accesses(const void *left, const void *right, void *page)
{
    const struct finding_access *a = ((const struct item *)left)->id.thing,
                                *b = ((const struct item *)right)->id.thing;
    const int orders[] = {
        COMPARE(a->offset, b->offset),
        COMPARE(b->writes, a->writes),
        COMPARE(b->cost, a->cost),
        compare_names(a->label, b->label),
        compare_names(a->code.function, b->code.function),
        compare_names(a->thread_summary, b->thread_summary),
    };
    return in_chosen_order(page, orders, a, b);
}

static void add_cell(struct text *out, const char *cell, size_t width)
{
    text_add(out, cell ? cell : "");
    text_pad(out, width - text_width(cell ? cell : "") + COLUMN_GAP);
}

static const char *access_line(struct page *page, const char *start, const char *const cells[3],
                               const size_t widths[2])
{
    CLEANUP(text_free) struct text line = { 0 };
    text_add(&line, start);
    add_cell(&line, cells[0], widths[0]);
    add_cell(&line, cells[1], widths[1]);
    text_add(&line, cells[2]);
    return arena_strdup(&page->arena, text_string(&line));
}

static void fill_accesses(struct page *page)
{
    static const char *const headings[] = { "Field", "Code", "Threads" };
    const struct finding *finding = page->origin.finding;
    struct item *items = ARENA_NEW(&page->arena, struct item, finding->access_count);
    size_t count = 0, widths[] = { strlen(headings[0]), strlen(headings[1]) };
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        if (!accepts_access(page, access))
            continue;
        items[count++] = (struct item){ { access }, .code = place_of(page, access), .folds = true };
        widths[0] = MAX(widths[0], access->label ? text_width(access->label) : 0);
        widths[1] = MAX(widths[1], text_width(code_of(page, &access->code)));
    }
    qsort_r(items, count, sizeof *items, compare_accesses, page);
    page->title = finding->object.title;
    page->heading = access_line(page, "Offset  Access    Cost  ", headings, widths);
    for (struct item *item = items; item < items + count; item++) {
        const struct finding_access *access = item->id.thing;
        const char *cells[] = { access->label, code_of(page, &access->code), access->thread_summary };
        const char *start = arena_printf(&page->arena, "%6u  %-6s  %5.1f%%  ", access->offset,
                                         findings_access_word(access), access->cost_percent);
        item->text = access_line(page, start, cells, widths);
        if (page_add(page, *item))
            add_stacks(page, page->items.count - 1, access);
    }
}

const struct page_type findings_page = {
    fill_findings,
    (const char *const[]){ "Cost", "Verdict", "Samples", "Data", NULL },
    .hints = "e unfold  Enter accesses  a code  < > sort  / filter  ? keys  q quit",
};

const struct page_type accesses_page = {
    fill_accesses,
    (const char *const[]){ "Offset", "Access", "Cost", "Field", "Code", "Threads", NULL },
    .hints = "e calls  a code  < > sort  / filter  ? keys  q back",
};
