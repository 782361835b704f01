#include "view/browser/draw.h"

enum {
    SIDEWAYS_STEP = 20, /* in text, and within a column that is wider than the screen */
};

/* Where a column begins, if those that scroll begin with `first`. */
static size_t column_x(const struct page *page, size_t first, size_t column)
{
    size_t x = MARGIN;
    for (size_t i = 0; i < column; i++)
        if (i < page->fixed_columns || i >= first)
            x += page->layout.columns.items[i].width + COLUMN_GAP;
    return x;
}

static size_t column_end(const struct page *page, size_t first, size_t column)
{
    return column_x(page, first, column) + page->layout.columns.items[column].width;
}

/* A number that is cut off would mislead, so only a column of text may be shown in part. */
static struct column_range scrolled_columns(const struct page *page)
{
    struct column_range range = { page->fixed_columns + page->first_column };
    for (range.end = range.first; range.end < page->layout.columns.count; range.end++) {
        bool is_text = column_is_text(page->layout.columns.items[range.end].column);
        size_t needed =
            is_text ? column_x(page, range.first, range.end) + 1 : column_end(page, range.first, range.end);
        if (needed > page->width + page->shift)
            break;
    }
    return range;
}

static size_t full_width(const struct page *page)
{
    size_t count = page->layout.columns.count, width = 0;
    if (count)
        return column_end(page, page->fixed_columns + page->first_column, count - 1);
    VEC_EACH(item, &page->items)
        width = MAX(width, MARGIN + text_width(item->text));
    return width;
}

static void scroll_sideways(struct page *page, bool right)
{
    size_t first = page->fixed_columns + page->first_column;
    if (!right) {
        if (page->shift)
            page->shift -= SIDEWAYS_STEP;
        else if (page->first_column)
            page->first_column--;
    } else if (full_width(page) > page->width + page->shift) {
        if (first + 1 < page->layout.columns.count &&
            (column_end(page, first, first) <= page->width + page->shift ||
             !column_is_text(page->layout.columns.items[first].column))) {
            page->first_column++;
            page->shift = 0;
        } else {
            page->shift += SIDEWAYS_STEP;
        }
    }
}

void draw_reveal(struct page *page, size_t column)
{
    if (column >= page->layout.columns.count || column < page->fixed_columns)
        return;
    size_t first = MIN(page->fixed_columns + page->first_column, column);
    while (first < column && column_end(page, first, column) > page->width)
        first++;
    page->first_column = first - page->fixed_columns;
    page->shift = 0;
}

/* Draws a line of the header, or an entry if there is one. */
static void draw_cells(struct page *page, const struct screen *screen, size_t y, enum header_line which,
                       const struct entry *entry)
{
    const struct column_range ranges[] = { { 0, page->fixed_columns }, scrolled_columns(page) };
    for (size_t part = 0; part < ARRAY_SIZE(ranges); part++) {
        struct column_range range = ranges[part];
        CLEANUP(text_free) struct text text = { 0 };
        if (entry)
            layout_format_entry(&page->layout, *entry, range, &text);
        else
            layout_format_header(&page->layout, which, range, &text);
        size_t shift = part ? page->shift : 0;
        screen_put(screen, y, column_x(page, range.first, range.first), text_string(&text), shift, INK_PLAIN);

        for (size_t i = range.first; i < range.end && !shift; i++) {
            const struct placed_column *placed = &page->layout.columns.items[i];
            enum ink ink = !entry && which == HEADER_LOWER && i == page->order ? INK_SORTED : INK_PLAIN;
            if (entry && column_is_share(placed->column)) {
                double share = column_share(placed->column, page->layout.report, *entry);
                ink = share >= HOT_PERCENT ? INK_HOT : share > WARM_PERCENT ? INK_WARM : INK_PLAIN;
            }
            screen_paint(screen, y, column_x(page, range.first, i), placed->width, ink);
        }
    }
}

