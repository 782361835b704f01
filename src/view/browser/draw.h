/* Where a page's columns and items go on the screen. */
#pragma once

#include "view/browser/page.h"

/* Between the rows `y` and `end`. Returns how many items fit. */
size_t draw_page(struct page *page, const struct screen *screen, size_t y, size_t end);
void draw_scroll_sideways(struct page *page, bool right);
/* Scrolls so that the column with an index is seen, if there is one. */
void draw_reveal(struct page *page, size_t column);
