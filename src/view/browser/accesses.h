/* What the list of findings shares with the page of their accesses. Private to the browser. */
#pragma once

#include "view/browser/page.h"

/* Whether the page's filter occurs in the access's field, threads, code or callers. */
bool accesses_accept(struct page *page, const struct finding_access *access);
/* Its instruction, which has no image in saved findings. */
struct place accesses_place(const struct page *page, const struct finding_access *access);
