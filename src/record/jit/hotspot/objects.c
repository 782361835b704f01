/* Objects: from a header to the class, and from a class to its fields. */
#include "record/jit/hotspot/metadata.h"
#include "target/jit.h"

enum {
    HEADER_BYTES = 24, /* the longest: a lock word, a whole class pointer and a length */
    LOCK_BITS = 3,
    UNLOCKED = 1,
    HAS_MONITOR = 2,
    BEING_MOVED = 3,
    MAX_ANCESTORS = 64,
    MAX_KNOWN_CLASSES = 1 << 18,
    SEARCH_STEP = 4096,
    SEARCH_BYTES = 64 << 10,
};

/* The key has the name's symbol too, since another class may take the place of one that was unloaded. */
struct known_class {
    struct {
        uint64_t klass, name, kind;
    } key;
    uint32_t number; /* in the log; 0 if it is no class */
    uint32_t size, element_size;
    bool holds_statics; /* it is java.lang.Class */
};

struct class_draft {
    struct hotspot *hotspot;
    struct jit_class head;
    VEC(struct jit_field) fields;
};

static uint32_t logged(struct class_draft *draft, const char *name)
{
    return jit_log_name(draft->hotspot->log, name);
}

static void add_own_field(struct class_draft *draft, const char *name, const char *type, uint64_t offset,
                          uint64_t size, uint32_t flags)
{
    VEC_PUSH(&draft->fields, (struct jit_field){ logged(draft, name), logged(draft, type), draft->head.name,
                                                 (uint32_t)offset, (uint32_t)size, flags });
}

static void add_header(struct class_draft *draft)
{
    add_own_field(draft, "(header)", "mark word", 0, 8, JIT_FIELD_HEADER);
    if (hotspot_header_size(draft->hotspot) > 8)
        add_own_field(draft, "(class)", "class pointer", 8, hotspot_header_size(draft->hotspot) - 8,
                      JIT_FIELD_HEADER);
}

static void add_field(struct class_draft *draft, uint64_t pool, uint32_t owner, struct raw_field raw)
{
    AUTO_FREE char *name = metadata_pool_text(draft->hotspot, pool, raw.name);
    AUTO_FREE char *descriptor = metadata_pool_text(draft->hotspot, pool, raw.descriptor);
    AUTO_FREE char *type = descriptor ? metadata_type_name(descriptor) : NULL;
    if (name && type && owner)
        VEC_PUSH(&draft->fields,
                 (struct jit_field){ logged(draft, name), logged(draft, type), owner, raw.offset,
                                     metadata_type_size(draft->hotspot, descriptor),
                                     (raw.access & ACCESS_VOLATILE ? JIT_FIELD_VOLATILE : 0) |
                                         (raw.access & ACCESS_FINAL ? JIT_FIELD_FINAL : 0) });
}

static void add_declared_fields(struct class_draft *draft, uint64_t klass, bool statics)
{
    raw_fields list = metadata_fields(draft->hotspot, klass);
    uint64_t pool = vm_get(&draft->hotspot->tables, klass, "InstanceKlass::_constants");
    AUTO_FREE char *owner = metadata_class_name(draft->hotspot, klass);
    VEC_EACH(raw, &list)
        if (!raw->is_injected && !(raw->access & ACCESS_STATIC) != statics &&
            draft->fields.count < JIT_MAX_FIELDS)
            add_field(draft, pool, logged(draft, owner), *raw);
    VEC_FREE(&list);
}

/* The number that the JVM allocates by: an instance's size, or for an array the size of the header in its
 * third byte, and the logarithm of an element's in its first. */
static int32_t layout_of(const struct vm_tables *tables, uint64_t klass)
{
    return (int32_t)vm_get(tables, klass, "Klass::_layout_helper");
}

static void draft_instance(struct class_draft *draft, uint64_t klass)
{
    const struct vm_tables *tables = &draft->hotspot->tables;
    draft->head.size = (uint32_t)layout_of(tables, klass) & ~UINT32_C(7);
    for (unsigned i = 0; klass && i < MAX_ANCESTORS; i++, klass = vm_get(tables, klass, "Klass::_super"))
        add_declared_fields(draft, klass, false);
}

static void draft_statics(struct class_draft *draft, uint64_t klass)
{
    add_declared_fields(draft, klass, true);
    VEC_EACH(field, &draft->fields)
        draft->head.size = MAX(draft->head.size, field->offset + field->size);
}

