#include "names/dwarf/locations.h"

#include "isa/isa.h"

enum {
    MAX_LOCATIONS = 1 << 18,
    MAX_SCOPE_DEPTH = 4 * MAX_TYPE_DEPTH,
};

struct location_reader {
    struct locations *locations;
    struct binary *binary;
    enum language language;
};

struct location_scope {
    Dwarf_Die code; /* the nearest DIE with addresses */
    unsigned inlined, depth;
};

struct variable_reading {
    Dwarf_Die *die;
    Dwarf_Attribute attribute;
    const struct location_scope *scope;
    const struct type *type;
    struct pointer_origin *origins; /* two, by whether the variable is the object */
};

static bool read_register(const Dwarf_Op *operation, unsigned *number)
{
    *number =
        operation->atom == DW_OP_regx ? (unsigned)operation->number : (unsigned)operation->atom - DW_OP_reg0;
    return *number < ISA_REGISTER_LIMIT;
}

static bool read_base(const Dwarf_Op *operation, unsigned frame_base, unsigned *number, int64_t *displacement)
{
    *displacement = (int64_t)(operation->atom == DW_OP_bregx ? operation->number2 : operation->number);
    if (operation->atom == DW_OP_fbreg || operation->atom == DW_OP_call_frame_cfa) {
        *number = operation->atom == DW_OP_fbreg ? frame_base : LOCATION_FRAME;
        *displacement = operation->atom == DW_OP_fbreg ? *displacement : 0;
        return *number != ISA_NO_REGISTER;
    }
    *number = operation->atom == DW_OP_bregx ? (unsigned)operation->number
                                             : (unsigned)operation->atom - DW_OP_breg0;
    return *number < ISA_REGISTER_LIMIT;
}

static bool read_entry_register(Dwarf_Attribute *attribute, const Dwarf_Op *operation, unsigned *number)
{
    Dwarf_Attribute inner;
    Dwarf_Op *operations;
    size_t count;
    return (operation->atom == DW_OP_entry_value || operation->atom == DW_OP_GNU_entry_value) &&
           dwarf_getlocation_attr(attribute, operation, &inner) == 0 &&
           dwarf_getlocation(&inner, &operations, &count) == 0 && count == 1 &&
           read_register(operations, number);
}

/* Understands a register, and a register plus constants as a value, an address or the address of an address.
 */
static bool read_expression(const struct location_reader *reader, Dwarf_Attribute *attribute,
                            const struct piece *piece, struct variable_location *location)
{
    const Dwarf_Op *at = piece->operations, *end = at + piece->count;
    unsigned number;
    if (piece->count == 1 && read_register(at, &number)) {
        location->number = (uint8_t)number;
        return true;
    }
    bool is_entry = at < end && read_entry_register(attribute, at, &number);
    if (at == end ||
        (!is_entry && !read_base(at, reader->locations->frame_base, &number, &location->displacement)))
        return false;
    uint64_t sum = (uint64_t)location->displacement;
    for (at++; at < end && at->atom == DW_OP_plus_uconst; at++)
        sum += at->number;
    location->number = (uint8_t)number;
    location->displacement = (int64_t)sum;
    if (sum + MAX_POINTER_DISTANCE >= 2 * MAX_POINTER_DISTANCE)
        return false;
    if (at + 1 == end && at->atom == DW_OP_stack_value) {
        location->kind = is_entry ? LOCATION_ENTRY_VALUE : LOCATION_VALUE;
        return number != LOCATION_FRAME;
    }
    location->kind = at == end ? LOCATION_MEMORY : LOCATION_INDIRECT;
    return !is_entry && (at == end || (at + 1 == end && at->atom == DW_OP_deref));
}

static const struct pointer_origin *origin_of(struct location_reader *reader,
                                              struct variable_reading *variable, bool is_object)
{
    if (!variable->origins) {
        struct pointer_origin *origins = variable->origins =
            ARENA_NEW(&reader->locations->arena, struct pointer_origin, 2);
        origins[0] = origins[1] = (struct pointer_origin){ ORIGIN_VARIABLE, REACH_POINTER,
                                                           variable->scope->inlined, *variable->die };
        origins[1].reach = REACH_LOCAL;
        origins[1].as_pointer = &origins[0];
    }
    return &variable->origins[is_object];
}

static bool describe(struct location_reader *reader, struct variable_reading *variable,
                     const struct piece *piece, struct variable_location *location)
{
    if (!variable->type &&
        !(variable->type = type_of_die(reader->binary->types, variable->die, reader->language)))
        return false;
    const struct type *type = variable->type;
    bool is_object = location->kind == LOCATION_MEMORY || location->kind == LOCATION_INDIRECT;
    location->offset = piece->offset;
    location->size = piece->size ? piece->size : type->size;
    if (piece->offset + location->size > type->size || (location->kind == LOCATION_INDIRECT && piece->size))
        return false;
    location->type = is_object ? type : location->size == 8 ? type_pointee_at(type, piece->offset) : NULL;
    if (!location->type)
        return false;
    location->origin = origin_of(reader, variable, is_object || !type_is_scalar(type));
    if (!is_object && !type_is_scalar(type)) { /* a pointer in a struct that was taken apart */
        struct pointer_origin member = { ORIGIN_LOAD, REACH_POINTER, variable->scope->inlined,
                                         .from = { type, (int64_t)piece->offset, 0, location->origin } };
        location->origin = arena_copy(&reader->locations->arena, &member, sizeof member);
    }
    return true;
}

