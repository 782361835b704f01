#include "record/jit/hotspot/metadata.h"

enum {
    MAX_SYMBOL_BYTES = 1024,
    MAX_FIELD_BYTES = 1 << 18,
    FIELDS_WITH_EXTRAS =
        0x15, /* each of these flags adds a number: initial value, generic type, @Contended */
    PACKED_FIELD_SLOTS = 6,
    FIRST_VERSION_WITHOUT_NULS = 20, /* in its streams, where each byte is then one higher */
};

static const struct primitive {
    char descriptor;
    uint8_t size;
    const char *name;
} primitives[] = {
    { 'Z', 1, "boolean" }, { 'B', 1, "byte" },  { 'C', 2, "char" }, { 'S', 2, "short" },
    { 'I', 4, "int" },     { 'F', 4, "float" }, { 'J', 8, "long" }, { 'D', 8, "double" },
};

static const struct primitive *primitive_of(char descriptor)
{
    for (size_t i = 0; i < ARRAY_SIZE(primitives); i++)
        if (primitives[i].descriptor == descriptor)
            return &primitives[i];
    return NULL;
}

/* Pack200's UNSIGNED5: up to five bytes, each worth 64 times the one before, to the first below 192. */
uint32_t metadata_number(const struct hotspot *hotspot, struct cursor *stream)
{
    uint32_t sum = 0, excess = hotspot->facts.version >= FIRST_VERSION_WITHOUT_NULS;
    for (unsigned i = 0, byte = UINT8_MAX; i < 5 && byte >= 192; i++) {
        byte = cursor_u8(stream);
        sum += (byte - excess) << 6 * i;
    }
    return stream->overrun ? 0 : sum;
}

static char *symbol_text(const struct vm_tables *tables, uint64_t symbol)
{
    uint64_t length = vm_get(tables, symbol, "Symbol::_length");
    char *text = length ? (char *)memory_copy(tables->memory, symbol + vm_offset(tables, "Symbol::_body"),
                                              length, MAX_SYMBOL_BYTES)
                        : NULL;
    if (!text || memchr(text, '\0', length)) {
        free(text);
        return NULL;
    }
    text[length] = '\0';
    return text;
}

char *metadata_pool_text(const struct hotspot *hotspot, uint64_t pool, uint64_t index)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t entries = vm_size_of(tables, "ConstantPool");
    return pool && index && entries
               ? symbol_text(tables, memory_word(tables->memory, pool + entries + 8 * index))
               : NULL;
}

char *metadata_raw_class_name(const struct hotspot *hotspot, uint64_t klass)
{
    return symbol_text(&hotspot->tables, vm_get(&hotspot->tables, klass, "Klass::_name"));
}

/* A hidden class, such as a lambda's, ends in an address, which differs from run to run. */
static void add_dotted(struct text *out, const char *name)
{
    for (; *name && *name != ';' && !text_starts_with(name, "+0x") && !text_starts_with(name, "/0x"); name++)
        text_append(out, *name == '/' ? "." : name, 1);
}

char *metadata_type_name(const char *descriptor)
{
    size_t dimensions = strspn(descriptor, "[");
    const struct primitive *primitive = primitive_of(descriptor[dimensions]);
    if (!primitive && descriptor[dimensions] != 'L')
        return NULL;
    struct text name = { 0 };
    add_dotted(&name, primitive ? primitive->name : descriptor + dimensions + 1);
    while (dimensions--)
        text_add(&name, "[]");
    return text_take(&name);
}

unsigned metadata_type_size(const struct hotspot *hotspot, const char *descriptor)
{
    const struct primitive *primitive = primitive_of(*descriptor);
    if (*descriptor == 'L' || *descriptor == '[')
        return hotspot->facts.flags & JIT_JVM_COMPRESSED ? 4 : 8;
    return primitive ? primitive->size : 0;
}

char *metadata_class_name(const struct hotspot *hotspot, uint64_t klass)
{
    AUTO_FREE char *raw = metadata_raw_class_name(hotspot, klass);
    if (!raw || *raw == '[')
        return raw ? metadata_type_name(raw) : NULL;
    struct text name = { 0 };
    add_dotted(&name, raw);
    return text_take(&name);
}

