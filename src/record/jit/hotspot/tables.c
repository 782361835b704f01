#include "record/jit/hotspot/tables.h"

#include "base/text.h"
#include "isa/isa.h"

enum {
    MAX_ENTRIES = 8192, /* of one table; JDK 25 has under a thousand */
    MAX_STRIDE = 128,
    MAX_COLUMNS = 6,
};

struct vm_field {
    uint64_t key;
    uint64_t position; /* an offset, or the address of a static */
    unsigned size;
};

struct vm_number {
    uint64_t key;
    uint64_t value;
};

/* A table is an array of rows, which ends at a row without a name. The symbol gHotSpotVM<name>s points to it,
 * and the symbols gHotSpotVM<name>Entry<column>Offset say where its columns are. */
struct table_shape {
    const char *name;
    void (*take)(struct vm_tables *tables, const uint64_t *row);
    struct {
        const char *name;
        unsigned size;
    } columns[MAX_COLUMNS];
};

static uint64_t key_of(const char *name)
{
    return hash_bytes(name, strlen(name));
}

static void set_number(struct vm_tables *tables, struct table *table, const uint64_t *row)
{
    char name[MEMORY_STRING_SIZE];
    uint64_t key = key_of(memory_string(tables->memory, row[0], name));
    TABLE_GET(table, struct vm_number, &key)->value = row[1];
}

static uint64_t number_of(const struct table *table, const char *name)
{
    uint64_t key = key_of(name);
    const struct vm_number *number = TABLE_FIND(table, struct vm_number, &key);
    return number ? number->value : 0;
}

static void take_type(struct vm_tables *tables, const uint64_t *row)
{
    set_number(tables, &tables->types, row);
}

static void take_constant(struct vm_tables *tables, const uint64_t *row)
{
    set_number(tables, &tables->constants, row);
}

/* What the table of types lacks is a pointer. */
static unsigned width_of(const struct vm_tables *tables, const char *type)
{
    if (text_starts_with(type, "const ") || text_starts_with(type, "volatile "))
        type = strchr(type, ' ') + 1;
    uint64_t size = vm_size_of(tables, type);
    return size == 1 || size == 2 || size == 4 ? (unsigned)size : sizeof(uint64_t);
}

static void take_field(struct vm_tables *tables, const uint64_t *row)
{
    char owner[MEMORY_STRING_SIZE], field[MEMORY_STRING_SIZE], type[MEMORY_STRING_SIZE];
    AUTO_FREE char *name = xasprintf("%s::%s", memory_string(tables->memory, row[0], owner),
                                     memory_string(tables->memory, row[1], field));
    uint64_t key = key_of(name);
    *TABLE_GET(&tables->fields, struct vm_field, &key) =
        (struct vm_field){ key, row[3] ? row[5] : row[4],
                           width_of(tables, memory_string(tables->memory, row[2], type)) };
}

static const struct table_shape shapes[] = {
    { "Type", take_type, { { "TypeName", 8 }, { "Size", 8 } } },
    { "Struct",
      take_field,
      { { "TypeName", 8 },
        { "FieldName", 8 },
        { "TypeString", 8 },
        { "IsStatic", 4 },
        { "Offset", 8 },
        { "Address", 8 } } },
    { "IntConstant", take_constant, { { "Name", 8 }, { "Value", 4 } } },
    { "LongConstant", take_constant, { { "Name", 8 }, { "Value", 8 } } },
};