static size_t draw_header(struct page *page, const struct screen *screen, size_t y, size_t end)
{
    if (page->layout.columns.count) {
        draw_cells(page, screen, y++, HEADER_UPPER, NULL);
        draw_cells(page, screen, y++, HEADER_LOWER, NULL);
    } else if (page->heading) {
        screen_put(screen, y++, MARGIN, page->heading, page->shift, INK_FAINT);
    }
    if (page->type->draw_pane && y + 2 * page->type->pane_height < end) {
        page->type->draw_pane(page, screen, y);
        y += page->type->pane_height;
    }
    return y;
}

static void draw_title(const struct page *page, const struct screen *screen, size_t y)
{
    const char *order = page->orders ? page->orders[page->order] : NULL;
    CLEANUP(text_free) struct text title = { 0 };
    CLEANUP(text_free) struct text column = { 0 };
    if (page->layout.columns.count) {
        layout_name_column(&page->layout, page->order, &column);
        order = text_string(&column);
    }
    text_add(&title, page->title);
    if (order)
        text_printf(&title, "  (%zu entr%s, sorted on %s%s)", page->entry_count,
                    page->entry_count == 1 ? "y" : "ies", order, page->reversed ? ", reversed" : "");
    screen_put(screen, y, 0, text_string(&title), 0, INK_STRONG);
}

size_t draw_page(struct page *page, const struct screen *screen, size_t y, size_t end)
{
    draw_title(page, screen, y++);
    if (page->first_column || page->shift)
        screen_put(screen, y, 0, "<", 0, INK_STRONG);
    size_t header_y = y;
    y = draw_header(page, screen, y, end);
    if (page->layout.columns.count && full_width(page) > page->width + page->shift)
        screen_put(screen, header_y, screen->width - 2, " >", 0, INK_STRONG);

    size_t room = end > y ? end - y : 1;
    if (page->top == SIZE_MAX)
        page->top = page->selected - MIN(page->selected, room / 2);
    page->top = MIN(page->top, MIN(page->selected, page->items.count - MIN(room, page->items.count)));
    page->top = MAX(page->top + room, page->selected + 1) - room;
    for (size_t i = page->top; i < page->items.count && y < end; i++, y++) {
        const struct item *item = &page->items.items[i];
        if (item->folds && !item->owner)
            screen_put(screen, y, 0, page_is_unfolded(page, item->id) ? "-" : "+", 0, INK_PLAIN);
        if (item->text)
            screen_put(screen, y, MARGIN, item->text, page->shift, item->ink);
        else
            draw_cells(page, screen, y, HEADER_LOWER, &item->entry);
        if (i == page->selected)
            screen_paint(screen, y, 0, screen->width, INK_BAR);
    }
    return room;
}

bool draw_move(struct page *page, int key, size_t page_length)
{
    size_t last = MAX(page->items.count, 1) - 1;
    if (key == PRESS_UP || key == 'k') {
        page->selected -= page->selected > 0;
    } else if (key == PRESS_DOWN || key == 'j') {
        page->selected += page->selected < last;
    } else if (key == PRESS_PAGE_UP) {
        page->selected -= MIN(page->selected, page_length);
        page->top -= MIN(page->top, page_length);
    } else if (key == PRESS_PAGE_DOWN || key == ' ') {
        page->selected = MIN(page->selected + page_length, last);
        page->top += page_length;
    } else if (key == PRESS_HOME || key == PRESS_END) {
        page->selected = key == PRESS_END ? last : 0;
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT) {
        scroll_sideways(page, key == PRESS_RIGHT);
    } else {
        return false;
    }
    return true;
}

void draw_corner(const struct screen *screen, size_t x, struct notes *notes, const char *name)
{
    size_t warnings = 0;
    pthread_mutex_lock(&notes->lock); /* workers may be adding some */
    VEC_EACH(note, &notes->list)
        warnings += note->level == NOTE_WARNING;
    pthread_mutex_unlock(&notes->lock);
    AUTO_FREE char *corner =
        warnings ? xasprintf("%zu warning%s under ?  %s", warnings, text_plural(warnings), name)
                 : xstrdup(name);
    screen_put(screen, 0, MAX(x + text_width(corner), screen->width) - text_width(corner), corner, 0,
               warnings ? INK_HOT : INK_FAINT);
}
