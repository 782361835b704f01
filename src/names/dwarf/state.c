#include "names/dwarf/state.h"

uint32_t evaluator_unknown(const struct evaluator *evaluator, unsigned which)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + evaluator->index * UNKNOWNS_PER_INSTRUCTION + which);
}

bool evaluator_is_live(const struct evaluator *evaluator, const struct variable_location *location)
{
    uint64_t address = evaluator->instruction->address;
    if (location->start != location->end)
        return address >= location->start && address < location->end;
    /* At a label, it may hold only for the way in from above. */
    const struct block *block = &evaluator->function->blocks[evaluator->block];
    return address == location->start &&
           (block->first != evaluator->index || address == evaluator->function->entry);
}

bool evaluator_distance_in_stack(const struct evaluator *evaluator, const struct variable_location *location,
                                 const struct value *address, int64_t *distance)
{
    struct value start = location->number == LOCATION_FRAME ? (struct value){ UNKNOWN_FRAME }
                                                            : evaluator->state.registers[location->number];
    *distance = (int64_t)(address->constant - start.constant - (uint64_t)location->displacement);
    return start.base == address->base && !start.scale;
}

struct pointee evaluator_local(const struct evaluator *evaluator, const struct value *address,
                               uint64_t *bytes_left)
{
    struct pointee found = { 0 };
    EACH_LIVE_LOCATION(location, evaluator) {
        int64_t distance;
        if (location->kind != LOCATION_MEMORY ||
            !evaluator_distance_in_stack(evaluator, location, address, &distance) ||
            (uint64_t)distance >= location->size)
            continue;
        struct pointee local = { location->type, distance + (int64_t)location->offset, value_stride(address),
                                 location->origin };
        if (found.type && !pointee_encloses(&found, &local) && !pointee_encloses(&local, &found))
            return (struct pointee){ 0 };
        if (!found.type || !pointee_encloses(&found, &local)) {
            found = local;
            *bytes_left = location->size - (uint64_t)distance;
        }
    }
    return found;
}

static bool is_in_image(const struct evaluator *evaluator, const struct value *value)
{
    const struct elf_file *file = evaluator->binary->file;
    return value->base == UNKNOWN_IMAGE || (!value->base && file && file->header.e_type == ET_EXEC &&
                                            elf_file_segment(file, value->constant));
}

static struct pointee find_global(const struct evaluator *evaluator, const struct value *address)
{
    struct dataflow *dataflow = evaluator->dataflow;
    size_t known = dataflow->globals.count;
    struct global *global = TABLE_GET(&dataflow->globals, struct global, &address->constant);
    struct variable variable;
    if (dataflow->globals.count > known && binary_variable(evaluator->binary, address->constant, &variable)) {
        struct pointer_origin origin = { ORIGIN_GLOBAL, REACH_GLOBAL, .name = variable.name,
                                         .declared = variable.declared };
        global->object = (struct pointee){ variable.type, (int64_t)(address->constant - variable.start), 0,
                                           arena_copy(&dataflow->locations.arena, &origin, sizeof origin) };
    }
    return pointee_moved(global->object, 0, value_stride(address));
}

struct pointee evaluator_stated_by(const struct evaluator *evaluator,
                                   const struct variable_location *location)
{
    bool says = location->kind == LOCATION_VALUE;
    if (location->kind == LOCATION_MEMORY && location->number != LOCATION_FRAME)
        says = !value_is_in_stack(&evaluator->state.registers[location->number]) &&
               location->size == location->type->size &&
               location->number != evaluator->dataflow->isa->stack_pointer &&
               location->number != evaluator->dataflow->locations.frame_base;
    return says ? (struct pointee){ location->type, -location->displacement, 0, location->origin }
                : (struct pointee){ 0 };
}

/* One register can hold the addresses of several neighbours, each at its own distance, but its value keeps
 * one. */
static bool find_neighbour(struct evaluator *evaluator, const struct value *address, uint64_t size,
                           struct pointee *object, struct typed_access *access)
{
    *object = (struct pointee){ 0 };
    EACH_LIVE_LOCATION(location, evaluator) {
        struct pointee stated = evaluator_stated_by(evaluator, location);
        const struct value *holder = stated.type ? &evaluator->state.registers[location->number] : NULL;
        if (!holder || holder->base != address->base || holder->index != address->index ||
            holder->scale != address->scale)
            continue;
        stated = pointee_moved(stated, (int64_t)(address->constant - holder->constant), 0);
        if (pointee_contradicts(object, &stated))
            return false;
        if (pointee_settle(&stated, size, access) && !access->is_element)
            pointee_learn(object, stated);
    }
    return pointee_settle(object, size, access);
}

