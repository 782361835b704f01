/* The pages of `c2c top`. Private to view/top/. */
#pragma once

#include "view/browser/page.h"
#include "view/top/history.h"

/* What they show. A page's subject is the first member of one of these. */
struct scene {
    struct subject subject;
    struct top_history history; /* not empty */
    size_t shown;               /* the index of an interval */
    struct courses courses;
    size_t chosen; /* the index of a course */
};

/* The overview's first items are the courses. The second page is about the chosen one. */
extern const struct page_type top_overview_page, top_finding_page, top_help_page;
