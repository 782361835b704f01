/* One screenful of the browser: a list of items that scroll under a header. `c2c top` has some too.
 *
 * A page keeps only what the user chose: the order, the filter and what is unfolded. Its type makes the items
 * anew from those whenever one changes. */
#pragma once

#include "findings/findings.h"
#include "report/functions.h"
#include "report/listing.h"
#include "symbols/source_text.h"
#include "view/browser/screen.h"
#include "view/report/layout.h"

/* What all pages show. The findings and the functions are made on first need. */
struct subject {
    const char *name;
    struct notes *notes;
    struct trace *trace;         /* NULL for saved findings */
    const struct report *report; /* NULL if the sampler sees no snoops */
    struct table_style style;
    struct functions functions;
    struct explanation explanation;
    struct source_texts sources;
};

/* An item's identity, which outlasts refilling. Items that are mere text have none. */
struct item_id {
    const void *thing, *within;
};

struct item {
    struct item_id id;
    const char *text; /* or NULL for the entry's cells in the page's layout */
    struct entry entry;
    const struct finding *finding;
    struct place code; /* for `a`, if it has an image */
    enum ink ink;
    bool folds;
    size_t owner; /* how many items above is the one that it unfolds from; 0 for none */
};

enum {
    MARGIN = 2 /* before each item, for the sign of folding */
};

struct page;

struct page_type {
    /* Sets the title, the items, and either the layout or the heading and its orders. */
    void (*fill)(struct page *page);
    /* Optional: draws `pane_height` lines above the items. */
    void (*draw_pane)(const struct page *page, const struct screen *screen, size_t y);
    size_t pane_height;
    const char *hints;
};

struct page {
    const struct page_type *type;
    struct subject *subject;
    struct item origin;     /* that it was opened from */
    struct listing listing; /* of a page of code */
    size_t width;           /* of the screen, for text that is wrapped */

    size_t order; /* the index of a column, or in `orders` */
    bool sorted, reversed;
    struct text filter;
    struct table toggled; /* the item_ids that are folded otherwise than `all_unfolded` says */
    bool all_unfolded;
    size_t selected, top; /* a `top` of SIZE_MAX puts the selection in the middle */
    size_t first_column,
        shift; /* of the part that scrolls: counted after the fixed ones, and in characters */

    const char *title, *heading;
    /* What a page without a layout can be sorted on; the first is its natural order. NULL ends them. */
    const char *const *orders;
    struct layout layout;
    size_t fixed_columns;
    VEC(struct item) items;
    size_t entry_count; /* of items that unfold from no other */
    struct arena arena;
};

extern const struct page_type lines_page, rows_page, functions_page, findings_page, accesses_page, code_page,
    help_page;

/* Parts of those. */
const char *findings_page_cost(struct arena *arena, const struct finding *finding);
void help_page_add_notes(struct page *page);

/* Makes the items anew. The selection stays on its item if that is still there. */
void page_refill(struct page *page);
void page_free(struct page *page);

/* For the types. Each of the first two returns whether the item's children are to follow it. */
bool page_add(struct page *page, struct item item);
bool page_add_child(struct page *page, size_t parent, struct item item);
/* Adds each line of a text as an item that otherwise equals `parent`'s, or as a plain one if that is
 * SIZE_MAX. */
void page_add_lines(struct page *page, size_t parent, const char *lines);
/* Whether the filter is empty or occurs in the text, which may be NULL. */
bool page_accepts(const struct page *page, const char *text);
bool page_accepts_row(const struct page *page, const struct report_row *row);
bool page_is_unfolded(const struct page *page, struct item_id id);
/* A comparison's result, turned round if the page is reversed. */
static inline int page_in_order(const struct page *page, int order)
{
    return page->reversed ? -order : order;
}

/* The selected item, or NULL. */
const struct item *page_selection(const struct page *page);
/* Folds or unfolds the selected item, or folds the one that it lies in. False if there is neither. */
bool page_toggle(struct page *page);
void page_toggle_id(struct page *page, struct item_id id);
void page_unfold_all(struct page *page, bool unfolded);
/* Sorts on the column `step` after the present one. False if the page has only one order. */
bool page_change_order(struct page *page, int step);
