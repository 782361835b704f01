/* Java's classes: their fields, their layout as a `struct type`, and whose they are. */
#include "base/text.h"
#include "names/hotspot/internal.h"

struct class_type {
    struct {
        const struct java_class *class;
        uint64_t size;
    } key;
    const struct type *type;
};

const struct java_field *java_field_at(struct java_place place)
{
    const struct java_class *class = place.class;
    if (!class)
        return NULL;
    if (class->kind == JIT_CLASS_ARRAY && place.offset >= class->size)
        return &class->fields[class->field_count - 1];
    size_t low = 0;
    for (size_t high = class->field_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (class->fields[middle].offset <= place.offset)
            low = middle + 1;
        else
            high = middle;
    }
    const struct java_field *field = low ? &class->fields[low - 1] : NULL;
    return field && place.offset - field->offset < field->size ? field : NULL;
}

static struct type *new_type(struct java_names *names, const char *name, enum type_kind kind, uint64_t size)
{
    struct type type = { .name = name,
                         .kind = kind,
                         .size = size,
                         .alignment = 1,
                         .identity = hash_mix(hash_text(kind, name), size) };
    return arena_copy(&names->arena, &type, sizeof type);
}

static struct member member_for(struct java_names *names, const struct java_class *class,
                                const struct java_field *field, uint64_t object_size)
{
    const char *name =
        field->is_volatile ? arena_printf(&names->arena, "volatile %s", field->type) : field->type;
    struct type *type = new_type(names, name, TYPE_LEAF, field->size);
    type->class = class->kind == JIT_CLASS_MONITOR ? CLASS_LOCK : CLASS_PLAIN;
    struct member member = {
        .name = field->name, .type = type, .offset = field->offset, .size = field->size, .alignment = 1
    };
    if (class->kind != JIT_CLASS_ARRAY || field->offset < class->size)
        return member;
    member.size = object_size - MIN(object_size, field->offset);
    struct type *elements = new_type(names, class->name, TYPE_ARRAY, member.size);
    elements->element = type;
    elements->count = member.size / field->size;
    member.name = NULL;
    member.type = elements;
    return member;
}

const struct type *java_names_type(struct java_names *names, struct java_place place)
{
    const struct java_class *class = place.class;
    struct class_type wanted = { { class, MAX(place.size, class->size) } };
    struct class_type *known = TABLE_GET(&names->types, struct class_type, &wanted.key);
    if (known->type)
        return known->type;
    struct member *members = ARENA_NEW(&names->arena, struct member, class->field_count);
    for (size_t i = 0; i < class->field_count; i++)
        members[i] = member_for(names, class, &class->fields[i], wanted.key.size);
    struct type *type = new_type(names, class->name, TYPE_STRUCT, wanted.key.size);
    type->members = members;
    type->member_count = class->field_count;
    type->declared.file = class->file;
    return known->type = type;
}

const char *java_simple_name(const char *class)
{
    const char *simple = class;
    for (const char *at = class; *at; at++)
        if (*at == '.' || (*at == '$' && at[1] >= 'A' && at[1] <= 'Z'))
            simple = at + 1;
    return simple;
}
