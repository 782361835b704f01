#include "view/browser/page.h"

#include <inttypes.h>
#include <stdio.h>

struct toggle {
    struct {
        uint64_t thing, within;
    } key;
    bool on;
};

static void empty(struct page *page)
{
    layout_free(&page->layout);
    VEC_FREE(&page->items);
    arena_free(&page->arena);
    page->entry_count = 0;
}

void page_free(struct page *page)
{
    empty(page);
    listing_free(&page->listing);
    text_free(&page->filter);
    table_free(&page->toggled);
}

const struct item *page_selection(const struct page *page)
{
    return page->selected < page->items.count ? &page->items.items[page->selected] : NULL;
}

void page_refill(struct page *page)
{
    const struct item *selection = page_selection(page);
    size_t below = 0; /* mere text is found again by the item that it belongs to */
    if (selection && !selection->id.thing)
        selection -= below = selection->owner;
    struct item_id id = selection ? selection->id : (struct item_id){ 0 };

    empty(page);
    page->layout = (struct layout){ page->subject->report, &page->subject->style };
    page->type->fill(page);
    for (size_t i = 0; id.thing && i < page->items.count; i++)
        if (memcmp(&page->items.items[i].id, &id, sizeof id) == 0)
            page->selected =
                i +
                (i + below < page->items.count && page->items.items[i + below].owner == below ? below : 0);
    page->selected = MIN(page->selected, MAX(page->items.count, 1) - 1);
}

bool page_is_unfolded(const struct page *page, struct item_id id)
{
    uint64_t key[] = { (uintptr_t)id.thing, (uintptr_t)id.within };
    const struct toggle *toggle = TABLE_FIND(&page->toggled, struct toggle, key);
    return page->all_unfolded != (toggle && toggle->on);
}

bool page_add(struct page *page, struct item item)
{
    VEC_PUSH(&page->items, item);
    page->entry_count += item.id.thing && !item.owner;
    return item.folds && page_is_unfolded(page, item.id);
}

bool page_add_child(struct page *page, size_t parent, struct item item)
{
    item.owner = page->items.count - parent;
    return page_add(page, item);
}

void page_add_lines(struct page *page, size_t parent, const char *lines)
{
    struct item like = parent == SIZE_MAX ? (struct item){ 0 } : page->items.items[parent];
    while (*lines) {
        size_t length = strcspn(lines, "\n");
        struct item item = {
            .text = arena_strndup(&page->arena, lines, length),
            .entry = like.entry,
            .finding = like.finding,
            .code = like.code,
        };
        page_add_child(page, MIN(parent, page->items.count), item);
        lines += length + (lines[length] == '\n');
    }
}

bool page_accepts(const struct page *page, const char *text)
{
    return !page->filter.length || (text && strcasestr(text, page->filter.chars));
}

bool page_accepts_row(const struct page *page, const struct report_row *row)
{
    if (!page->filter.length)
        return true;
    char numbers[64];
    snprintf(numbers, sizeof numbers, "0x%" PRIx64, row->ip);
    return page_accepts(page, numbers) || page_accepts(page, row->symbol.name) ||
           page_accepts(page, row->source_line) ||
           page_accepts(page, row->code.image ? row->code.image->name : NULL) ||
           (page->subject->report->options.coalesce & COALESCE_TID && page_accepts(page, row->thread));
}

void page_toggle_id(struct page *page, struct item_id id)
{
    uint64_t key[] = { (uintptr_t)id.thing, (uintptr_t)id.within };
    TABLE_GET(&page->toggled, struct toggle, key)->on ^= true;
}

bool page_toggle(struct page *page)
{
    const struct item *item = page_selection(page);
    while (item && !item->folds && item->owner)
        item -= item->owner;
    if (!item || !item->folds)
        return false;
    page->selected = (size_t)(item - page->items.items);
    page_toggle_id(page, item->id);
    page_refill(page);
    return true;
}

void page_unfold_all(struct page *page, bool unfolded)
{
    for (const struct item *item; (item = page_selection(page)) && item->owner;)
        page->selected -= item->owner;
    table_free(&page->toggled);
    page->all_unfolded = unfolded;
    page_refill(page);
}

bool page_change_order(struct page *page, int step)
{
    size_t count = page->layout.columns.count;
    while (page->orders && page->orders[count])
        count++;
    if (!count)
        return false;
    page->order = (page->order + count + step) % count;
    page->reversed = step == 0 && !page->reversed;
    page->sorted = true;
    page_refill(page);
    page->selected = 0;
    return true;
}
