/* The pages of code and of help. */
#include "view/browser/page.h"

#include <inttypes.h>

enum {
    INSTRUCTION_WIDTH = 40,
    SOURCE_REACH = 3, /* lines on each side */
    SOURCE_PANE_HEIGHT = 2 * SOURCE_REACH + 2,
};

/* The columns before the address. A sampler that sees no snoops has none for them. */
static const char *counts_of(struct page *page, const char *cost, const char *samples, const char *snoops)
{
    return page->subject->report ? arena_printf(&page->arena, "%6s %7s %6s", cost, samples, snoops)
                                 : arena_printf(&page->arena, "%6s %7s", cost, samples);
}

static const char *count_or_blank(struct page *page, uint64_t count)
{
    return count ? arena_printf(&page->arena, "%" PRIu64, count) : "";
}

static void add_instruction(struct page *page, const struct listed_instruction *instruction, size_t width)
{
    const struct listing *listing = &page->listing;
    const struct frame *source = &instruction->source;
    struct instruction_counts counts = instruction->counts;
    bool marked = instruction == &listing->instructions.items[listing->marked];
    double percent = percent_of(counts.cost, listing->total.cost);
    const char *numbers =
        counts_of(page, counts.cost ? arena_printf(&page->arena, "%.1f%%", percent) : "",
                  count_or_blank(page, counts.samples), count_or_blank(page, counts.snoops));
    const char *where =
        source->file ? arena_printf(&page->arena, "%s:%u", text_basename(source->file), source->line) : "";
    const char *text = arena_printf(&page->arena, "%s%s %8" PRIx64 "  %-*s  %s", marked ? "=>" : "  ",
                                    numbers, instruction->address, (int)width, instruction->text, where);
    enum ink ink = percent >= HOT_PERCENT   ? INK_HOT
                   : percent > WARM_PERCENT ? INK_WARM
                   : marked                 ? INK_STRONG
                                            : INK_PLAIN;
    if (page_accepts(page, text))
        page_add(page, (struct item){ { instruction }, text, .ink = ink });
}

static void fill_code(struct page *page)
{
    const struct listing *listing = &page->listing;
    page->title = arena_printf(&page->arena, "%s%s%s  %" PRIu64 " sample%s", listing->function ?: "",
                               listing->function ? "  " : "", listing->image->name, listing->total.samples,
                               text_plural(listing->total.samples));
    page->heading = arena_printf(&page->arena, "  %s  Address  Instruction",
                                 counts_of(page, "Cost", "Samples", "Snoops"));
    size_t width = 0;
    VEC_EACH(instruction, &listing->instructions)
        width = MAX(width, MIN(strlen(instruction->text), INSTRUCTION_WIDTH));
    VEC_EACH(instruction, &listing->instructions)
        add_instruction(page, instruction, width);
}

/* The source around the selected instruction. */
static void draw_source(const struct page *page, const struct screen *screen, size_t y)
{
    const struct item *item = page_selection(page);
    const struct frame *source = item ? &((const struct listed_instruction *)item->id.thing)->source : NULL;
    struct source_texts *texts = &page->subject->sources;
    CLEANUP(arena_free) struct arena arena = { 0 };
    if (!source || !source->file) {
        screen_put(screen, y + SOURCE_REACH, MARGIN, "No source line is known: build with -g.", 0, INK_FAINT);
    } else if (!source_text_line(texts, source->file, source->line)) {
        screen_put(screen, y + SOURCE_REACH, MARGIN, "The source is not at hand:", 0, INK_FAINT);
        screen_put(screen, y + SOURCE_REACH + 1, MARGIN, source->file, page->shift, INK_FAINT);
    } else {
        unsigned first = MAX(source->line, SOURCE_REACH + 1) - SOURCE_REACH;
        const char *text;
        for (unsigned i = 0;
             i <= 2 * SOURCE_REACH && (text = source_text_line(texts, source->file, first + i)); i++) {
            bool here = first + i == source->line;
            screen_put(screen, y + i, MARGIN,
                       arena_printf(&arena, "%s %8u  %s", here ? "->" : "  ", first + i, text), page->shift,
                       here ? INK_STRONG : INK_PLAIN);
        }
    }
    char *rule = arena_alloc(&arena, screen->width + 1, 1);
    screen_put(screen, y + SOURCE_PANE_HEIGHT - 1, 0, memset(rule, '-', screen->width), 0, INK_FAINT);
}

static const char *const keys[] = {
    "Up Down k j      move",
    "PgUp PgDn Space  move by a page; Home and End go to the ends",
    "Left Right       scroll the columns; the address stays",
    "Tab Shift-Tab    go through the lines, the functions and the findings",
    "Enter d          show a line's offsets, or a finding's accesses",
    "e +              unfold or fold: call chains, writers, a finding's text",
    "E C              unfold or fold all",
    "a                show the function's source and instructions, with samples",
    "n                nodes of the CPUs: listed, with shares, with CPU lists",
    "s                symbols and source lines: cut or whole",
    "< >              sort on the column before or after",
    "r                reverse the order",
    "/                filter by address, symbol, file or object; Esc clears it",
    "? h              this help",
    "q Esc            go back; q at the top quits",
};

static void add_wrapped(struct page *page, const char *text)
{
    size_t width = MAX(page->width, 2 * MARGIN) - MARGIN;
    while (*text) {
        size_t length = text_fit(text, width);
        const char *space = text[length] ? memrchr(text, ' ', length) : NULL;
        length = space ? (size_t)(space + 1 - text) : length;
        page_add(page, (struct item){ .text = arena_strndup(&page->arena, text, length) });
        text += length;
    }
}

void help_page_add_notes(struct page *page)
{
    VEC_EACH(note, &page->subject->notes->list) {
        if (note->level == NOTE_DETAIL || !page_accepts(page, note->text))
            continue;
        page_add(page, (struct item){ .text = "" });
        add_wrapped(page, arena_printf(&page->arena, "%s: %s",
                                       note->level == NOTE_WARNING ? "Warning" : "Note", note->text));
    }
}

static void fill_help(struct page *page)
{
    page->title = "Keys";
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        if (page_accepts(page, keys[i]))
            page_add(page, (struct item){ .text = keys[i] });
    help_page_add_notes(page);
}

const struct page_type code_page = {
    fill_code,
    .draw_pane = draw_source,
    .pane_height = SOURCE_PANE_HEIGHT,
    .hints = "=> is the access, or the call  / filter  ? keys  q back",
};

const struct page_type help_page = { fill_help, .hints = "q back" };
