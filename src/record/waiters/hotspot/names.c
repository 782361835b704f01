#include "record/waiters/hotspot/names.h"

#include "names/hotspot/hotspot.h"
#include "symbols/ownership.h"

#include <stdio.h>

#define LOCKS "java.util.concurrent.locks."

enum {
    MOST_STACK_BYTES = 2048,
    NEIGHBOUR_BYTES = 256, /* an object is allocated, and copied, just before those that it refers to */
    MOST_CLASSES = 512,
    MOST_NAMES = 4096,
    MOST_TRIES = 64,
};

/* The same stack asks for the same field, wherever the lock has moved. */
struct known_name {
    uint64_t key;
    uint32_t tries;
    char name[ANSWER_TEXT_SIZE];
};

struct owner_search {
    struct java_heap *heap;
    uint64_t lock;
    const struct heap_class *class;
    const char *field;
};

const char *java_lock_kind(struct java_heap *heap, uint64_t blocker)
{
    static const struct {
        const char *class, *kind;
    } kinds[] = {
        { LOCKS "ReentrantLock$Sync", "ReentrantLock" },
        { LOCKS "ReentrantReadWriteLock$Sync", "ReentrantReadWriteLock" },
        { LOCKS "StampedLock", "StampedLock" },
    };
    const struct heap_class *class = java_heap_class_of(heap, blocker);
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
        if (heap_class_extends(class, kinds[i].class))
            return kinds[i].kind;
    return java_heap_get(heap, blocker, "exclusiveOwnerThread") ? "Java lock" : NULL;
}

static bool is_settled(const struct owner_search *search)
{
    return search->field && !ownership_is_library_method(search->class->name);
}

static bool leads_to_lock(const struct owner_search *search, uint64_t object)
{
    return object == search->lock ||
           (object && text_starts_with(java_heap_class_of(search->heap, object)->name, LOCKS) &&
            (java_heap_get(search->heap, object, "sync") == search->lock));
}

/* The compiler's own fields, as of a lambda, have a dollar sign. */
static void try_fields(struct owner_search *search, const struct heap_class *class, uint64_t base,
                       bool statics)
{
    if (!base || text_starts_with(class->name, LOCKS) || strcmp(class->name, "java.lang.Thread") == 0)
        return;
    for (const struct heap_field *field = class->fields; field && field < class->fields + class->field_count;
         field++) {
        if (is_settled(search) || !field->is_reference || field->is_static != statics ||
            strchr(field->name, '$') ||
            !leads_to_lock(search, java_heap_reference(search->heap, base + field->offset)))
            continue;
        search->class = class;
        search->field = field->name;
    }
}

static void try_object(struct owner_search *search, uint64_t object)
{
    for (const struct heap_class *class = java_heap_class_of(search->heap, object); class;
         class = class->super)
        try_fields(search, class, object, false);
}

static void try_statics(struct owner_search *search, uint64_t klass)
{
    const struct heap_class *class = java_heap_class(search->heap, klass);
    try_fields(search, class, java_heap_mirror(search->heap, class), true);
}

static void find_owner(struct owner_search *search, const struct java_stack *stack)
{
    struct java_heap *heap = search->heap;
    for (uint32_t i = 0; i < stack->frame_count; i++)
        try_statics(search, stack->classes[i]);
    uint64_t end = MIN(stack->end, stack->start + MOST_STACK_BYTES);
    for (uint64_t at = stack->start; at < end && !is_settled(search); at += 8) {
        try_object(search, memory_word(java_heap_memory(heap), at));
        try_object(search, java_heap_reference(heap, at));
    }
    for (uint64_t back = 8; back <= NEIGHBOUR_BYTES && !is_settled(search); back += 8)
        try_object(search, search->lock - back);
    /* A method that was inlined has no frame, but is among those whose code has been copied. */
    const struct table *seen = &heap->hotspot->method_classes;
    for (size_t i = seen->count;
         i-- > seen->count - MIN(seen->count, (size_t)MOST_CLASSES) && !is_settled(search);)
        try_statics(search, TABLE_AT(seen, struct table_word, i)->key);
}

void java_lock_name(struct java_lock_names *names, struct java_walker *walker, const struct java_stack *stack,
                    uint64_t lock, bool is_monitor, char name[ANSWER_TEXT_SIZE])
{
    struct java_heap *heap = walker->heap;
    const struct heap_class *class = java_heap_class_of(heap, lock);
    if (strcmp(class->name, "java.lang.Class") == 0) {
        uint64_t slot = lock + vm_static(&heap->hotspot->tables, "java_lang_Class::_klass_offset");
        snprintf(name, ANSWER_TEXT_SIZE, "%s.class",
                 java_simple_name(java_heap_class(heap, memory_word(java_heap_memory(heap), slot))->name));
        return;
    }
    snprintf(name, ANSWER_TEXT_SIZE, "%s", is_monitor ? java_simple_name(class->name) : "");
    uint64_t key =
        hash_mix(hash_bytes(stack->frames, stack->frame_count * sizeof *stack->frames), class->klass);
    struct known_name *known = names->known.count < MOST_NAMES
                                   ? TABLE_GET(&names->known, struct known_name, &key)
                                   : TABLE_FIND(&names->known, struct known_name, &key);
    if (!known || (is_monitor && !ownership_is_library_method(class->name)))
        return;
    if (!*known->name && known->tries < MOST_TRIES && __builtin_popcount(++known->tries) == 1) {
        struct owner_search search = { heap, lock };
        find_owner(&search, stack);
        if (search.field)
            snprintf(known->name, sizeof known->name, "%s.%s", java_simple_name(search.class->name),
                     search.field);
    }
    if (*known->name)
        memcpy(name, known->name, ANSWER_TEXT_SIZE);
}
