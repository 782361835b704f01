#include "view/browser/browser.h"

#include "view/browser/draw.h"

#include <limits.h>
#include <stdio.h>

enum tab {
    TAB_LINES,
    TAB_FUNCTIONS,
    TAB_FINDINGS,
    TAB_COUNT,
};

enum {
    MAX_DEPTH = 4, /* a tab, offsets, code, help */
};

static const struct {
    const char *name;
    const struct page_type *type;
} tabs[TAB_COUNT] = {
    { " Lines ", &lines_page },
    { " Functions ", &functions_page },
    { " Findings ", &findings_page },
};

struct browser {
    struct subject subject;
    browser_explain *explain;
    struct screen screen;
    enum tab tab;
    struct page tabs[TAB_COUNT];   /* without a type until they are first shown */
    struct page opened[MAX_DEPTH]; /* over the tab */
    size_t depth;
    size_t page_length;
    const char *message; /* in place of the hints, until the next key */
    char progress[64];
    bool typing, done;
    struct error *error;
    bool failed;
};

static struct page *front(struct browser *browser)
{
    return browser->depth ? &browser->opened[browser->depth - 1] : &browser->tabs[browser->tab];
}

static void draw_tabs(struct browser *browser)
{
    const struct screen *screen = &browser->screen;
    size_t x = 0;
    for (enum tab tab = browser->subject.report ? TAB_LINES : TAB_FINDINGS; tab < TAB_COUNT; tab++) {
        screen_put(screen, 0, x, tabs[tab].name, 0, tab == browser->tab ? INK_BAR : INK_PLAIN);
        x += strlen(tabs[tab].name) + 1;
    }
    AUTO_FREE char *name = text_printable(text_basename(browser->subject.name));
    draw_corner(screen, x, browser->subject.notes, name);
}

static void draw(struct browser *browser)
{
    struct screen *screen = &browser->screen;
    struct page *page = front(browser);
    screen_begin(screen);
    draw_tabs(browser);
    if (page->type && page->width != screen->width) {
        page->width = screen->width;
        page_refill(page);
    }
    if (page->type)
        browser->page_length = draw_page(page, screen, 1, screen->height - 1);

    AUTO_FREE char *filter =
        xasprintf(browser->typing ? "/%s_" : "Filter: %s  (Esc clears it)", text_string(&page->filter));
    if (browser->message)
        screen_put(screen, screen->height - 1, 0, browser->message, 0, INK_STRONG);
    else if (browser->typing || page->filter.length)
        screen_put(screen, screen->height - 1, 0, filter, 0, INK_STRONG);
    else if (page->type)
        screen_put(screen, screen->height - 1, 0, page->type->hints, 0, INK_FAINT);
    screen_show(screen);
    browser->message = NULL;
}

static void start_page(struct browser *browser, struct page *page, const struct page_type *type)
{
    page->type = type;
    page->subject = &browser->subject;
    page->width = browser->screen.width;
    page_refill(page);
}

static void unfold_first_finding(struct browser *browser)
{
    const struct explanation *explanation = &browser->subject.explanation;
    if (explanation->finding_count)
        page_toggle_id(&browser->tabs[TAB_FINDINGS], (struct item_id){ explanation->findings });
}

static bool find_findings(struct browser *browser)
{
    struct subject *subject = &browser->subject;
    if (!browser->explain(&subject->explanation, subject->trace, subject->report, browser->error))
        return false;
    unfold_first_finding(browser);
    return true;
}

static void draw_progress(void *context, const char *phase, uint64_t done, uint64_t total)
{
    struct browser *browser = context;
    char message[sizeof browser->progress];
    snprintf(message, sizeof message, "Working: %s, %.0f%%", phase, percent_of(done, total));
    if (strcmp(message, browser->progress) == 0)
        return;
    browser->message = memcpy(browser->progress, message, sizeof message);
    draw(browser);
}

