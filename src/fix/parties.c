#include "fix/parties.h"

#include "fix/conflicts.h"

static const struct memory_ref *heavier(const struct memory_ref *best, const struct memory_ref *ref)
{
    return !best || ref->share > best->share ? ref : best;
}

static const struct memory_ref *find_shared(const struct naming *naming)
{
    const struct memory_ref *lock = NULL, *data = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (ref->access->sharing != VERDICT_TRUE_SHARING && ref->access->sharing != VERDICT_MIXED)
            continue;
        if (memory_ref_is_lock(ref))
            lock = heavier(lock, ref);
        else
            data = heavier(data, ref);
    }
    return lock ?: data ?: naming->heaviest;
}

/* `only_reading` counts the threads that read without writing, in place of those that write. */
static size_t count_threads(const struct naming *naming, const struct memory_ref *ref, bool only_reading)
{
    const struct finding_thread *first = NULL;
    for (const struct memory_ref *other = naming->all_refs; other < naming->all_refs + naming->all_count;
         other++) {
        const struct finding_access *access = other->access;
        for (size_t i = 0; access->writes != only_reading && i < access->thread_count &&
                           conflicts_same_field(naming, ref, other);
             i++) {
            if (first && first->tid != access->threads[i].tid)
                return 2;
            first = &access->threads[i];
        }
    }
    return first != NULL;
}

size_t parties_count_writers(const struct naming *naming, const struct memory_ref *ref)
{
    return count_threads(naming, ref, false);
}

static bool is_rivalled(const struct naming *naming, const struct memory_ref *ref)
{
    for (const struct memory_ref *other = naming->all_refs; other < naming->all_refs + naming->all_count;
         other++)
        if (other->rivalled && conflicts_same_field(naming, ref, other))
            return true;
    return false;
}

struct parties parties_find(const struct naming *naming)
{
    const struct memory_ref *end = naming->refs + naming->count, *writer = NULL, *other = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < end; ref++)
        writer = ref->access->writes ? heavier(writer, ref) : writer;
    writer = writer ?: naming->heaviest;
    for (const struct memory_ref *ref = naming->refs; ref < end; ref++) {
        bool is_same_thread = ref->access->thread_count == 1 && writer->access->thread_count == 1 &&
                              ref->access->threads->tid == writer->access->threads->tid;
        if (ref->access->offset != writer->access->offset && !is_same_thread)
            other = heavier(other, ref);
    }
    bool swaps = other && other < writer;
    const struct memory_ref *shared = find_shared(naming);
    size_t writers = parties_count_writers(naming, shared);
    bool is_pool = naming->finding->line_count >= STRIPED_LINES && shared->type && memory_ref_is_own(shared);
    return (struct parties){
        .first = swaps ? other : writer,
        .second = swaps ? writer : other,
        .shared = shared,
        .writer_count = writers,
        .is_rivalled = writers > 1 && is_rivalled(naming, shared),
        .is_handed_over = is_pool && naming->finding->verdict != VERDICT_FALSE_SHARING &&
                          !memory_ref_is_lock(shared) && writers > 1 &&
                          count_threads(naming, shared, true) > 1,
    };
}
