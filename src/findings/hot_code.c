#include "findings/hot_code.h"

#include "findings/frames.h"

enum {
    LISTED = 5
};

#define LEAST_PERCENT 0.5

/* An atomic instruction; or the undecoded ones of a function, or of a binary that names none. */
struct hot_region {
    uint64_t key;
    struct hot_place hottest;
    uint64_t samples, cost;
};

static uint64_t image_number(struct place place)
{
    return place.image ? place.image->index + UINT64_C(1) : 0;
}

static int compare_places(const struct hot_place *a, const struct hot_place *b)
{
    return COMPARE(b->cost, a->cost) ?: COMPARE(image_number(a->key.place), image_number(b->key.place))
                                     ?: COMPARE(a->key.place.offset, b->key.place.offset);
}

static int compare_regions(const void *left, const void *right)
{
    const struct hot_region *a = left, *b = right;
    return COMPARE(b->cost, a->cost) ?: compare_places(&a->hottest, &b->hottest);
}

static void add_to_region(struct table *regions, struct symbols *symbols, const struct hot_place *hot)
{
    struct place place = hot->key.place;
    struct symbol symbol;
    if (hot->key.undecoded)
        place.offset = place.image && symbols_function(symbols, place, &symbol) ? place.offset - symbol.offset
                                                                                : UINT64_MAX;
    uint64_t key = hash_mix(hash_mix(1, image_number(place)), place.offset);
    struct hot_region *region = TABLE_GET(regions, struct hot_region, &key);
    if (!region->samples || compare_places(hot, &region->hottest) < 0)
        region->hottest = *hot;
    region->samples += hot->samples;
    region->cost += hot->cost;
}

static bool is_explained(const struct explanation *run, const struct location *frames, size_t count)
{
    for (const struct finding *finding = run->findings; finding < run->findings + run->finding_count;
         finding++) {
        for (size_t i = 0; i < finding->access_count; i++) {
            const struct finding_access *access = &finding->accesses[i];
            for (size_t j = 0; j < access->stack_count; j++) {
                const struct finding_stack *stack = &access->stacks[j];
                size_t same = 0;
                while (same < MIN(count, stack->frame_count) &&
                       frames_hash_source(0, &frames[same]) == frames_hash_source(0, &stack->frames[same]))
                    same++;
                if (same == count || (stack->frame_count && stack->frames->offset == frames->offset &&
                                      stack->frames->image == frames->image))
                    return true;
            }
        }
    }
    return false;
}

static struct hot_code_list list_kind(const struct coverage *coverage, struct symbols *symbols,
                                      struct explanation *run, bool undecoded)
{
    CLEANUP(table_free) struct table regions = { 0 };
    TABLE_EACH(struct hot_place, place, &coverage->hot_places)
        if (place->key.undecoded == undecoded)
            add_to_region(&regions, symbols, place);
    sort(regions.entries, regions.count, sizeof(struct hot_region), compare_regions);
    struct hot_code_list list = { ARENA_NEW(&run->arena, struct hot_code, LISTED) };
    TABLE_EACH(struct hot_region, region, &regions) {
        double percent = explanation_percent(run, region->cost);
        if (list.count == LISTED || percent < LEAST_PERCENT)
            break;
        struct location *frames;
        struct place place = region->hottest.key.place;
        size_t count = frames_unfold(symbols, &place, NULL, 0, &run->arena, &frames);
        if (!undecoded && is_explained(run, frames, count))
            continue;
        size_t own = undecoded ? count - 1 : frames_first_own(frames, count);
        struct location code =
            frames_library_entry(symbols, place, &frames[MIN(own, count - 1)], &run->arena);
        list.items[list.count++] = (struct hot_code){ code, region->samples, percent };
    }
    return list;
}

void hot_code_list(const struct coverage *coverage, struct symbols *symbols, struct explanation *run)
{
    run->undecoded = list_kind(coverage, symbols, run, true);
    run->atomics = list_kind(coverage, symbols, run, false);
}

struct merged_code {
    uint64_t key;
    struct hot_code sum;
};

static void add_list(struct table *merged, struct hot_code_list list, double scale)
{
    for (size_t i = 0; i < list.count; i++) {
        uint64_t key = frames_hash_source(0, &list.items[i].code);
        struct hot_code *sum = &TABLE_GET(merged, struct merged_code, &key)->sum;
        sum->code = list.items[i].code;
        sum->samples += list.items[i].samples;
        sum->cost_percent += scale * list.items[i].cost_percent;
    }
}

static int compare_merged(const void *left, const void *right)
{
    const struct merged_code *a = left, *b = right;
    return COMPARE(b->sum.cost_percent, a->sum.cost_percent) ?: COMPARE(a->key, b->key);
}

/* Frees the table. */
static struct hot_code_list list_merged(struct table *merged, struct arena *arena)
{
    sort(merged->entries, merged->count, sizeof(struct merged_code), compare_merged);
    struct hot_code_list list = { ARENA_NEW(arena, struct hot_code, LISTED) };
    TABLE_EACH(struct merged_code, code, merged)
        if (list.count < LISTED)
            list.items[list.count++] = code->sum;
    table_free(merged);
    return list;
}

void hot_code_merge_runs(struct explanation *merged, const struct explanation *runs, const double *scales,
                         size_t run_count)
{
    struct table undecoded = { 0 }, atomics = { 0 };
    for (size_t i = 0; i < run_count; i++) {
        add_list(&undecoded, runs[i].undecoded, scales[i]);
        add_list(&atomics, runs[i].atomics, scales[i]);
    }
    merged->undecoded = list_merged(&undecoded, &merged->arena);
    merged->atomics = list_merged(&atomics, &merged->arena);
}
