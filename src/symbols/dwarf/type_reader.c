#include "symbols/dwarf/type_reader.h"

#include "base/text.h"
#include "symbols/dwarf/library_types.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_NATURAL_ALIGNMENT = 16,
    MAX_READING_DEPTH = 4 * MAX_TYPE_DEPTH, /* qualifiers and declarations count too */
};

#define MAX_TYPE_BYTES (UINT64_C(1) << 48)

struct type_reader {
    struct debug_info *info;
    const struct symtab *symtab;
    struct table types;
    struct table homes;
    bool has_homes;
    struct arena arena;
};

struct known_type {
    uint64_t key;                     /* the DIE's place in memory */
    const struct type_record *record; /* NULL while it is being read */
};

/* The address of a constructor or a destructor. */
struct home {
    uint64_t key; /* the hash of the class's own name, without template arguments */
    uint64_t address;
};

struct type_reading {
    struct type_reader *reader;
    enum language language;
    unsigned depth;
};

static const struct type_record *read_type(struct type_reading reading, Dwarf_Die *die);

static const struct type_record *read_type_of(struct type_reading reading, Dwarf_Die *die)
{
    Dwarf_Die type;
    reading.depth++;
    return die_reference(die, DW_AT_type, &type) ? read_type(reading, &type) : NULL;
}

static struct type_record *copy_record(struct type_reading reading, const struct type_record *record)
{
    return arena_copy(&reading.reader->arena, record, sizeof *record);
}

static struct type_record *new_leaf(struct type_reading reading, const char *name, uint64_t size)
{
    struct type_record leaf = { { name, TYPE_LEAF, CLASS_PLAIN, reading.language, size },
                                .reader = reading.reader };
    leaf.type.alignment = MAX(MIN(size & (0 - size), (uint64_t)MAX_NATURAL_ALIGNMENT), 1);
    leaf.type.identity = hash_text(size, name);
    return copy_record(reading, &leaf);
}

static const char *keyword(struct type_reading reading, int tag)
{
    if (reading.language != LANGUAGE_C)
        return "";
    return tag == DW_TAG_union_type         ? "union "
           : tag == DW_TAG_enumeration_type ? "enum "
           : tag == DW_TAG_structure_type   ? "struct "
                                            : "";
}

static const char *declared_name(struct type_reading reading, Dwarf_Die *die)
{
    const char *name = debug_info_name(reading.reader->info, die), *prefix = keyword(reading, dwarf_tag(die));
    if (name && !*prefix)
        return name;
    return arena_printf(&reading.reader->arena, "%s%s", prefix, name ? name : "{...}");
}

/* A pointer's name needs only the name of its target, and reading all of that would never end. */
static const char *pointer_name(struct type_reading reading, Dwarf_Die die)
{
    if (dwarf_hasattr(&die, DW_AT_name))
        return declared_name(reading, &die);
    char marks[MAX_TYPE_DEPTH + 1] = "";
    size_t first = MAX_TYPE_DEPTH;
    const char *target = "void";
    for (unsigned hops = 0; hops < MAX_TYPE_DEPTH; hops++) {
        int tag = dwarf_tag(&die);
        if (dwarf_hasattr(&die, DW_AT_name) || tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
            tag == DW_TAG_union_type || tag == DW_TAG_subroutine_type) {
            target = tag == DW_TAG_subroutine_type ? "function" : declared_name(reading, &die);
            break;
        }
        if (tag == DW_TAG_pointer_type || tag == DW_TAG_reference_type || tag == DW_TAG_rvalue_reference_type)
            marks[--first] = tag == DW_TAG_pointer_type ? '*' : '&';
        if (!die_reference(&die, DW_AT_type, &die))
            break;
    }
    return arena_printf(&reading.reader->arena, "%s %s", target, marks + first);
}

static struct type_record *read_pointer(struct type_reading reading, Dwarf_Die *die)
{
    uint64_t usual = elf_file_address_size(reading.reader->info->file);
    struct type_record *pointer =
        new_leaf(reading, pointer_name(reading, *die), die_number(die, DW_AT_byte_size, usual));
    pointer->pointer = *die;
    return pointer;
}

