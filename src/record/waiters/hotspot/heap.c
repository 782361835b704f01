#include "record/waiters/hotspot/heap.h"

#include "isa/isa.h"
#include "record/jit/hotspot/metadata.h"
#include "target/jit.h"

enum {
    MOST_CLASSES = 4096,
    MOST_ANCESTORS = 32,
    /* From JDK 21, ZGC keeps a pointer's colour in its low bits. On x86-64 the address begins right above the
     * one of these four that is set. */
    COLOUR_BITS = 16,
    REMAPPED_BITS = 0xf000,
};

/* Another class may take the place of one that was unloaded, so the key has the name's symbol too. */
struct class_entry {
    struct {
        uint64_t klass, name;
    } key;
    const struct heap_class *class;
};

static const struct heap_class no_class = { .name = "" };

void java_heap_free(struct java_heap *heap)
{
    table_free(&heap->classes);
    arena_free(&heap->arena);
}

static void read_fields(struct java_heap *heap, struct heap_class *class)
{
    const struct hotspot *hotspot = heap->hotspot;
    raw_fields list = metadata_fields(hotspot, class->klass);
    uint64_t pool = vm_get(&hotspot->tables, class->klass, "InstanceKlass::_constants");
    struct heap_field *fields = ARENA_NEW(&heap->arena, struct heap_field, list.count);
    VEC_EACH(raw, &list) {
        AUTO_FREE char *name = raw->is_injected ? NULL : metadata_pool_text(hotspot, pool, raw->name);
        AUTO_FREE char *type = name ? metadata_pool_text(hotspot, pool, raw->descriptor) : NULL;
        fields[class->field_count++] =
            (struct heap_field){ type ? arena_strdup(&heap->arena, name) : "", raw->offset,
                                 type ? metadata_type_size(hotspot, type) : 0,
                                 type && (*type == 'L' || *type == '['), raw->access & ACCESS_STATIC };
    }
    class->fields = fields;
    VEC_FREE(&list);
}

static const struct heap_class *find_class(struct java_heap *heap, uint64_t klass, unsigned depth)
{
    const struct vm_tables *tables = &heap->hotspot->tables;
    uint64_t key[] = { klass, klass % 8 ? 0 : vm_get(tables, klass, "Klass::_name") };
    const struct class_entry *entry = TABLE_FIND(&heap->classes, struct class_entry, key);
    if (entry || !key[1] || depth == MOST_ANCESTORS || heap->classes.count >= MOST_CLASSES)
        return entry ? entry->class : &no_class;
    AUTO_FREE char *name =
        metadata_is_class(heap->hotspot, klass) ? metadata_class_name(heap->hotspot, klass) : NULL;
    if (!name)
        return &no_class;
    struct heap_class *class = ARENA_NEW(&heap->arena, struct heap_class, 1);
    const struct heap_class *super = find_class(heap, vm_get(tables, klass, "Klass::_super"), depth + 1);
    *class = (struct heap_class){ klass, arena_strdup(&heap->arena, name), super->klass ? super : NULL };
    if (!text_ends_with(name, "[]"))
        read_fields(heap, class);
    if (tables->memory->allowance)
        TABLE_GET(&heap->classes, struct class_entry, key)->class = class;
    return class;
}

const struct heap_class *java_heap_class(struct java_heap *heap, uint64_t klass)
{
    return find_class(heap, klass, 0);
}

const struct heap_class *java_heap_class_of(struct java_heap *heap, uint64_t object)
{
    return java_heap_class(heap, hotspot_class_of(heap->hotspot, object));
}

bool heap_class_extends(const struct heap_class *class, const char *name)
{
    while (class && strcmp(class->name, name) != 0)
        class = class->super;
    return class;
}

const struct heap_field *heap_class_field(const struct heap_class *class, const char *name)
{
    for (; class; class = class->super)
        for (size_t i = 0; i < class->field_count; i++)
            if (strcmp(class->fields[i].name, name) == 0)
                return &class->fields[i];
    return NULL;
}

static uint64_t wide_reference(const struct java_heap *heap, uint64_t address)
{
    uint64_t value = memory_word(java_heap_memory(heap), address);
    if (heap->hotspot->colours_pointers && value & REMAPPED_BITS)
        value >>=
            isa_for(HOST_ARCH) == &isa_x86_64 ? __builtin_ctzll(value & REMAPPED_BITS) + 1 : COLOUR_BITS;
    return jvm_heap_holds(&heap->hotspot->facts, value) ? value : 0;
}

uint64_t java_heap_handle(const struct java_heap *heap, uint64_t address)
{
    /* A weak handle is tagged in its low bits. */
    return wide_reference(heap, memory_word(java_heap_memory(heap), address) & ~UINT64_C(7));
}

uint64_t java_heap_mirror(const struct java_heap *heap, const struct heap_class *class)
{
    return class->klass ? java_heap_handle(heap, class->klass +
                                                     vm_offset(&heap->hotspot->tables, "Klass::_java_mirror"))
                        : 0;
}

uint64_t java_heap_reference(const struct java_heap *heap, uint64_t address)
{
    const struct jit_jvm *facts = &heap->hotspot->facts;
    if (!(facts->flags & JIT_JVM_COMPRESSED))
        return wide_reference(heap, address);
    uint64_t narrow = memory_number(java_heap_memory(heap), address, 4);
    return narrow ? jvm_decompress(facts, narrow) : 0;
}

static uint64_t read_field(const struct java_heap *heap, uint64_t base, const struct heap_field *field)
{
    if (!base || !field)
        return 0;
    return field->is_reference ? java_heap_reference(heap, base + field->offset)
                               : memory_number(java_heap_memory(heap), base + field->offset, field->size);
}

uint64_t java_heap_get(struct java_heap *heap, uint64_t object, const char *field)
{
    return read_field(heap, object, heap_class_field(java_heap_class_of(heap, object), field));
}

uint64_t java_heap_static(struct java_heap *heap, const struct heap_class *class, const char *field)
{
    return read_field(heap, java_heap_mirror(heap, class), heap_class_field(class, field));
}

uint32_t java_heap_length(const struct java_heap *heap, uint64_t array)
{
    return array ? (uint32_t)memory_number(java_heap_memory(heap), array + hotspot_header_size(heap->hotspot),
                                           4)
                 : 0;
}

uint64_t java_heap_element(struct java_heap *heap, uint64_t array, uint32_t index)
{
    uint64_t size = metadata_type_size(heap->hotspot, "L");
    uint64_t layout =
        vm_get(&heap->hotspot->tables, hotspot_class_of(heap->hotspot, array), "Klass::_layout_helper");
    return java_heap_reference(heap, array + (layout >> 16 & 0xff) + size * index);
}
