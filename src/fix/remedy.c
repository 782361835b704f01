#include "fix/remedy.h"

static const struct memory_ref *heavier(const struct memory_ref *best, const struct memory_ref *ref)
{
    return !best || ref->share > best->share ? ref : best;
}

static bool has_several_writers(const struct naming *naming, const struct memory_ref *shared)
{
    const struct finding_thread *writer = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        const struct finding_access *access = ref->access;
        for (size_t i = 0;
             access->writes && access->offset == shared->access->offset && i < access->thread_count; i++) {
            if (writer && writer->tid != access->threads[i].tid)
                return true;
            writer = &access->threads[i];
        }
    }
    return false;
}

struct remedy remedy_begin(const struct naming *naming)
{
    const struct memory_ref *end = naming->refs + naming->count, *writer = NULL, *other = NULL,
                            *shared = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < end; ref++) {
        writer = ref->access->writes ? heavier(writer, ref) : writer;
        if (ref->access->sharing == VERDICT_TRUE_SHARING || ref->access->sharing == VERDICT_MIXED)
            shared = heavier(shared, ref);
    }
    writer = writer ? writer : naming->heaviest;
    shared = shared ? shared : naming->heaviest;
    for (const struct memory_ref *ref = naming->refs; ref < end; ref++) {
        bool is_same_thread = ref->access->thread_count == 1 && writer->access->thread_count == 1 &&
                              ref->access->threads->tid == writer->access->threads->tid;
        if (ref->access->offset != writer->access->offset && !is_same_thread)
            other = heavier(other, ref);
    }
    bool swaps = other && other < writer;
    return (struct remedy){ naming, .first = swaps ? other : writer, .second = swaps ? writer : other,
                            .shared = shared, .has_several_writers = has_several_writers(naming, shared) };
}

static const char *take(struct text *text, struct arena *arena)
{
    const char *kept = text->length ? arena_strndup(arena, text->chars, text->length - 1) : NULL;
    text_free(text);
    return kept;
}

void remedy_finish(struct remedy *remedy, const char *pattern)
{
    struct arena *arena = remedy->naming->arena;
    remedy->naming->finding->advice = (struct finding_advice){ .pattern = pattern,
                                                               .text = take(&remedy->text, arena),
                                                               .more = take(&remedy->more, arena) };
}

const char *remedy_name(const struct remedy *remedy, const struct memory_ref *ref)
{
    struct arena *arena = remedy->naming->arena;
    return ref->access->label ? arena_printf(arena, "`%s`", ref->access->label)
                              : arena_printf(arena, "the data at byte %u", ref->access->offset);
}