static struct type_record *read_member_pointer(struct type_reading reading, Dwarf_Die *die)
{
    Dwarf_Die target;
    bool is_method = die_reference(die, DW_AT_type, &target) && dwarf_tag(&target) == DW_TAG_subroutine_type;
    struct type_record *pointer = read_pointer(reading, die);
    pointer->type.name = "pointer to member";
    pointer->type.size *= is_method ? 2 : 1;
    pointer->pointer = (Dwarf_Die){ 0 };
    return pointer;
}

static struct type_record *read_number(struct type_reading reading, Dwarf_Die *die)
{
    const struct type_record *underlying = read_type_of(reading, die);
    uint64_t size = die_number(die, DW_AT_byte_size, underlying ? underlying->type.size : 0);
    if (dwarf_tag(die) == DW_TAG_unspecified_type && reading.language == LANGUAGE_CPP)
        size = read_pointer(reading, die)->type.size; /* nullptr_t */
    struct type_record *number = new_leaf(reading, declared_name(reading, die), size);
    if (die_number(die, DW_AT_encoding, 0) == DW_ATE_complex_float)
        number->type.alignment = MAX(MIN(size / 2, (uint64_t)MAX_NATURAL_ALIGNMENT), 1);
    number->is_anonymous = !dwarf_hasattr_integrate(die, DW_AT_name);
    return number;
}

static const char *array_name(struct type_reading reading, const char *element, uint64_t count)
{
    struct arena *arena = &reading.reader->arena;
    if (reading.language == LANGUAGE_RUST)
        return arena_printf(arena, "[%s; %" PRIu64 "]", element, count);
    if (reading.language == LANGUAGE_GO)
        return arena_printf(arena, "[%" PRIu64 "]%s", count, element);
    int stem = (int)(text_ends_with(element, "]") ? strcspn(element, "[") : strlen(element));
    return arena_printf(arena, "%.*s[%.0" PRIu64 "]%s", stem, element, count, element + stem);
}

static uint64_t range_count(Dwarf_Die *range)
{
    uint64_t count = die_number(range, DW_AT_count, die_number(range, DW_AT_upper_bound, UINT64_MAX) + 1);
    Dwarf_Attribute bound;
    bool is_computed =
        dwarf_attr(range, DW_AT_upper_bound, &bound) && dwarf_whatform(&bound) == DW_FORM_exprloc;
    return count < MAX_TYPE_BYTES && !is_computed ? count : 0;
}

/* `range` is the outermost of the dimensions that are left. NULL if they are too many. */
static struct type_record *read_dimensions(struct type_reading reading, const struct type_record *element,
                                           Dwarf_Die range)
{
    Dwarf_Die next = range.addr ? die_next_sibling(&range) : range;
    if (next.addr)
        element = reading.depth++ < MAX_READING_DEPTH ? read_dimensions(reading, element, next) : NULL;
    if (!element)
        return NULL;
    uint64_t count = range.addr ? range_count(&range) : 0;
    if (element->type.size && count > MAX_TYPE_BYTES / element->type.size)
        count = 0;
    struct type_record *array =
        new_leaf(reading, array_name(reading, element->type.name, count), count * element->type.size);
    array->type.kind = TYPE_ARRAY;
    array->type.element = &element->type;
    array->type.count = count;
    array->type.alignment = element->type.alignment;
    array->type.identity = hash_mix(element->type.identity, count);
    return array;
}

static struct type_record *read_array(struct type_reading reading, Dwarf_Die *die)
{
    struct type_record *array = read_dimensions(reading, read_type_of(reading, die), die_first_child(die));
    if (array && dwarf_hasattr(die, DW_AT_GNU_vector))
        array->type.alignment = MAX(array->type.size, 1);
    return array;
}

static bool member_offset(Dwarf_Die *die, uint64_t *offset)
{
    Dwarf_Attribute location;
    Dwarf_Op *operations;
    size_t count;
    *offset = 0;
    if (!die_location(die, DW_AT_data_member_location, &location))
        return true;
    if (dwarf_getlocation(&location, &operations, &count) != 0 || count != 1 ||
        operations->atom != DW_OP_plus_uconst)
        return false;
    *offset = operations->number;
    return *offset < MAX_TYPE_BYTES;
}

