/* The page of one finding's accesses, and of the waiters and holders of its lock. */
#include "view/browser/accesses.h"

#include "view/findings/text.h"

static struct place place_at(const struct page *page, const struct location *code)
{
    const struct trace *trace = page->subject->trace;
    const struct image *image = trace && code->binary ? target_image(trace->target, code->image) : NULL;
    return (struct place){ image, code->offset };
}

struct place accesses_place(const struct page *page, const struct finding_access *access)
{
    return place_at(page, access->stacks->frame_count ? access->stacks->frames : &access->code);
}

static const char *code_of(struct page *page, const struct location *code)
{
    return findings_code_text(&page->arena, code);
}

bool accesses_accept(struct page *page, const struct finding_access *access)
{
    if (page_accepts(page, access->label) || page_accepts(page, access->thread_summary) ||
        page_accepts(page, code_of(page, &access->code)) || page_accepts(page, access->code.binary))
        return true;
    for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
         stack++)
        if (stack->caller && page_accepts(page, code_of(page, &stack->frames[stack->caller])))
            return true;
    return false;
}

/* `label` stands before the first frame. */
static void add_frames(struct page *page, size_t parent, const char *label, const struct location *frames,
                       size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text = arena_printf(&page->arena, "%22s  %s", i ? "" : label, code_of(page, &frames[i]));
        page_add_child(page, parent, (struct item){ .text = text, .code = place_at(page, &frames[i]) });
    }
}

static void add_stacks(struct page *page, size_t parent, const struct finding_access *access)
{
    for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
         stack++)
        add_frames(page, parent, arena_printf(&page->arena, "%.1f%%", stack->cost_percent), stack->frames,
                   stack->frame_count);
}

static void add_parties(struct page *page, const char *title, struct lock_parties parties)
{
    for (size_t index = 0; index < parties.count; index++) {
        const struct lock_party *party = &parties.items[index];
        const char *text = arena_printf(
            &page->arena, "%19.1f%%  %s  %s%s%s", party->percent, code_of(page, &party->code),
            party->thread_summary, party->asleep ? ", asleep" : "", party->inferred ? " (inferred)" : "");
        if (!page_accepts(page, text))
            continue;
        if (title)
            page_add_lines(page, SIZE_MAX, title);
        title = NULL;
        if (page_add(page, (struct item){ { party },
                                          text,
                                          .code = place_at(page, &party->code),
                                          .folds = party->frame_count > 0 }))
            add_frames(page, page->items.count - 1, "", party->frames, party->frame_count);
    }
}

static int compare_names(const char *a, const char *b)
{
    return strverscmp(a ? a : "", b ? b : "");
}

static int compare_accesses(const void *left, const void *right, void *context)
{
    const struct page *page = context;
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
    return page_in_order(page, orders[page->order]) ?: COMPARE(a, b);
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
    static const char *const orders[] = { "Offset", "Access", "Cost", "Field", "Code", "Threads", NULL };
    static const char *const headings[] = { "Field", "Code", "Threads" };
    const struct finding *finding = page->origin.finding;
    struct item *items = ARENA_NEW(&page->arena, struct item, finding->access_count);
    size_t count = 0, widths[] = { strlen(headings[0]), strlen(headings[1]) };
    for (size_t i = 0; i < finding->access_count; i++) {
        const struct finding_access *access = &finding->accesses[i];
        if (!accesses_accept(page, access))
            continue;
        items[count++] = (struct item){ { access }, .code = accesses_place(page, access), .folds = true };
        widths[0] = MAX(widths[0], access->label ? text_width(access->label) : 0);
        widths[1] = MAX(widths[1], text_width(code_of(page, &access->code)));
    }
    qsort_r(items, count, sizeof *items, compare_accesses, page);
    page->title = finding->object.title;
    page->orders = orders;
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
    add_parties(page, "\nWaits for the lock, by share of the waiting\n", finding->lock.waiters);
    add_parties(page, "\nHolds the lock, by share of the holding\n", finding->lock.holders);
}

const struct page_type accesses_page = {
    fill_accesses,
    .hints = "e calls  a code  < > sort  / filter  ? keys  q back",
};