static void add_location(struct location_reader *reader, struct variable_location location)
{
    if (reader->locations->list.count < MAX_LOCATIONS)
        VEC_PUSH(&reader->locations->list, location);
}

static void add_throughout(struct location_reader *reader, Dwarf_Die scope, struct variable_location location)
{
    Dwarf_Addr base;
    for (ptrdiff_t at = 0; (at = dwarf_ranges(&scope, at, &base, &location.start, &location.end)) > 0;)
        if (location.start < location.end)
            add_location(reader, location);
}

static void read_variable(struct location_reader *reader, Dwarf_Die *die, const struct location_scope *scope)
{
    struct variable_reading variable = { die, .scope = scope };
    if (!die_location(die, DW_AT_location, &variable.attribute))
        return;
    Dwarf_Addr base, start, end;
    Dwarf_Op *operations;
    size_t count;
    for (ptrdiff_t at = 0;
         (at = dwarf_getlocations(&variable.attribute, at, &base, &start, &end, &operations, &count)) > 0;) {
        for (struct piece piece = { 0 }; count && piece_next(operations, count, &piece);) {
            struct variable_location location = { start, end };
            if (!read_expression(reader, &variable.attribute, &piece, &location) ||
                !describe(reader, &variable, &piece, &location))
                continue;
            if (end == (Dwarf_Addr)-1)
                add_throughout(reader, scope->code, location);
            else
                add_location(reader, location);
        }
    }
}

static void read_call_site(struct location_reader *reader, Dwarf_Die *die)
{
    bool is_standard = dwarf_tag(die) == DW_TAG_call_site;
    Dwarf_Attribute attribute;
    uint64_t after;
    if (dwarf_formaddr(dwarf_attr(die, is_standard ? DW_AT_call_return_pc : DW_AT_low_pc, &attribute),
                       &after) != 0)
        return;
    struct described_call *site = TABLE_GET(&reader->locations->call_sites, struct described_call, &after);
    if (!die_reference(die, is_standard ? DW_AT_call_origin : DW_AT_abstract_origin, &site->function))
        site->function = (Dwarf_Die){ 0 };
}

static void read_scope(struct location_reader *reader, Dwarf_Die *parent, struct location_scope scope)
{
    if (dwarf_hasattr(parent, DW_AT_low_pc) || dwarf_hasattr(parent, DW_AT_ranges))
        scope.code = *parent;
    DIE_EACH_CHILD(child, parent) {
        int tag = dwarf_tag(&child);
        if (tag == DW_TAG_variable || tag == DW_TAG_formal_parameter)
            read_variable(reader, &child, &scope);
        else if (tag == DW_TAG_call_site || tag == DW_TAG_GNU_call_site)
            read_call_site(reader, &child);
        else if ((tag == DW_TAG_lexical_block || tag == DW_TAG_inlined_subroutine ||
                  tag == DW_TAG_GNU_formal_parameter_pack) &&
                 scope.depth < MAX_SCOPE_DEPTH)
            read_scope(reader, &child,
                       (struct location_scope){
                           scope.code, scope.inlined + (tag == DW_TAG_inlined_subroutine), scope.depth + 1 });
    }
}

static unsigned read_frame_base(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    Dwarf_Op *operations;
    size_t count;
    unsigned number;
    if (dwarf_getlocation(die_location(function, DW_AT_frame_base, &attribute), &operations, &count) != 0 ||
        count != 1)
        return ISA_NO_REGISTER;
    return operations->atom == DW_OP_call_frame_cfa ? LOCATION_FRAME
           : read_register(operations, &number)     ? number
                                                    : ISA_NO_REGISTER;
}

void locations_read(struct locations *locations, struct binary *binary, Dwarf_Die *function)
{
    struct location_reader reader = { locations, binary, die_language(function) };
    locations->frame_base = read_frame_base(function);
    read_scope(&reader, function, (struct location_scope){ *function });
}

void locations_free(struct locations *locations)
{
    VEC_FREE(&locations->list);
    table_free(&locations->call_sites);
    arena_free(&locations->arena);
}

static bool rule_in(Dwarf_CFI *rules, uint64_t address, unsigned *number, int64_t *displacement)
{
    AUTO_FREE Dwarf_Frame *frame = NULL;
    Dwarf_Op *operations;
    size_t count;
    return rules && dwarf_cfi_addrframe(rules, address, &frame) == 0 &&
           dwarf_frame_cfa(frame, &operations, &count) == 0 && count == 1 &&
           read_base(operations, ISA_NO_REGISTER, number, displacement) && *number < ISA_REGISTER_LIMIT;
}

bool frame_address_rule(struct binary *binary, uint64_t address, unsigned *number, int64_t *displacement)
{
    return (binary->file && rule_in(elf_file_unwind_tables(binary->file), address, number, displacement)) ||
           (binary->debug_info &&
            rule_in(dwarf_getcfi(binary->debug_info->dwarf), address, number, displacement));
}
