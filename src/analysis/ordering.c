/* Puts touches in order of suspect and time. Samples are spread over time, so one scattering into buckets by
 * time leaves little to compare: several times faster than qsort, with one copy of the touches. */
#include "analysis/evidence.h"

enum {
    BUCKET_TOUCHES = 4, /* on average, at least */
    SMALL_BUCKET = 32,
};

struct extent_in_time {
    uint64_t last;
    size_t first_bucket;
};

static size_t bucket_of(const struct suspect *suspect, uint64_t time)
{
    return time > suspect->time ? (time - suspect->time) >> suspect->bucket_shift : 0;
}

void ordering_distribute(struct evidence *evidence, struct touch_list *lists, size_t list_count)
{
    struct suspect *suspects = TABLE_AT(&evidence->suspects, struct suspect, 0);
    AUTO_FREE struct extent_in_time *extents = xcalloc(evidence->suspects.count, sizeof *extents);
    size_t total = 0;
    for (struct touch_list *list = lists; list < lists + list_count; list++) {
        total += list->touches.count;
        VEC_EACH(touch, &list->touches) {
            suspects[touch->suspect].touch_count++;
            extents[touch->suspect].last = MAX(extents[touch->suspect].last, touch->time);
        }
    }
    struct touch *next = evidence->touches = xreallocarray(NULL, total, sizeof *next);
    size_t bucket_count = 0;
    for (size_t i = 0; i < evidence->suspects.count; i++) {
        struct suspect *suspect = &suspects[i];
        suspect->touches = next;
        next += suspect->touch_count;
        while (suspect->bucket_shift < 63 &&
               bucket_of(suspect, extents[i].last) > suspect->touch_count / BUCKET_TOUCHES)
            suspect->bucket_shift++;
        extents[i].first_bucket = bucket_count;
        bucket_count += bucket_of(suspect, extents[i].last) + 1;
    }

    AUTO_FREE size_t *starts = xcalloc(bucket_count + 1, sizeof *starts);
    for (struct touch_list *list = lists; list < lists + list_count; list++)
        VEC_EACH(touch, &list->touches)
            starts[extents[touch->suspect].first_bucket + bucket_of(&suspects[touch->suspect], touch->time) +
                   1]++;
    for (size_t i = 1; i < bucket_count; i++)
        starts[i] += starts[i - 1];
    for (struct touch_list *list = lists; list < lists + list_count; list++) {
        VEC_EACH(touch, &list->touches) {
            size_t bucket =
                extents[touch->suspect].first_bucket + bucket_of(&suspects[touch->suspect], touch->time);
            struct touch *placed = &evidence->touches[starts[bucket]++];
            *placed = *touch;
            placed->site = list->sites[touch->site];
        }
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
