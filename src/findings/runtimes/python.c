/* Findings in CPython: in the objects that the recorder saw, or else in what the interpreter keeps for
 * itself.
 */
#include "findings/runtimes/python.h"
#include "base/pattern.h"
#include "base/text.h"
#include "decode/locks/functions.h"
#include "findings/runtimes/namers.h"
#include "symbols/ownership.h"

enum {
    LISTED_OBJECTS = 3
};

static const char *short_type(const char *type)
{
    const char *dot = strrchr(type, '.');
    return dot && dot[1] ? dot + 1 : type;
}

static const char *with_article(struct arena *arena, const char *type)
{
    type = short_type(type);
    return arena_printf(arena, "%s %s", pattern_matches_name("@([aeioAEIO]|RLock|nd)*", type) ? "an" : "a",
                        type);
}

/* "class Status", "function price" or "dict". */
static const char *noun_of(struct arena *arena, const struct script_object *object)
{
    if (!object->name)
        return short_type(object->type);
    static const char *const kinds[][2] = { { "*lru_cache*", "lru_cache" },
                                            { "*function*", "function" },
                                            { "@(getset|member)_descriptor", "attribute" },
                                            { "*@(_descriptor|builtin_method)", "method" } };
    const char *kind = object->flags & JIT_SCRIPT_CLASS ? "class" : NULL;
    for (size_t i = 0; !kind && i < ARRAY_SIZE(kinds); i++)
        kind = pattern_matches_name(kinds[i][0], object->type) ? kinds[i][1] : NULL;
    return arena_printf(arena, "%s %s", kind ?: short_type(object->type), object->name);
}

static bool is_namespace(const struct script_object *object)
{
    return object->owner && strcmp(object->owner, "module") == 0;
}

static const char *label_of(struct arena *arena, const struct script_object *object)
{
    const char *noun = noun_of(arena, object);
    if (!object->path || object->name)
        return noun;
    if (is_namespace(object))
        return arena_printf(arena, "globals of %s", object->path);
    return arena_printf(arena, object->owner ? "%2$s in %1$s" : "%s (%s)", object->path, noun);
}

const char *python_phrase(struct arena *arena, const struct script_object *object, const char *quote)
{
    const char *noun = object->name ? noun_of(arena, object) : with_article(arena, object->type);
    if (object->name || !object->path)
        return noun;
    if (is_namespace(object))
        return arena_printf(arena, "the globals of %s%s%s", quote, object->path, quote);
    if (object->owner)
        return arena_printf(arena, "%s inside %s%s%s (%s)", noun, quote, object->path, quote,
                            with_article(arena, object->owner));
    return arena_printf(arena, "%s%s%s (%s)", quote, object->path, quote, noun);
}

/* Objects that read the same count as one. */
struct object_share {
    uint64_t key;
    const struct script_object *object;
    double share;
};

static int compare_shares(const void *left, const void *right)
{
    const struct object_share *a = left, *b = right;
    return COMPARE(b->share, a->share) ?: COMPARE(a->key, b->key);
}

static struct table rank_objects(const struct naming *naming)
{
    struct table shares = { 0 };
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++) {
        if (!ref->unit.subject)
            continue;
        uint64_t key = hash_text(0, label_of(naming->arena, ref->unit.subject->object));
        struct object_share *share = TABLE_GET(&shares, struct object_share, &key);
        share->object = share->object ?: ref->unit.subject->object;
        share->share += ref->share;
    }
    sort(shares.entries, shares.count, sizeof(struct object_share), compare_shares);
    return shares;
}

static const char *list_objects(struct arena *arena, const struct table *shares)
{
    CLEANUP(text_free) struct text text = { 0 };
    size_t count = MIN(shares->count, (size_t)LISTED_OBJECTS);
    for (size_t i = 0; i < count; i++)
        text_printf(&text, "%s%s",
                    !i                       ? ""
                    : i + 1 == shares->count ? " and "
                                             : ", ",
                    python_phrase(arena, TABLE_AT(shares, struct object_share, i)->object, ""));
    if (count < shares->count)
        text_printf(&text, " and %zu more", shares->count - count);
    return arena_strdup(arena, text_string(&text));
}

