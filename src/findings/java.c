#include "findings/java.h"

#include "base/text.h"

#include <inttypes.h>

bool java_is_lock(const struct memory_ref *ref)
{
    const struct java_class *class = ref->java.class;
    return class && (class->kind == JIT_CLASS_MONITOR || (ref->java.offset < 8 && ref->access->atomic));
}

static const char *field_text(const struct naming *naming, const struct memory_ref *ref)
{
    const struct java_field *field = ref->java.class ? java_field_at(ref->java) : NULL;
    if (!field || ref->java.class->kind != JIT_CLASS_ARRAY || field->is_header)
        return field ? arena_strdup(naming->arena, field->name) : NULL;
    bool is_one = ref->java.size && ref->access->size <= field->size &&
                  (naming->finding->line_count == 1 || ref->is_aligned);
    return is_one ? arena_printf(naming->arena, "[%" PRIu64 "]",
                                 (ref->java.offset - field->offset) / field->size)
                  : "[]";
}

static void name_access(const struct naming *naming, const struct memory_ref *ref, bool is_main_class)
{
    struct finding_access *access = &naming->finding->accesses[ref->access - naming->finding->accesses];
    access->field = access->label = field_text(naming, ref);
    if (!ref->java.class || !access->field || is_main_class)
        return;
    const char *class = java_simple_name(ref->java.class->name);
    access->label = *access->field == '[' ? arena_printf(naming->arena, "%.*s%s", (int)strcspn(class, "["),
                                                         class, access->field)
                                          : arena_printf(naming->arena, "%s.%s", class, access->field);
}

static const char *title_of(const struct naming *naming, const struct java_class *class)
{
    const struct finding_object *object = &naming->finding->object;
    if (!class)
        return arena_printf(naming->arena, "0x%" PRIx64 " (Java heap)", naming->finding->address);
    if (class->kind == JIT_CLASS_MONITOR)
        return arena_printf(naming->arena, "%s (Java monitor)", object->type);
    if (class->kind == JIT_CLASS_STATICS)
        return arena_printf(naming->arena, "%s (Java static fields)", object->type);
    return object->size
               ? arena_printf(naming->arena, "%s (Java heap, %" PRIu64 " bytes)", object->type, object->size)
               : arena_printf(naming->arena, "%s (Java heap)", object->type);
}

void java_name(const struct naming *naming)
{
    const struct memory_ref *main = NULL;
    bool is_one_class = true;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (!ref->java.class)
            continue;
        is_one_class &= !main || main->java.class->name == ref->java.class->name;
        main = !main || ref->share > main->share ? ref : main;
    }
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        name_access(naming, ref,
                    main && is_one_class && ref->java.class &&
                        ref->java.class->name == main->java.class->name);
    struct finding_object *object = &naming->finding->object;
    object->kind = OBJECT_HEAP;
    if (!main || !main->java.size || main->java.class->kind == JIT_CLASS_STATICS ||
        main->java.class->kind == JIT_CLASS_MONITOR)
        object->size = 0;
    object->title = title_of(naming, main ? main->java.class : NULL);
}
