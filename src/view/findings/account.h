/* The account in words, for the text and the page. */
#pragma once

#include "findings/findings.h"
#include "view/typeset.h"

#include <jansson.h>

void account_print(FILE *out, const struct account *account, struct text_style style);
/* What a row is called, with the places that the text names in it. */
const char *account_row_words(struct arena *arena, const struct account *account, enum account_kind kind);

/* For each state that has time: its `title`, and `rows` with their `words`, `percent` and `places`, each of
 * which has the first two. A percentage that was not measured is null. */
json_t *account_for_page(const struct account *account);