static void place_bit_field(struct type_reading reading, Dwarf_Die *die, struct member *member)
{
    uint64_t bits = die_number(die, DW_AT_bit_size, 0);
    if (!bits || bits > UINT8_MAX)
        return;
    uint64_t first = die_number(die, DW_AT_data_bit_offset, 8 * member->offset);
    if (dwarf_hasattr(die, DW_AT_bit_offset)) { /* the old form counts from the most significant bit */
        uint64_t from_top = die_number(die, DW_AT_bit_offset, 0);
        bool is_big = reading.reader->info->file->header.e_ident[EI_DATA] == ELFDATA2MSB;
        first += is_big ? from_top : 8 * die_number(die, DW_AT_byte_size, member->size) - from_top - bits;
    }
    member->offset = first / 8;
    member->bit_offset = first % 8;
    member->bit_size = (uint8_t)bits;
    member->size = (first % 8 + bits + 7) / 8;
}

static bool read_member(struct type_reading reading, Dwarf_Die *die, struct member *member)
{
    int tag = dwarf_tag(die);
    *member = (struct member){ .is_base = tag == DW_TAG_inheritance };
    if ((tag != DW_TAG_member && !member->is_base) || dwarf_hasattr(die, DW_AT_declaration) ||
        !member_offset(die, &member->offset))
        return false;
    const struct type_record *type = read_type_of(reading, die);
    if (!type)
        return false;
    const char *name = dwarf_diename(die);
    if (name && reading.language == LANGUAGE_RUST && text_starts_with(name, "__") &&
        isdigit((unsigned char)name[2]))
        name += 2; /* of a tuple */
    member->name = printable_copy(&reading.reader->arena, name);
    member->type = &type->type;
    member->size = type->type.size;
    member->alignment = MAX(die_number(die, DW_AT_alignment, type->type.alignment), 1);
    member->declared = debug_info_declaration(reading.reader->info, die);
    place_bit_field(reading, die, member);
    return true;
}

static void sort_members(struct member *members, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct member moved = members[i];
        size_t at = i;
        for (; at && members[at - 1].offset > moved.offset; at--)
            members[at] = members[at - 1];
        members[at] = moved;
    }
}

/* Works out what DWARF leaves unsaid: whether the struct is packed, and the size of a class that this program
 * only declares. */
static void complete_layout(struct type_reading reading, struct type *type, struct member *members)
{
    uint64_t packing = type->size ? type->size & (0 - type->size) : UINT64_MAX;
    type->alignment = 1;
    type->is_empty = type->kind == TYPE_STRUCT;
    for (size_t i = 0; i < type->member_count; i++) {
        struct member *member = &members[i];
        uint64_t next = i + 1 < type->member_count ? member[1].offset : type->size;
        if (record_of(member->type)->is_incomplete && next >= member->offset) {
            member->size = next - member->offset;
            member->type = &new_leaf(reading, member->type->name, member->size)->type;
        }
        if (!member->bit_size && member->offset % member->alignment)
            packing = MIN(packing, member->offset & (0 - member->offset));
        type->alignment = MAX(type->alignment, member->alignment);
        type->is_empty &= member->type->is_empty;
        type->identity = hash_text(hash_mix(type->identity, member->offset), member->name);
    }
    type->alignment = MIN(type->alignment, packing);
}

static void add_home(struct type_reader *reader, const struct symtab_entry *symbol)
{
    if (!text_starts_with(symbol->raw_name, "_ZN"))
        return;
    const char *at = symbol->raw_name + (text_starts_with(symbol->raw_name, "_ZNSt") ? 5 : 3), *name = at;
    size_t length = 0;
    while (isdigit((unsigned char)*at)) {
        length = strtoul(at, (char **)&name, 10);
        if (strnlen(name, length) < length)
            return;
        at = name + length;
    }
    uint64_t key = hash_bytes(name, length);
    if (length && (*at == 'C' || *at == 'D'))
        TABLE_GET(&reader->homes, struct home, &key)->address = symbol->start;
}