char *metadata_source_file(const struct hotspot *hotspot, uint64_t klass)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t pool = vm_get(tables, klass, "InstanceKlass::_constants");
    AUTO_FREE char *file =
        metadata_pool_text(hotspot, pool,
                           vm_get(tables, pool, "ConstantPool::_source_file_name_index")
                               ?: vm_get(tables, klass, "InstanceKlass::_source_file_name_index"));
    AUTO_FREE char *class = file ? metadata_raw_class_name(hotspot, klass) : NULL;
    return class ? xasprintf("%.*s%s", (int)(text_basename(class) - class), class, file) : NULL;
}

/* Every class lists java.lang.Object as the first of its ancestors, which hardly any other bytes do. */
bool metadata_is_class(const struct hotspot *hotspot, uint64_t klass)
{
    AUTO_FREE char *root =
        metadata_raw_class_name(hotspot, vm_get(&hotspot->tables, klass, "Klass::_primary_supers[0]"));
    return root && strcmp(root, "java/lang/Object") == 0 &&
           vm_get(&hotspot->tables, klass, "Klass::_layout_helper");
}

char *metadata_method_name(const struct hotspot *hotspot, uint64_t const_method, uint64_t *klass)
{
    const struct vm_tables *tables = &hotspot->tables;
    uint64_t pool = vm_get(tables, const_method, "ConstMethod::_constants");
    *klass = vm_get(tables, pool, "ConstantPool::_pool_holder");
    AUTO_FREE char *class = metadata_class_name(hotspot, *klass);
    AUTO_FREE char *own =
        metadata_pool_text(hotspot, pool, vm_get(tables, const_method, "ConstMethod::_name_index"));
    return class && own ? xasprintf("%s.%s", class, own) : NULL;
}

static struct raw_field next_field(const struct hotspot *hotspot, struct cursor *list, bool is_stream)
{
    if (!is_stream) {
        uint32_t slots[PACKED_FIELD_SLOTS];
        for (size_t i = 0; i < PACKED_FIELD_SLOTS; i++)
            slots[i] = cursor_u16(list);
        return (struct raw_field){ slots[1], slots[2], (slots[5] << 16 | slots[4]) >> 2, slots[0] };
    }
    uint32_t numbers[5];
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
        numbers[i] = metadata_number(hotspot, list);
    for (int extras = __builtin_popcount(numbers[4] & FIELDS_WITH_EXTRAS); extras--;)
        metadata_number(hotspot, list);
    return (struct raw_field){ numbers[0], numbers[1], numbers[2], numbers[3] };
}

/* Up to JDK 20 a class has an array of 16-bit slots for its fields, and then a compressed stream. */
raw_fields metadata_fields(const struct hotspot *hotspot, uint64_t klass)
{
    const struct vm_tables *tables = &hotspot->tables;
    bool is_stream = vm_has(tables, "InstanceKlass::_fieldinfo_stream");
    uint64_t array = vm_get(tables, klass, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields");
    uint64_t size = vm_get(tables, array, "Array<int>::_length") * (is_stream ? 1 : 2);
    AUTO_FREE uint8_t *bytes = memory_copy(
        tables->memory, array + vm_offset(tables, is_stream ? "Array<u1>::_data" : "Array<u2>::_data"), size,
        MAX_FIELD_BYTES);
    raw_fields fields = { 0 };
    if (!bytes)
        return fields;
    struct cursor list = cursor_over(bytes, size, false);
    uint64_t declared = is_stream ? metadata_number(hotspot, &list)
                                  : vm_get(tables, klass, "InstanceKlass::_java_fields_count");
    uint64_t count = declared + (is_stream ? metadata_number(hotspot, &list) : 0);
    while (fields.count < MIN(count, (uint64_t)JIT_MAX_FIELDS)) {
        struct raw_field raw = next_field(hotspot, &list, is_stream);
        if (list.overrun)
            break;
        raw.is_injected = fields.count >= declared;
        VEC_PUSH(&fields, raw);
    }
    return fields;
}
