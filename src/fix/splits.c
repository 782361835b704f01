#include "fix/splits.h"

bool splits_is_written(const struct naming *naming, const struct memory_ref *ref)
{
    for (const struct memory_ref *other = naming->refs; other < naming->refs + naming->count; other++)
        if (other->access->writes && other->access->offset == ref->access->offset)
            return true;
    return false;
}

static bool same_single_thread(const struct finding_access *a, const struct finding_access *b)
{
    return a->thread_count == 1 && b->thread_count == 1 && a->threads->tid == b->threads->tid;
}

bool splits_has_several_writers(const struct naming *naming, const struct memory_ref *ref)
{
    for (const struct memory_ref *other = naming->refs; other < naming->refs + naming->count; other++)
        if (other->rivalled && other->access->offset == ref->access->offset)
            return true;
    return false;
}

static bool same_threads(const struct finding_access *a, const struct finding_access *b)
{
    for (size_t i = 0; a->thread_count == b->thread_count && i < a->thread_count; i++)
        if (a->threads[i].tid != b->threads[i].tid)
            return false;
    return a->thread_count == b->thread_count;
}

/* Whether two neighbours need different lines. */
static bool disturb(const struct naming *naming, const struct memory_ref *a, const struct memory_ref *b)
{
    if (a->access->offset == b->access->offset || same_single_thread(a->access, b->access) ||
        (!splits_is_written(naming, a) && !splits_is_written(naming, b)) ||
        (a->type && memory_ref_inseparable(a, b)))
        return false;
    if (!same_threads(a->access, b->access) || memory_ref_is_lock(a) != memory_ref_is_lock(b) ||
        memory_ref_apart(a, b) || splits_is_written(naming, a) != splits_is_written(naming, b))
        return true;
    /* The same threads write both. That may still be different goroutines, if the code differs or is the very
     * same. */
    const struct location *low = &a->access->code;
    const struct location *high = &b->access->code;
    bool one_function = low->function && high->function && strcmp(low->function, high->function) == 0;
    return a->access->sharing != VERDICT_TRUE_SHARING && (!one_function || low->line >= high->line);
}

static uint64_t path_offset(const struct type_path *path)
{
    uint64_t offset = path->offset;
    for (const struct type_step *step = path->steps; step < path->steps + path->count; step++)
        offset += step->member      ? step->member->offset
                  : step->any_index ? 0
                                    : step->index * step->from->element->size;
    return offset;
}

static struct split split_elements(const struct naming *naming, struct split split,
                                   const struct type *element)
{
    split.type = element;
    split.pattern =
        element->size && element->size % naming->line_size == 0 ? PATTERN_UNALIGNED : PATTERN_ELEMENTS;
    return split;
}

static struct split split_fields(const struct naming *naming, struct split split,
                                 const struct type_step *step)
{
    split.type = step->from;
    split.member = step->member;
    bool low_written = splits_is_written(naming, split.low);
    const struct memory_ref *lock = memory_ref_is_lock(split.low) ? split.low : split.high;
    bool awaited = lock->access->thread_count > 1 || !splits_is_written(naming, lock);
    if (memory_ref_is_lock(split.low) != memory_ref_is_lock(split.high) && awaited)
        split.pattern = PATTERN_LOCK_AND_DATA;
    else
        split.pattern =
            low_written != splits_is_written(naming, split.high) ? PATTERN_READ_MOSTLY : PATTERN_FIELDS;
    /* Fields that the type puts on different lines meet only because the object is not on a boundary. */
    const struct memory_ref *low = split.low;
    if (split.pattern == PATTERN_FIELDS && low->has_start && low->start % naming->line_size &&
        step->from == split.high->type && step->member->offset % naming->line_size == 0)
        split.pattern = PATTERN_UNALIGNED;
    return split;
}

/* Two accesses into one type. */
static struct split split_paths(const struct naming *naming, struct split split)
{
    const struct type_path *low = &split.low->path;
    const struct type_path *high = &split.high->path;
    uint64_t distance = split.high->access->offset - split.low->access->offset;
    bool same_element = path_offset(high) - path_offset(low) == distance;
    for (size_t i = 0; i < MIN(low->count, high->count); i++) {
        const struct type_step *a = &low->steps[i];
        const struct type_step *b = &high->steps[i];
        if (a->member && b->member && a->member->offset != b->member->offset && same_element)
            return split_fields(naming, split, b);
        bool computed = a->any_index || b->any_index;
        if (!a->member && !b->member && (computed ? !same_element : a->index != b->index))
            return split_elements(naming, split, a->from->element);
    }
    return same_element || split.low->is_variable ? split : split_elements(naming, split, split.low->type);
}

/* Without the allocation log, objects that do not lie as an array's elements would are taken for blocks. */
static bool in_separate_blocks(const struct memory_ref *low, const struct memory_ref *high)
{
    if (low->block_size && high->block_size)
        return low->block_start != high->block_start;
    if (low->kind != OBJECT_HEAP)
        return false;
    if (!low->type || !type_equal(low->type, high->type))
        return true;
    return !low->is_element && high->start - low->start != low->type->size;
}

static struct split find_split(const struct naming *naming, const struct memory_ref *low,
                               const struct memory_ref *high)
{
    struct split split = { PATTERN_UNNAMED, low, high };
    bool same_type = low->type && type_equal(low->type, high->type);
    if (low->is_variable && high->is_variable &&
        low->variable.linked_address != high->variable.linked_address) {
        split.pattern = PATTERN_GLOBALS;
    } else if (low->line == high->line && !low->is_variable && memory_ref_apart(low, high)) {
        split.type = low->type;
        if (in_separate_blocks(low, high))
            split.pattern = PATTERN_BLOCKS;
        else if (same_type)
            split = split_elements(naming, split, low->type);
    } else if (same_type) {
        split = split_paths(naming, split);
    }
    return split;
}

static double split_weight(const struct split *split)
{
    /* One that can be named is more use than a heavier one that cannot. */
    return split->low->share + split->high->share + (split->pattern != PATTERN_UNNAMED);
}

static int compare_splits(const void *left, const void *right)
{
    const struct split *a = left;
    const struct split *b = right;
    return split_weight(a) != split_weight(b) ? COMPARE(split_weight(b), split_weight(a))
                                              : COMPARE(a->high, b->high);
}

/* The heaviest ref at the next offset from `*next` on, or NULL. */
static const struct memory_ref *next_field(const struct naming *naming, size_t *next)
{
    const struct memory_ref *best = NULL;
    for (; *next < naming->count; ++*next) {
        const struct memory_ref *ref = &naming->refs[*next];
        if (best && ref->access->offset != best->access->offset)
            break;
        if (!best || (ref->type != NULL) > (best->type != NULL))
            best = ref;
    }
    return best;
}

struct split *splits_find(const struct naming *naming, bool only_locks, size_t *count)
{
    struct split *splits = xcalloc(naming->count, sizeof *splits);
    size_t next = 0;
    *count = 0;
    const struct memory_ref *low = next_field(naming, &next);
    for (const struct memory_ref *high; (high = next_field(naming, &next)); low = high) {
        struct split split = find_split(naming, low, high);
        if (disturb(naming, low, high) && (!only_locks || split.pattern == PATTERN_LOCK_AND_DATA))
            splits[(*count)++] = split;
    }
    sort(splits, *count, sizeof *splits, compare_splits);
    return splits;
}
