/* Puts touches in order of suspect and time. Samples are spread over time, so one scattering into buckets by
 * time leaves little to compare: several times faster than qsort, with one copy of the touches. */
#include "contention/evidence.h"

enum {
    BUCKET_TOUCHES = 4, /* on average, at least */
    SMALL_BUCKET = 32,
    BLOCK = 128, /* touches whose cache misses overlap */
};

/* A suspect's buckets. It is apart from the suspect so that many fit in the cache. */
struct spread {
    uint64_t first, last; /* times */
    size_t count;         /* of touches; later the index of the first bucket */
    unsigned shift;
};

static size_t bucket_at(uint64_t time, uint64_t first, unsigned shift)
{
    return time > first ? (time - first) >> shift : 0;
}

static size_t bucket_of(const struct suspect *suspect, uint64_t time)
{
    return bucket_at(time, suspect->time, suspect->bucket_shift);
}

/* Points at the start of each touch's bucket, and begins to load it. */
static void find_buckets(const struct spread *spreads, size_t *starts, const struct touch *touches,
                         size_t count, size_t **found)
{
    for (size_t i = 0; i < count; i++)
        __builtin_prefetch(&spreads[touches[i].suspect]);
    for (size_t i = 0; i < count; i++) {
        const struct spread *spread = &spreads[touches[i].suspect];
        found[i] = &starts[spread->count + bucket_at(touches[i].time, spread->first, spread->shift)];
        __builtin_prefetch(found[i]);
    }
}

static void count_buckets(const struct spread *spreads, size_t *counts, const struct touch_list *list)
{
    for (size_t at = 0; at < list->touches.count; at += BLOCK) {
        size_t *found[BLOCK], count = MIN(list->touches.count - at, BLOCK);
        find_buckets(spreads, counts, &list->touches.items[at], count, found);
        for (size_t i = 0; i < count; i++)
            ++*found[i];
    }
}

static void scatter(const struct spread *spreads, size_t *starts, const struct touch_list *list,
                    struct touch *all)
{
    for (size_t at = 0; at < list->touches.count; at += BLOCK) {
        const struct touch *touches = &list->touches.items[at];
        size_t *found[BLOCK], count = MIN(list->touches.count - at, BLOCK);
        find_buckets(spreads, starts, touches, count, found);
        for (size_t i = 0; i < count; i++) {
            __builtin_prefetch(&all[*found[i]]);
            __builtin_prefetch(&all[*found[i]].sharing);
            __builtin_prefetch(&list->sites[touches[i].site]);
        }
        for (size_t i = 0; i < count; i++) {
            struct touch *placed = &all[(*found[i])++];
            *placed = touches[i];
            placed->site = list->sites[touches[i].site];
        }
    }
}

/* Gives each suspect its part of evidence->touches, and returns the number of buckets. */
static size_t plan_buckets(struct evidence *evidence, struct spread *spreads)
{
    struct touch *next = evidence->touches;
    size_t bucket_count = 0;
    VEC_EACH(suspect, &evidence->suspects) {
        struct spread *spread = &spreads[suspect - evidence->suspects.items];
        suspect->touches = next;
        suspect->touch_count = spread->count;
        next += spread->count;
        while (suspect->bucket_shift < 63 &&
               bucket_of(suspect, spread->last) > spread->count / BUCKET_TOUCHES)
            suspect->bucket_shift++;
        *spread = (struct spread){ suspect->time, spread->last, bucket_count, suspect->bucket_shift };
        bucket_count += bucket_of(suspect, spread->last) + 1;
    }
    return bucket_count;
}

void ordering_distribute(struct evidence *evidence, struct touch_list *lists, size_t list_count)
{
    AUTO_FREE struct spread *spreads = xcalloc(evidence->suspects.count, sizeof *spreads);
    size_t total = 0;
    for (struct touch_list *list = lists; list < lists + list_count; list++) {
        total += list->touches.count;
        VEC_EACH(touch, &list->touches) {
            spreads[touch->suspect].count++;
            spreads[touch->suspect].last = MAX(spreads[touch->suspect].last, touch->time);
        }
    }
    evidence->touches = xreallocarray(NULL, total, sizeof *evidence->touches);
    size_t bucket_count = plan_buckets(evidence, spreads);
    AUTO_FREE size_t *starts = xcalloc(bucket_count + 1, sizeof *starts);
    for (struct touch_list *list = lists; list < lists + list_count; list++)
        count_buckets(spreads, starts + 1, list);
    for (size_t i = 1; i < bucket_count; i++)
        starts[i] += starts[i - 1];
    for (struct touch_list *list = lists; list < lists + list_count; list++) {
        scatter(spreads, starts, list, evidence->touches);
        VEC_FREE(&list->touches);
    }
}

/* Beyond time and thread, the order only has to be the same for any number of workers. */
static inline int compare_touches(const void *left, const void *right)
{
    const struct touch *a = left;
    const struct touch *b = right;
    if (a->time != b->time)
        return COMPARE(a->time, b->time);
    if (a->tid != b->tid)
        return COMPARE(a->tid, b->tid);
    if (a->offset != b->offset)
        return COMPARE(a->offset, b->offset);
    uint32_t first[] = { (uint16_t)a->cpu, a->site, a->op, a->flags, a->cost };
    uint32_t second[] = { (uint16_t)b->cpu, b->site, b->op, b->flags, b->cost };
    return memcmp(first, second, sizeof first);
}

static void sort_bucket(struct touch *touches, size_t count)
{
    if (count > SMALL_BUCKET) {
        sort(touches, count, sizeof *touches, compare_touches);
        return;
    }
    for (size_t i = 1; i < count; i++) {
        struct touch touch = touches[i];
        size_t at = i;
        for (; at && compare_touches(&touches[at - 1], &touch) > 0; at--)
            touches[at] = touches[at - 1];
        touches[at] = touch;
    }
}

void ordering_finish(const struct suspect *suspect)
{
    struct touch *touches = suspect->touches;
    for (size_t first = 0, end = 1; first < suspect->touch_count; first = end++) {
        size_t bucket = bucket_of(suspect, touches[first].time);
        while (end < suspect->touch_count && bucket_of(suspect, touches[end].time) == bucket)
            end++;
        sort_bucket(touches + first, end - first);
    }
}