/* Compilers describe a class only in the unit that has its constructor or its virtual table. */
static bool find_definition(struct type_reader *reader, Dwarf_Die *declaration, Dwarf_Die *definition)
{
    const char *name = dwarf_diename(declaration);
    if (!name)
        return false;
    if (!reader->has_homes)
        VEC_EACH(symbol, &reader->symtab->entries)
            add_home(reader, symbol);
    reader->has_homes = true;
    uint64_t key = hash_bytes(name, strlen(name));
    const struct home *home = TABLE_FIND(&reader->homes, struct home, &key);
    return units_definition(reader->info, declaration, home ? home->address : 0, definition);
}

static const struct type_record *read_declaration(struct type_reading reading, Dwarf_Die *die)
{
    Dwarf_Die definition;
    reading.depth++;
    if (die_reference(die, DW_AT_signature, &definition) ||
        (reading.language == LANGUAGE_CPP && find_definition(reading.reader, die, &definition)))
        return read_type(reading, &definition);
    struct type_record *incomplete = new_leaf(reading, declared_name(reading, die), 0);
    incomplete->is_incomplete = true;
    return incomplete;
}

static struct type_record *read_struct(struct type_reading reading, Dwarf_Die *die)
{
    struct type_record *record =
        new_leaf(reading, declared_name(reading, die), die_number(die, DW_AT_byte_size, 0));
    struct type *type = &record->type;
    record->is_anonymous = !dwarf_hasattr_integrate(die, DW_AT_name);
    type->kind = dwarf_tag(die) == DW_TAG_union_type ? TYPE_UNION : TYPE_STRUCT;
    type->declared = debug_info_declaration(reading.reader->info, die);
    VEC(struct member) members = { 0 };
    struct member member;
    DIE_EACH_CHILD(child, die) {
        if (dwarf_tag(&child) == DW_TAG_variant_part)
            type->kind = TYPE_UNION;
        else if (read_member(reading, &child, &member))
            VEC_PUSH(&members, member);
    }
    sort_members(members.items, members.count);
    type->member_count = members.count;
    complete_layout(reading, type, members.items);
    if (members.count)
        type->members = arena_copy(&reading.reader->arena, members.items, members.count * sizeof member);
    VEC_FREE(&members);
    return record;
}

static void make_leaf(struct type_reading reading, struct type_record *record, enum type_class class)
{
    if (!record->inside && record->type.kind != TYPE_LEAF)
        record->inside = &copy_record(reading, record)->type;
    record->type.kind = TYPE_LEAF;
    record->type.class = class;
    record->type.is_empty = false;
    record->type.members = NULL;
    record->type.member_count = 0;
}

static void unwrap(struct type_reading reading, struct type_record *record)
{
    struct type *type = &record->type;
    for (size_t i = 0; i < type->member_count; i++) {
        const struct type *content = type->members[i].type;
        if (content->size != type->size || content->is_empty)
            continue;
        const struct type *wrapper = record->inside = &copy_record(reading, record)->type;
        *type = *content;
        type->alignment = wrapper->alignment;
        /* A struct's members are its own, and not those of the library that wraps it. */
        if (content->kind == TYPE_STRUCT)
            return;
        type->name = wrapper->name;
        type->identity = wrapper->identity;
        return;
    }
}

static struct type_record *apply_library_rules(struct type_reading reading, struct type_record *record)
{
    const struct library_type *known = library_type_find(record->type.name, record->type.size);
    if (known && known->is_wrapper)
        unwrap(reading, record);
    else if (known && (known->class || record->type.kind == TYPE_STRUCT))
        make_leaf(reading, record, known->class);
    /* C and C++ name the union in a pthread_mutex_t differently, and a lock passes between the two. */
    if (known && known->class == CLASS_LOCK)
        record->type.identity = hash_text(record->type.size, record->type.name);
    return record;
}