static void go_back(struct browser *browser)
{
    page_free(&browser->opened[--browser->depth]);
    browser->opened[browser->depth] = (struct page){ 0 };
}

static void show_tab(struct browser *browser, enum tab tab)
{
    struct subject *subject = &browser->subject;
    while (browser->depth)
        go_back(browser);
    browser->tab = tab;
    if (browser->tabs[tab].type)
        return;
    browser->message = "Working...";
    draw(browser);
    if (tab == TAB_FUNCTIONS && subject->report->options.coalesce & COALESCE_CODE)
        functions_build(&subject->functions, subject->report);
    if (tab == TAB_FINDINGS && subject->report && !find_findings(browser))
        browser->failed = browser->done = true;
    else
        start_page(browser, &browser->tabs[tab], tabs[tab].type);
}

static void open_page(struct browser *browser, const struct page_type *type, struct item origin)
{
    struct page *page = &browser->opened[browser->depth++];
    page->origin = origin;
    start_page(browser, page, type);
}

static void open_code(struct browser *browser, const struct item *item)
{
    struct listing listing = { 0 };
    if (!browser->subject.trace) {
        browser->message = "Saved findings hold no code. Open the recording to see it.";
    } else if (!item || !item->code.image) {
        browser->message = "There is no known code here.";
    } else if (!listing_make(&listing, browser->subject.trace, item->code)) {
        browser->message = "The binary with this code is not at hand; see --symfs and -k.";
        listing_free(&listing);
    } else if (!listing_count(&listing, browser->subject.trace, browser->error)) {
        browser->failed = browser->done = true;
        listing_free(&listing);
    } else {
        browser->opened[browser->depth] = (struct page){ .listing = listing, .top = SIZE_MAX };
        open_page(browser, &code_page, *item);
        front(browser)->selected = listing.marked;
    }
}

/* False if the item leads to no other page. */
static bool open_details(struct browser *browser, const struct item *item)
{
    if (browser->depth || !item || !(item->entry.line || item->finding))
        return false;
    open_page(browser, item->finding ? &accesses_page : &rows_page, *item);
    return true;
}

static void restyle(struct browser *browser, int key)
{
    struct table_style *style = &browser->subject.style;
    struct page *page = front(browser);
    if (page->type != &rows_page) {
        browser->message = "That key is for a line's offsets.";
        return;
    }
    if (key == 'n')
        style->nodes = (style->nodes + 1) % NODE_DETAIL_COUNT;
    else
        style->full_symbols = !style->full_symbols;
    page_refill(page);
    draw_reveal(page, layout_find(&page->layout, column_named(key == 'n' ? "node" : "symbol")));
}

static void set_filter_length(struct page *page, size_t length)
{
    text_cut(&page->filter, length);
    page_refill(page);
}

static void type_filter(struct browser *browser, int key)
{
    struct page *page = front(browser);
    size_t length = page->filter.length;
    char bytes[MB_LEN_MAX + 1] = { 0 };
    if (key == PRESS_BACKSPACE) {
        while (length && (page->filter.chars[--length] & 0xc0) == 0x80)
            continue;
        set_filter_length(page, length);
    } else if (key == PRESS_ESCAPE || key == PRESS_ENTER) {
        browser->typing = false;
        set_filter_length(page, key == PRESS_ENTER ? length : 0);
    } else if (key >= ' ' && key < PRESS_UP && wctomb(bytes, key) > 0) {
        AUTO_FREE char *printable = text_printable(bytes);
        text_add(&page->filter, printable);
        page->selected = 0;
        page_refill(page);
    }
}

static void leave(struct browser *browser, int key)
{
    if (key == PRESS_ESCAPE && front(browser)->filter.length)
        set_filter_length(front(browser), 0);
    else if (browser->depth)
        go_back(browser);
    else
        browser->done = key == 'q';
}