static void read_table(struct vm_tables *tables, const struct table_shape *shape, vm_symbol_finder *find,
                       void *context)
{
    struct process_memory *memory = tables->memory;
    AUTO_FREE char *start_name = xasprintf("gHotSpotVM%ss", shape->name);
    AUTO_FREE char *stride_name = xasprintf("gHotSpotVM%sEntryArrayStride", shape->name);
    uint64_t start = memory_word(memory, find(context, start_name));
    uint64_t stride = memory_word(memory, find(context, stride_name));
    uint64_t offsets[MAX_COLUMNS], row[MAX_COLUMNS] = { 0 };
    size_t columns = 0;
    for (; columns < MAX_COLUMNS && shape->columns[columns].name; columns++) {
        AUTO_FREE char *name =
            xasprintf("gHotSpotVM%sEntry%sOffset", shape->name, shape->columns[columns].name);
        offsets[columns] = memory_word(memory, find(context, name));
        if (stride > MAX_STRIDE || offsets[columns] > MAX_STRIDE - sizeof(uint64_t))
            return;
    }
    uint8_t bytes[MAX_STRIDE] = { 0 };
    for (size_t i = 0; stride && i < MAX_ENTRIES && memory_read(memory, start + i * stride, bytes, stride);
         i++) {
        for (size_t column = 0; column < columns; column++)
            row[column] = isa_load(bytes + offsets[column], shape->columns[column].size);
        if (!row[0])
            return;
        shape->take(tables, row);
    }
}

bool vm_tables_read(struct vm_tables *tables, struct process_memory *memory, vm_symbol_finder *find,
                    void *context)
{
    *tables = (struct vm_tables){ memory };
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++)
        read_table(tables, &shapes[i], find, context);
    return tables->fields.count;
}

void vm_tables_free(struct vm_tables *tables)
{
    table_free(&tables->fields);
    table_free(&tables->types);
    table_free(&tables->constants);
}

static const struct vm_field *find_field(const struct vm_tables *tables, const char *names)
{
    for (;; names++) {
        size_t length = strcspn(names, "|");
        uint64_t key = hash_bytes(names, length);
        const struct vm_field *field = TABLE_FIND(&tables->fields, struct vm_field, &key);
        names += length;
        if (field || !*names)
            return field;
    }
}

bool vm_has(const struct vm_tables *tables, const char *names)
{
    return find_field(tables, names);
}

uint64_t vm_offset(const struct vm_tables *tables, const char *names)
{
    const struct vm_field *field = find_field(tables, names);
    return field ? field->position : 0;
}

uint64_t vm_get(const struct vm_tables *tables, uint64_t object, const char *names)
{
    const struct vm_field *field = object ? find_field(tables, names) : NULL;
    return field ? memory_number(tables->memory, object + field->position, field->size) : 0;
}

uint64_t vm_pick(const struct vm_tables *tables, const uint8_t *bytes, size_t size, const char *names)
{
    const struct vm_field *field = find_field(tables, names);
    return field && field->position < size && field->size <= size - field->position
               ? isa_load(bytes + field->position, field->size)
               : 0;
}

uint64_t vm_static(const struct vm_tables *tables, const char *names)
{
    const struct vm_field *field = find_field(tables, names);
    return field ? memory_number(tables->memory, field->position, field->size) : 0;
}

uint64_t vm_size_of(const struct vm_tables *tables, const char *type)
{
    return number_of(&tables->types, type);
}

uint64_t vm_constant(const struct vm_tables *tables, const char *name)
{
    return number_of(&tables->constants, name);
}

void vm_options(const struct vm_tables *tables, const char *const *names, bool *values, size_t count)
{
    uint64_t stride = MIN(vm_size_of(tables, "JVMFlag"), (uint64_t)MAX_STRIDE);
    uint64_t total = vm_static(tables, "JVMFlag::numFlags");
    total = MIN(total, (uint64_t)MAX_ENTRIES);
    AUTO_FREE uint8_t *flags =
        memory_copy(tables->memory, vm_static(tables, "JVMFlag::flags"), total * stride, SIZE_MAX);
    for (const uint8_t *flag = flags; flags && flag < flags + total * stride; flag += stride) {
        char name[MEMORY_STRING_SIZE];
        memory_string(tables->memory, vm_pick(tables, flag, stride, "JVMFlag::_name"), name);
        for (size_t i = 0; i < count; i++)
            if (strcmp(name, names[i]) == 0)
                values[i] = memory_number(tables->memory, vm_pick(tables, flag, stride, "JVMFlag::_addr"), 1);
    }
}
