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
    return (struct parties){ swaps ? other : writer, swaps ? writer : other, shared,
                             conflicts_has_several_writers(naming, shared) };
}