static void press(struct browser *browser, int key)
{
    struct page *page = front(browser);
    const struct item *item = page_selection(page);
    switch (key) {
    case '\t':
    case PRESS_BACK_TAB:
        if (browser->subject.report)
            show_tab(browser, (browser->tab + (key == '\t' ? 1 : TAB_COUNT - 1)) % TAB_COUNT);
        else if (!browser->subject.trace)
            browser->message = "The other views need a recording.";
        else
            browser->message = "The other views count snoops, which the timer does not see.";
        break;
    case 'd':
        if (!open_details(browser, item))
            browser->message = "Select a cache line or a finding first.";
        break;
    case PRESS_ENTER:
    case 'e':
    case '+':
        if (!(key == PRESS_ENTER && open_details(browser, item)) && !page_toggle(page))
            browser->message = page->layout.columns.count ? "There are no call chains here; record with -g."
                                                          : "There is nothing to unfold here.";
        break;
    case 'E':
    case 'C':
        page_unfold_all(page, key == 'E');
        break;
    case 'a':
        open_code(browser, item);
        break;
    case 'n':
    case 's':
        restyle(browser, key);
        break;
    case '<':
    case '>':
    case 'r':
        if (!page_change_order(page, (key == '>') - (key == '<')))
            browser->message = "This page has only one order.";
        else
            draw_reveal(page, page->order);
        break;
    case '/':
        browser->typing = true;
        break;
    case '?':
    case 'h':
        if (page->type != &help_page)
            open_page(browser, &help_page, (struct item){ 0 });
        break;
    case 'q':
    case PRESS_ESCAPE:
        leave(browser, key);
        break;
    default:
        break;
    }
}

static void browse(struct browser *browser)
{
    show_tab(browser, browser->subject.report ? TAB_LINES : TAB_FINDINGS);
    while (!browser->done) {
        draw(browser);
        int key = screen_key(&browser->screen);
        if (key == PRESS_HANGUP)
            browser->done = true;
        else if (browser->typing)
            type_filter(browser, key);
        else if (!draw_move(front(browser), key, browser->page_length))
            press(browser, key);
    }
}

static void browser_free(struct browser *browser)
{
    while (browser->depth)
        go_back(browser);
    for (enum tab tab = 0; tab < TAB_COUNT; tab++)
        page_free(&browser->tabs[tab]);
    functions_free(&browser->subject.functions);
    source_texts_free(&browser->subject.sources);
}

bool browser_is_possible(void)
{
    return screen_is_possible();
}

bool browser_run(struct trace *trace, const struct report *report, struct table_style style,
                 browser_explain *explain, struct error *error)
{
    struct browser browser = { { trace->recording->name, trace->notes, trace, report, style,
                                 .sources.access = { trace->options->symbols.symfs,
                                                     trace->options->symbols.source_directory,
                                                     .allows_all = true } },
                               explain,
                               .error = error };
    browser.subject.style.colour = false;
    bool opened = (report || find_findings(&browser)) && screen_open(&browser.screen, style.colour, error);
    if (opened) {
        const struct trace_options *before = trace->options;
        struct trace_options on_screen = *before;
        on_screen.progress = (struct progress){ draw_progress, &browser };
        trace->options = &on_screen;
        browse(&browser);
        trace->options = before;
        screen_close(&browser.screen);
    }
    browser_free(&browser);
    explanation_free(&browser.subject.explanation);
    return opened && !browser.failed;
}

bool browser_run_saved(const struct explanation *explanation, bool colour, struct error *error)
{
    CLEANUP(notes_free) struct notes notes = { 0 };
    for (size_t i = 0; i < explanation->note_count; i++)
        notes_add(&notes, NOTE_INFO, "%s", explanation->notes[i]);
    struct browser browser = { { explanation->source, &notes, .explanation = *explanation }, .error = error };
    if (!screen_open(&browser.screen, colour, error))
        return false;
    unfold_first_finding(&browser);
    browse(&browser);
    screen_close(&browser.screen);
    browser_free(&browser);
    return true;
}