static void draft_array(struct class_draft *draft, uint64_t klass, const char *name)
{
    uint32_t layout = (uint32_t)layout_of(&draft->hotspot->tables, klass);
    AUTO_FREE char *element = xasprintf("%.*s", (int)(strlen(name) - MIN(strlen(name), 2U)), name);
    draft->head.size = layout >> 16 & 0xff;
    add_own_field(draft, "length", "int", hotspot_header_size(draft->hotspot), 4, JIT_FIELD_HEADER);
    add_own_field(draft, "[]", element, draft->head.size, 1U << (layout & 3), 0);
}

static int compare_fields(const void *left, const void *right)
{
    return COMPARE(((const struct jit_field *)left)->offset, ((const struct jit_field *)right)->offset);
}

/* Fields that overlap, or lie outside, show that the tables do not mean here what they are taken to. */
static bool is_consistent(struct class_draft *draft)
{
    VEC_SORT(&draft->fields, compare_fields);
    uint64_t end = 0;
    VEC_EACH(field, &draft->fields) {
        if (field->offset < end || !field->size)
            return false;
        end = (uint64_t)field->offset + field->size;
    }
    return draft->head.kind == JIT_CLASS_ARRAY
               ? draft->fields.items[draft->fields.count - 1].offset == draft->head.size
               : end <= draft->head.size;
}

static void log_class(struct hotspot *hotspot, uint64_t klass, enum jit_class_kind kind,
                      struct known_class *known)
{
    AUTO_FREE char *name = metadata_is_class(hotspot, klass) ? metadata_class_name(hotspot, klass) : NULL;
    bool is_array = name && layout_of(&hotspot->tables, klass) < 0;
    if (!name || (is_array && kind == JIT_CLASS_STATICS))
        return;
    AUTO_FREE char *file = is_array ? NULL : metadata_source_file(hotspot, klass);
    struct class_draft draft = { hotspot,
                                 { is_array && kind == JIT_CLASS_INSTANCE ? JIT_CLASS_ARRAY : kind } };
    draft.head.name = logged(&draft, name);
    draft.head.file = logged(&draft, file);
    if (kind == JIT_CLASS_MONITOR) {
        draft.head.size = (uint32_t)vm_size_of(&hotspot->tables, "ObjectMonitor");
        add_own_field(&draft, "(monitor)", "monitor", 0, draft.head.size, JIT_FIELD_HEADER);
    } else {
        add_header(&draft);
    }
    if (draft.head.kind == JIT_CLASS_ARRAY)
        draft_array(&draft, klass, name);
    else if (kind == JIT_CLASS_STATICS)
        draft_statics(&draft, klass);
    else if (kind == JIT_CLASS_INSTANCE)
        draft_instance(&draft, klass);
    draft.head.field_count = (uint32_t)draft.fields.count;
    if (is_consistent(&draft) && hotspot->tables.memory->allowance) {
        known->number = jit_log_class(hotspot->log, &draft.head, draft.fields.items);
        known->size = draft.head.size;
        known->element_size =
            draft.head.kind == JIT_CLASS_ARRAY ? draft.fields.items[draft.fields.count - 1].size : 0;
        known->holds_statics = kind == JIT_CLASS_INSTANCE && strcmp(name, "java.lang.Class") == 0;
    }
    VEC_FREE(&draft.fields);
}

/* JIT_CLASS_INSTANCE stands for arrays too. */
static struct known_class find_class(struct hotspot *hotspot, uint64_t klass, enum jit_class_kind kind)
{
    struct known_class found = { { klass, klass % 8 ? 0 : vm_get(&hotspot->tables, klass, "Klass::_name"),
                                   kind } };
    const struct known_class *known = TABLE_FIND(&hotspot->classes, struct known_class, &found.key);
    if (known || !found.key.name || hotspot->classes.count == MAX_KNOWN_CLASSES)
        return known ? *known : found;
    log_class(hotspot, klass, kind, &found);
    if (hotspot->tables.memory->allowance)
        *TABLE_GET(&hotspot->classes, struct known_class, &found.key) = found;
    return found;
}

