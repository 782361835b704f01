#include "record/jit/hotspot/metadata.h"

enum {
    MAX_SYMBOL_BYTES = 1024,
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
