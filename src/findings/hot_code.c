#include "findings/hot_code.h"

#include "findings/frames.h"
#include "symbols/ownership.h"

static uint64_t image_number(struct place place)
{
    return place.image ? place.image->index + UINT64_C(1) : 0;
}

int hot_place_compare(const struct hot_place *a, const struct hot_place *b)
{
    return COMPARE(b->cost, a->cost) ?: COMPARE(image_number(a->key.place), image_number(b->key.place))
                                     ?: COMPARE(a->key.place.offset, b->key.place.offset);
}

static int compare_places(const void *left, const void *right)
{
    return hot_place_compare(left, right);
}

struct location hot_code_function(struct symbols *symbols, struct place place, struct arena *arena)
{
    /* The system's debug information is large, and none of it would be shown. */
    if (place.image && ownership_is_system_image(place.image))
        return frames_library_entry(symbols, place,
                                    &(struct location){ .binary = arena_strdup(arena, place.image->name),
                                                        .offset = place.offset,
                                                        .role = FRAME_LIBRARY },
                                    arena);
    struct location *frames;
    size_t count = frames_unfold(symbols, &place, NULL, 0, arena, &frames);
    return frames_library_entry(symbols, place, &frames[count - 1], arena);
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

struct hot_code_list hot_code_list_atomics(const struct coverage *coverage, struct symbols *symbols,
                                           struct explanation *run)
{
    VEC(struct hot_place) atomics = { 0 };
    TABLE_EACH(struct hot_place, hot, &coverage->hot_places)
        if (hot->key.kind == HOT_ATOMIC && explanation_percent(run, hot->cost) >= HOT_CODE_LEAST_PERCENT)
            VEC_PUSH(&atomics, *hot);
    VEC_SORT(&atomics, compare_places);
    struct hot_code_list list = { ARENA_NEW(&run->arena, struct hot_code, HOT_CODE_LISTED) };
    for (size_t i = 0; i < atomics.count && list.count < HOT_CODE_LISTED; i++) {
        const struct hot_place *hot = &atomics.items[i];
        struct location *frames;
        size_t count = frames_unfold(symbols, &hot->key.place, NULL, 0, &run->arena, &frames);
        if (is_explained(run, frames, count))
            continue;
        const struct location *own = &frames[MIN(frames_first_own(frames, count), count - 1)];
        list.items[list.count++] =
            (struct hot_code){ frames_library_entry(symbols, hot->key.place, own, &run->arena), hot->samples,
                               explanation_percent(run, hot->cost) };
    }
    VEC_FREE(&atomics);
    return list;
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
    struct hot_code_list list = { ARENA_NEW(arena, struct hot_code, HOT_CODE_LISTED) };
    TABLE_EACH(struct merged_code, code, merged)
        if (list.count < HOT_CODE_LISTED)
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