static uint64_t class_in_header(const struct hotspot *hotspot, const uint8_t *header)
{
    if (!hotspot->compresses_classes)
        return load_u64(header + 8, false);
    uint64_t narrow =
        hotspot->has_compact_headers
            ? load_u64(header, false) >> (vm_constant(&hotspot->tables, "markWord::klass_shift") & 63)
            : load_u32(header + 8, false);
    return narrow ? hotspot->class_base + (narrow << hotspot->class_shift) : 0;
}

/* With compact headers the monitors are in a table of their own: see hotspot_object_locked_by. */
static struct jit_object monitor_of(struct hotspot *hotspot, uint64_t mark, uint64_t klass)
{
    if ((mark & LOCK_BITS) != HAS_MONITOR || hotspot->has_compact_headers ||
        !vm_get(&hotspot->tables, mark - HAS_MONITOR, "ObjectMonitor::_object"))
        return (struct jit_object){ 0 };
    return (struct jit_object){ mark - HAS_MONITOR, find_class(hotspot, klass, JIT_CLASS_MONITOR).number };
}

static bool read_object(struct hotspot *hotspot, uint64_t address, const uint8_t *header,
                        struct seen_object *seen)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t mark = load_u64(header, false), klass = class_in_header(hotspot, header);
    if (!klass || (mark & LOCK_BITS) == BEING_MOVED)
        return false;
    struct known_class class = find_class(hotspot, klass, JIT_CLASS_INSTANCE);
    if (class.holds_statics) {
        uint64_t owner =
            memory_word(tables->memory, address + vm_static(tables, "java_lang_Class::_klass_offset"));
        struct known_class statics = find_class(hotspot, owner, JIT_CLASS_STATICS);
        class = statics.number ? statics : class;
    }
    uint32_t length = class.element_size ? load_u32(header + hotspot_header_size(hotspot), false) : 0;
    if (!class.number || length > INT32_MAX)
        return false;
    *seen = (struct seen_object){ { address, class.number, length },
                                  class.size + (uint64_t)length * class.element_size,
                                  monitor_of(hotspot, mark, klass) };
    return true;
}

uint64_t hotspot_class_of(const struct hotspot *hotspot, uint64_t address)
{
    uint8_t header[16];
    return address % 8 == 0 && jvm_heap_holds(&hotspot->facts, address) &&
                   memory_read(hotspot->tables.memory, address, header, sizeof header) &&
                   (header[0] & LOCK_BITS) != BEING_MOVED
               ? class_in_header(hotspot, header)
               : 0;
}

bool hotspot_object_at(struct hotspot *hotspot, uint64_t address, struct seen_object *seen)
{
    uint8_t header[HEADER_BYTES];
    return address % 8 == 0 && jvm_heap_holds(&hotspot->facts, address) &&
           memory_read(hotspot->tables.memory, address, header, sizeof header) &&
           read_object(hotspot, address, header, seen);
}

bool hotspot_object_locked_by(struct hotspot *hotspot, uint64_t monitor, struct seen_object *seen)
{
    struct process_memory *memory = hotspot->tables.memory;
    uint64_t address = memory_word(memory, vm_get(&hotspot->tables, monitor, "ObjectMonitor::_object"));
    uint8_t header[HEADER_BYTES];
    if (!hotspot_object_at(hotspot, address, seen) || !memory_read(memory, address, header, sizeof header) ||
        (header[0] & LOCK_BITS) != HAS_MONITOR)
        return false;
    seen->monitor = (struct jit_object){
        monitor, find_class(hotspot, class_in_header(hotspot, header), JIT_CLASS_MONITOR).number
    };
    return true;
}

bool hotspot_object_around(struct hotspot *hotspot, uint64_t address, struct seen_object *seen)
{
    uint8_t bytes[SEARCH_STEP + HEADER_BYTES];
    for (uint64_t top = address & ~UINT64_C(7); address - top < SEARCH_BYTES;) {
        uint64_t bottom = top & -(uint64_t)SEARCH_STEP;
        if (!jvm_heap_holds(&hotspot->facts, bottom) ||
            !memory_read(hotspot->tables.memory, bottom, bytes, top - bottom + HEADER_BYTES))
            return false;
        for (uint64_t at = top - bottom + 8; at;) {
            at -= 8;
            if ((bytes[at] & LOCK_BITS) == UNLOCKED && read_object(hotspot, bottom + at, bytes + at, seen))
                return address - seen->object.address < seen->size;
        }
        top = bottom - 8;
    }
    return false;
}
