#include "evidence/lost_loads.h"

#include "base/vec.h"

enum {
    PAGE_BITS = 12,
    TELLING_SIGHTINGS = 64, /* they meet a few of a busy writer's samples even in the largest pool */
};

/* One thread's use of one instruction. */
struct load_use {
    struct {
        uint64_t ip, tid;
    } key;
    uint64_t lost, seen;           /* the first in ns */
    uint64_t first_page, end_page; /* both 0 if no address was seen */
};

static void add_use(struct table *uses, const struct load_use *part)
{
    struct load_use *use = TABLE_GET(uses, struct load_use, &part->key);
    use->lost += part->lost;
    use->seen += part->seen;
    if (!part->end_page)
        return;
    use->first_page = use->end_page ? MIN(use->first_page, part->first_page) : part->first_page;
    use->end_page = MAX(use->end_page, part->end_page);
}

void lost_loads_add(struct lost_loads *loads, const struct access *access)
{
    bool lost = access->origin == ORIGIN_LOST_REGISTER;
    if (access->op != ACCESS_READ || (!lost && access->origin != ORIGIN_REGISTERS))
        return;
    uint64_t page = lost ? 0 : access->addr >> PAGE_BITS;
    add_use(&loads->uses,
            &(struct load_use){
                { access->ip, (uint32_t)access->tid }, lost * access->cost, !lost, page, page + !lost });
}

void lost_loads_merge(struct lost_loads *into, const struct lost_loads *from)
{
    TABLE_EACH(struct load_use, use, &from->uses)
        add_use(&into->uses, use);
}

void lost_loads_scale(struct lost_loads *loads, double factor)
{
    TABLE_EACH(struct load_use, use, &loads->uses)
        use->lost = (uint64_t)((double)use->lost * factor);
}

void lost_loads_free(struct lost_loads *loads)
{
    table_free(&loads->uses);
}

static int compare_uses(const void *left, const void *right)
{
    const struct load_use *a = left, *b = right;
    return COMPARE(a->key.ip, b->key.ip) ?: COMPARE(a->first_page, b->first_page)
                                         ?: COMPARE(a->end_page, b->end_page);
}

/* Of one instruction's uses, in order. A thread with no range of its own shares the fate of the others. */
static uint64_t count_excused(const struct load_use *uses, size_t count)
{
    uint64_t apart = 0, unplaced = 0, reached = 0, lost = 0, seen = 0;
    bool any_overlap = false;
    for (size_t i = 0; i < count; i++) {
        bool overlaps =
            uses[i].first_page < reached || (i + 1 < count && uses[i + 1].first_page < uses[i].end_page);
        any_overlap |= overlaps;
        lost += uses[i].lost;
        seen += uses[i].seen;
        if (!overlaps)
            *(uses[i].end_page ? &apart : &unplaced) += uses[i].lost;
        reached = MAX(reached, uses[i].end_page);
    }
    if (seen >= TELLING_SIGHTINGS)
        return lost;
    return count < 2 || !reached ? 0 : apart + (any_overlap ? 0 : unplaced);
}

uint64_t lost_loads_excused(const struct lost_loads *loads)
{
    size_t count = loads->uses.count;
    AUTO_FREE struct load_use *uses = xcalloc(count, sizeof *uses);
    TABLE_EACH(struct load_use, use, &loads->uses)
        uses[TABLE_INDEX(&loads->uses, use)] = *use;
    sort(uses, count, sizeof *uses, compare_uses);
    uint64_t time = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && uses[end].key.ip == uses[first].key.ip)
            end++;
        time += count_excused(uses + first, end - first);
    }
    return time;
}
