#include "findings/runtimes/java.h"

#include "base/text.h"
#include "findings/runtimes/namers.h"

#include <inttypes.h>

const struct jvm *java_machine(const struct naming *naming)
{
    return jit_jvm(naming->evidence->trace->target, naming->heaviest->pid, naming->heaviest->time);
}

bool java_is_lock(const struct memory_ref *ref)
{
    const struct java_class *class = java_class_of(ref);
    return class && (class->kind == JIT_CLASS_MONITOR || (ref->unit.offset < 8 && ref->access->atomic));
}

static const char *field_text(const struct naming *naming, const struct memory_ref *ref)
{
    const struct java_field *field = java_class_of(ref) ? java_field_of(ref) : NULL;
    if (!field || java_class_of(ref)->kind != JIT_CLASS_ARRAY || field->is_header)
        return field ? arena_strdup(naming->arena, field->name) : NULL;
    bool is_one = ref->unit.size && ref->access->size <= field->size &&
                  (naming->finding->line_count == 1 || ref->is_aligned);
    return is_one ? arena_printf(naming->arena, "[%" PRIu64 "]",
                                 (ref->unit.offset - field->offset) / field->size)
                  : "[]";
}

static void name_access(const struct naming *naming, const struct memory_ref *ref, bool is_main_class)
{
    struct finding_access *access = naming_access(naming, ref);
    access->field = access->label = field_text(naming, ref);
    if (!java_class_of(ref) || !access->field || is_main_class)
        return;
    const char *class = java_simple_name(java_class_of(ref)->name);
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

/* Where the fields are of several classes, each gets its class before it. */
static void name_object(const struct naming *naming)
{
    const struct memory_ref *main = NULL;
    bool is_one_class = true;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (!java_class_of(ref))
            continue;
        is_one_class &= !main || java_class_of(main)->name == java_class_of(ref)->name;
        main = !main || ref->share > main->share ? ref : main;
    }
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        name_access(naming, ref,
                    main && is_one_class && java_class_of(ref) &&
                        java_class_of(ref)->name == java_class_of(main)->name);
    struct finding_object *object = &naming->finding->object;
    object->kind = OBJECT_HEAP;
    if (!main || !main->unit.size || java_class_of(main)->kind == JIT_CLASS_STATICS ||
        java_class_of(main)->kind == JIT_CLASS_MONITOR)
        object->size = 0;
    object->title = title_of(naming, main ? java_class_of(main) : NULL);
}

bool java_name(const struct naming *naming, struct managed *managed)
{
    const struct memory_ref *ref = naming->heaviest;
    const struct jvm *jvm = java_machine(naming);
    if (jvm && jvm_cards_hold(&jvm->facts, ref->address)) {
        runtimes_set_object(naming, "the card table (the JVM's collector)");
        naming->finding->object.name = "card table";
        managed->kind = MANAGED_CARD_TABLE;
    } else if (jvm && (java_class_of(ref) || jvm_heap_holds(&jvm->facts, ref->address))) {
        name_object(naming);
        bool is_collector = managed->runtime && !java_is_lock(ref);
        managed->kind = is_collector ? MANAGED_RUNTIME : MANAGED_JAVA;
    } else if (jvm && managed->generator) {
        managed->kind = MANAGED_BESIDE_JAVA;
    }
    return managed->kind;
}