static const char *title_of(struct arena *arena, enum subject_kind kind, const struct table *shares)
{
    const struct script_object *first = TABLE_AT(shares, struct object_share, 0)->object;
    const char *list = list_objects(arena, shares), *plural = text_plural(shares->count);
    switch (kind) {
    case SUBJECT_GIL:
        return "the GIL";
    case SUBJECT_COUNT:
        return arena_printf(arena, "the reference count%s of %s", plural, list);
    case SUBJECT_LOCK:
        return first->flags & JIT_SCRIPT_LOCK && shares->count == 1
                   ? list
                   : arena_printf(arena, "the lock%s of %s", plural, list);
    case SUBJECT_DATA:
        return arena_printf(arena, "the contents of %s", list);
    default:
        return arena_printf(arena, "objects that lie side by side: %s", list);
    }
}

static void name_subjects(const struct naming *naming, struct managed *managed)
{
    struct arena *arena = naming->arena;
    CLEANUP(table_free) struct table shares = rank_objects(naming);
    if (!shares.count)
        return;
    const struct script_object *first = managed->object = TABLE_AT(&shares, struct object_share, 0)->object;
    managed->object_count = shares.count;
    enum subject_kind kind = naming->heaviest->unit.subject->kind;
    managed->is_gil = kind == SUBJECT_GIL;
    runtimes_set_object(naming, title_of(arena, kind, &shares));
    struct finding_object *object = &naming->finding->object;
    object->kind = kind == SUBJECT_GIL ? OBJECT_GLOBAL : OBJECT_HEAP;
    object->is_whole = true;
    object->type = arena_strdup(arena, first->type);
    object->name = arena_strdup(arena, kind == SUBJECT_GIL ? first->type : first->name ?: first->path);
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++) {
        const struct unit_subject *subject = ref->unit.subject;
        struct finding_access *access = naming_access(naming, ref);
        if (!subject)
            continue;
        access->variable = arena_strdup(arena, subject->object->path);
        access->label = arena_strdup(arena, label_of(arena, subject->object));
        access->field = subject->kind == SUBJECT_COUNT ? "ob_ref_shared"
                        : subject->kind == SUBJECT_LOCK && !(subject->object->flags & JIT_SCRIPT_LOCK)
                            ? "ob_mutex"
                            : NULL;
    }
}

static bool is_interpreters(const struct memory_ref *ref)
{
    const struct image *image = ref->code.image;
    return image && (image->is_script || ownership_is_interpreter(image->path)) && !memory_ref_is_own(ref);
}

static bool waits_for_gil(const struct finding_lock *lock)
{
    const struct lock_party *waiter = lock->waiters.count ? lock->waiters.items : NULL;
    for (size_t i = 1; waiter && i < waiter->frame_count; i++)
        if (waiter->frames[i].in_interpreter)
            return lock_function_awaits_condition(waiter->frames[i - 1].function);
    return false;
}

bool python_name(const struct naming *naming, struct managed *managed)
{
    const struct memory_ref *ref = naming->heaviest;
    struct finding_object *object = &naming->finding->object;
    if (ref->unit.subject)
        name_subjects(naming, managed);
    else if ((managed->is_gil = waits_for_gil(&naming->finding->lock)))
        *object = (struct finding_object){ OBJECT_GLOBAL, "GIL", "GIL", .title = "the GIL" };
    else if (!is_interpreters(ref) || !scripts_exist(naming->evidence->trace->target))
        return false;
    else if (object->kind == OBJECT_GLOBAL)
        object->title = arena_printf(naming->arena, "the interpreter's own state: %s", object->title);
    else
        runtimes_set_object(naming, "Python's heap: objects that were not seen alive, or their tables");
    managed->kind = MANAGED_PYTHON;
    managed->names_locks = true;
    return true;
}