bool evaluator_object(struct evaluator *evaluator, const struct value *address, uint64_t size,
                      struct pointee *object, struct typed_access *access)
{
    uint64_t bytes_left;
    *object = value_is_in_stack(address)        ? evaluator_local(evaluator, address, &bytes_left)
              : is_in_image(evaluator, address) ? find_global(evaluator, address)
                                                : (struct pointee){ 0 };
    if (pointee_settle(object, size, access))
        return true;
    *object = address->pointee;
    return pointee_settle(object, size, access) || find_neighbour(evaluator, address, size, object, access);
}

struct value evaluator_register(const struct evaluator *evaluator, struct term term, uint32_t fresh)
{
    struct value value = evaluator->state.registers[term.number];
    if (term.size == 8)
        return value;
    if (value_is_constant(&value))
        return (struct value){ .constant = isa_extend(value.constant, term.size, term.is_signed) };
    if (!value.base && value.index & UNKNOWN_BOOLEAN && value.scale == 1 && !value.constant)
        return value;
    /* An index of 32 bits is taken not to overflow. */
    if (term.size < 4 || value_is_in_stack(&value) || value.base == UNKNOWN_IMAGE)
        return (struct value){ fresh };
    value.pointee = (struct pointee){ 0 };
    return value;
}

struct value evaluator_address(struct evaluator *evaluator, const struct memory_operand *memory)
{
    uint32_t fresh = evaluator_unknown(evaluator, FIRST_OPERAND_UNKNOWN +
                                                      (unsigned)(memory - evaluator->instruction->memory));
    struct value address = { memory->pc_relative ? UNKNOWN_IMAGE : 0,
                             .constant = (uint64_t)memory->displacement };
    if (memory->unknowable)
        return (struct value){ fresh };
    if (memory->base != ISA_NO_REGISTER)
        address = value_add(evaluator->state.registers[memory->base], address, fresh);
    if (memory->index.kind)
        address = value_add(
            address,
            value_shift(evaluator_register(evaluator, memory->index, fresh), memory->index.shift, fresh),
            fresh);
    return address;
}

struct value evaluator_register_plus(struct evaluator *evaluator, unsigned number, uint64_t offset,
                                     uint64_t stride)
{
    uint32_t fresh = evaluator_unknown(evaluator, FIRST_OPERAND_UNKNOWN);
    return value_add(evaluator->state.registers[number],
                     (struct value){ 0, stride ? fresh : 0, stride, offset }, fresh);
}

uint64_t evaluator_callee(struct evaluator *evaluator, const char **raw_name)
{
    const struct instruction *call = evaluator->instruction;
    const struct symtab_entry *link = NULL;
    if (call->has_target)
        link = symtab_find_sized(binary_symtab(evaluator->binary), call->target);
    else if (call->memory_count && call->memory[0].pc_relative)
        link = binary_got_slot(evaluator->binary, (uint64_t)call->memory[0].displacement);
    bool is_dynamic = link && (link->is_stub || !call->has_target);
    *raw_name = is_dynamic && *link->raw_name ? link->raw_name : NULL;
    return is_dynamic ? link->value : call->has_target ? call->target : 0;
}

bool locate_function(struct binary *binary, uint64_t address, uint64_t *entry, Dwarf_Die *die)
{
    struct code code;
    struct debug_info *info = binary_debug_info(binary);
    *die = (Dwarf_Die){ 0 };
    if (!binary_code(binary, address, &code))
        return false;
    *entry = code.address;
    if (!info || !units_function_at(info, address, die))
        return code.is_function;
    Dwarf_Addr base, end;
    return dwarf_ranges(die, 0, &base, entry, &end) > 0;
}

/* Optimised code describes its calls. Unoptimised code does not, so the callee's own unit must be read. */
bool evaluator_callee_die(struct evaluator *evaluator, Dwarf_Die *callee)
{
    const struct locations *locations = &evaluator->dataflow->locations;
    uint64_t after = evaluator->instruction->address + evaluator->instruction->length;
    const struct described_call *site = TABLE_FIND(&locations->call_sites, struct described_call, &after);
    if (site)
        *callee = site->function;
    if (locations->call_sites.count || !evaluator->dataflow->die.addr)
        return site && callee->addr;
    const char *name;
    uint64_t entry;
    uint64_t target = evaluator_callee(evaluator, &name);
    return target && locate_function(evaluator->binary, target, &entry, callee) && entry == target &&
           callee->addr;
}

bool evaluator_call_returns(struct evaluator *evaluator)
{
    static const char *const never[] = {
        "abort",          "exit",        "_exit",         "__assert_fail",   "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev",
    };
    const char *name;
    evaluator_callee(evaluator, &name);
    for (size_t i = 0; name && i < ARRAY_SIZE(never); i++)
        if (strcmp(name, never[i]) == 0)
            return false;
    Dwarf_Die callee;
    return !evaluator_callee_die(evaluator, &callee) || !dwarf_hasattr_integrate(&callee, DW_AT_noreturn);
}