static struct type_record *read_typedef(struct type_reading reading, Dwarf_Die *die)
{
    const struct type_record *target = read_type_of(reading, die);
    if (!target)
        return NULL;
    struct type_record *record = copy_record(reading, target);
    const char *name = debug_info_name(reading.reader->info, die);
    /* A template's `value_type` or a library's `__int_type` says less than what it stands for. */
    if (!name || (!target->is_anonymous && (strstr(name, ">::") || name[0] == '_')))
        return record;
    record->type.name = name;
    record->is_anonymous = false;
    return apply_library_rules(reading, record);
}

static struct type_record *read_atomic(struct type_reading reading, Dwarf_Die *die)
{
    const struct type_record *target = read_type_of(reading, die);
    if (!target)
        return NULL;
    struct type_record *record = copy_record(reading, target);
    make_leaf(reading, record, CLASS_ATOMIC);
    record->type.name = arena_printf(&reading.reader->arena, "_Atomic %s", target->type.name);
    return record;
}

static const struct type_record *read_by_tag(struct type_reading reading, Dwarf_Die *die)
{
    switch (dwarf_tag(die)) {
    case DW_TAG_base_type:
    case DW_TAG_unspecified_type:
        return read_number(reading, die);
    case DW_TAG_enumeration_type:
        return dwarf_hasattr(die, DW_AT_signature) ? read_declaration(reading, die)
                                                   : read_number(reading, die);
    case DW_TAG_pointer_type:
    case DW_TAG_reference_type:
    case DW_TAG_rvalue_reference_type:
        return read_pointer(reading, die);
    case DW_TAG_subroutine_type: /* a value in Go */
        return reading.language == LANGUAGE_GO ? read_pointer(reading, die) : NULL;
    case DW_TAG_ptr_to_member_type:
        return read_member_pointer(reading, die);
    case DW_TAG_array_type:
        return read_array(reading, die);
    case DW_TAG_structure_type:
    case DW_TAG_class_type:
    case DW_TAG_union_type:
        return dwarf_hasattr(die, DW_AT_byte_size) ? apply_library_rules(reading, read_struct(reading, die))
                                                   : read_declaration(reading, die);
    case DW_TAG_typedef:
        return read_typedef(reading, die);
    case DW_TAG_atomic_type:
        return read_atomic(reading, die);
    case DW_TAG_const_type:
    case DW_TAG_volatile_type:
    case DW_TAG_restrict_type:
        return read_type_of(reading, die);
    default:
        return NULL;
    }
}

static const struct type_record *read_type(struct type_reading reading, Dwarf_Die *die)
{
    struct table *types = &reading.reader->types;
    uint64_t key = (uintptr_t)die->addr;
    const struct known_type *known = TABLE_FIND(types, struct known_type, &key);
    if (known || reading.depth > MAX_READING_DEPTH)
        return known ? known->record : NULL;
    TABLE_GET(types, struct known_type, &key);

    enum language stated = die_language(die);
    reading.language = stated ? stated : reading.language;
    const struct type_record *record = read_by_tag(reading, die);
    uint64_t alignment = die_number(die, DW_AT_alignment, 0);
    if (record && alignment && alignment != record->type.alignment) {
        struct type_record *aligned = copy_record(reading, record);
        aligned->type.alignment = alignment;
        record = aligned;
    }
    return TABLE_GET(types, struct known_type, &key)->record =
               record && record->type.size < MAX_TYPE_BYTES ? record : NULL;
}

const struct type *type_read(struct type_reader *reader, Dwarf_Die *die, enum language language)
{
    const struct type_record *record = read_type((struct type_reading){ reader, language }, die);
    return record && !record->is_incomplete ? &record->type : NULL;
}

const struct type *type_of_die(struct type_reader *reader, Dwarf_Die *die, enum language language)
{
    Dwarf_Die type;
    return die_reference(die, DW_AT_type, &type) ? type_read(reader, &type, language) : NULL;
}

struct type_reader *type_reader_new(struct debug_info *info, const struct symtab *symtab)
{
    struct type_reader *reader = xcalloc(1, sizeof *reader);
    *reader = (struct type_reader){ info, symtab };
    return reader;
}

void type_reader_free(struct type_reader *reader)
{
    if (!reader)
        return;
    table_free(&reader->types);
    table_free(&reader->homes);
    arena_free(&reader->arena);
    free(reader);
}
