#include "contention/proof.h"

#include "contention/concurrency.h"
#include "contention/pools.h"

enum {
    LEAST_MEETINGS = 6,
    LEAST_RECURRING = 2, /* on one line; a single one can follow a migration or an interrupt */
    LEAST_SNOOPS = 16,   /* on any lines; a busy kernel leaves a few here and there */
};

struct paged_visit {
    uint32_t page;
    struct visit visit;
};

static int compare_paged(const void *left, const void *right)
{
    const struct paged_visit *a = left, *b = right;
    return COMPARE(a->page, b->page) ?: COMPARE(a->visit.time, b->visit.time)
                                     ?: COMPARE(a->visit.touches, b->visit.touches);
}

static uint32_t place_of(const struct evidence *evidence, const struct visit *visit, bool by_page)
{
    return by_page ? evidence->lines.items[visit->touches->line].page : visit->touches->line;
}

static void sort_by_page(const struct evidence *evidence, struct visit *visits, size_t count)
{
    AUTO_FREE struct paged_visit *paged = xreallocarray(NULL, count, sizeof *paged);
    for (size_t i = 0; i < count; i++)
        paged[i] = (struct paged_visit){ place_of(evidence, &visits[i], true), visits[i] };
    sort(paged, count, sizeof *paged, compare_paged);
    for (size_t i = 0; i < count; i++)
        visits[i] = paged[i].visit;
}

static struct concurrency measure(const struct evidence *evidence, struct crowd *crowd,
                                  const struct visit *visits, size_t count, bool by_page)
{
    struct concurrency sum = { 0 };
    for (size_t first = 0, end = 1; first < count; first = end++) {
        unsigned shift = visits[first].touches->shift;
        for (; end < count &&
               place_of(evidence, &visits[end], by_page) == place_of(evidence, &visits[first], by_page);
             end++)
            shift = MIN(shift, visits[end].touches->shift);
        if (end - first > 1)
            concurrency_add(&sum, evidence, crowd, visits + first, end - first,
                            (double)(evidence->busy_time >> shift));
    }
    return sum;
}

/* A peer snoop says that another core had the line, and not that anyone wrote it; unless it is a write's, or
 * the lines are so few that the reader would have kept them. */
static size_t count_telling_snoops(const struct group *group, const struct visit *visits, size_t count)
{
    struct recapture counts = { 0 };
    VEC_EACH(line, &group->lines)
        recapture_add(&counts, *line);
    bool kept = counts.lines - counts.once >= LEAST_MEETINGS && 2 * recapture_size(&counts) <= CACHED_LINES;
    size_t snoops = 0;
    for (const struct visit *visit = visits; visit < visits + count; visit++)
        snoops += visit->flags & TOUCH_HITM || (visit->flags & TOUCH_PEER && (visit->writes || kept));
    return snoops;
}

enum proof proof_find(const struct evidence *evidence, struct crowd *crowd, const struct group *group)
{
    VEC_EACH(line, &group->lines)
        if ((*line)->recurring >= LEAST_RECURRING)
            return PROOF_SNOOPS;
    size_t count;
    AUTO_FREE struct visit *visits = group_visits(group, &count);
    struct concurrency of_lines = measure(evidence, crowd, visits, count, false), of_pages = { 0 };
    /* A pool's lines seldom have two samples in one instant, but its pages do. */
    if (group->lines.count > 1 && group->lines.items[group->lines.count - 1]->thin) {
        sort_by_page(evidence, visits, count);
        of_pages = measure(evidence, crowd, visits, count, true);
    }
    double at_once =
        MIN(concurrency_bound(&of_lines, of_lines.by_slice), concurrency_bound(&of_pages, of_pages.by_slice));
    if (at_once <= 0)
        return PROOF_REFUTED;
    /* The other lines have been judged stretch by stretch. */
    at_once = MIN(at_once, MIN(concurrency_overlap(&of_lines), concurrency_overlap(&of_pages)));
    for (size_t i = 0; at_once < 1 && i < count; i++)
        EACH_TOUCH(touch, &visits[i])
            if (evidence->lines.items[touch->line].thin && !(touch->flags & TOUCH_SNOOP))
                touch->share *= (float)at_once;
    if (count_telling_snoops(group, visits, count) >= LEAST_SNOOPS)
        return PROOF_SNOOPS;
    bool seen = concurrency_is_seen(&of_lines) || concurrency_is_seen(&of_pages);
    return seen && of_lines.meetings >= LEAST_MEETINGS ? PROOF_MEETINGS : PROOF_LACKING;
}
