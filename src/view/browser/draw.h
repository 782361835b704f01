/* Where a page's columns and items go on the screen. */
#pragma once

#include "view/browser/page.h"

/* Between the rows `y` and `end`. Returns how many items fit. */
size_t draw_page(struct page *page, const struct screen *screen, size_t y, size_t end);
/* At the right of the first row, and not before `x`: how many warnings there are, and a printable name. */
void draw_corner(const struct screen *screen, size_t x, struct notes *notes, const char *name);
/* Moves the selection, or scrolls sideways. False for a key that does neither. */
bool draw_move(struct page *page, int key, size_t page_length);
/* Scrolls so that the column with an index is seen, if there is one. */
void draw_reveal(struct page *page, size_t column);
