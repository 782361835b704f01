#include "names/dwarf/state.h"

size_t point_index(const struct point *point)
{
    return (size_t)(point->instruction - point->function->instructions.items);
}

uint32_t point_unknown(const struct point *point, unsigned which)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + point_index(point) * UNKNOWNS_PER_INSTRUCTION + which);
}

bool point_is_live(const struct point *point, const struct location *location)
{
    uint64_t address = point->instruction->address;
    if (location->start != location->end)
        return address >= location->start && address < location->end;
    /* At a label, it may hold only for the way in from above. */
    const struct block *block = &point->function->blocks.items[point->block];
    return address == location->start &&
           (block->first != point_index(point) || address == point->function->entry);
}

bool point_distance_in_stack(const struct point *point, const struct location *location,
                             const struct value *address, int64_t *distance)
{
    struct value start = location->number == LOCATION_FRAME ? (struct value){ UNKNOWN_FRAME }
                                                            : point->state.registers[location->number];
    *distance = (int64_t)(address->constant - start.constant - (uint64_t)location->displacement);
    return start.base == address->base && !start.scale;
}

struct pointee point_local(const struct point *point, const struct value *address, uint64_t *bytes_left)
{
    struct pointee found = { 0 };
    EACH_LIVE_LOCATION(location, point) {
        int64_t distance;
        if (location->kind != LOCATION_MEMORY ||
            !point_distance_in_stack(point, location, address, &distance) ||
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

static bool is_in_image(const struct point *point, const struct value *value)
{
    const struct elf_file *file = point->binary->file;
    return value->base == UNKNOWN_IMAGE ||
           (!value->base && file->header.e_type == ET_EXEC && elf_file_segment(file, value->constant));
}

static struct pointee find_global(const struct point *point, const struct value *address)
{
    struct tracker *tracker = point->tracker;
    size_t known = tracker->globals.count;
    struct global *global = TABLE_GET(&tracker->globals, struct global, &address->constant);
    struct variable variable;
    if (tracker->globals.count > known && binary_variable(point->binary, address->constant, &variable)) {
        struct origin origin = { ORIGIN_GLOBAL, REACH_GLOBAL, .name = variable.name,
                                 .declared = variable.declared };
        global->object = (struct pointee){ variable.type, (int64_t)(address->constant - variable.start), 0,
                                           arena_copy(&tracker->locations.arena, &origin, sizeof origin) };
    }
    return pointee_moved(global->object, 0, value_stride(address));
}

struct pointee point_stated_by(const struct point *point, const struct location *location)
{
    bool says = location->kind == LOCATION_VALUE;
    if (location->kind == LOCATION_MEMORY && location->number != LOCATION_FRAME)
        says = !value_is_in_stack(&point->state.registers[location->number]) &&
               location->size == location->type->size &&
               location->number != point->tracker->isa->stack_pointer &&
               location->number != point->tracker->locations.frame_base;
    return says ? (struct pointee){ location->type, -location->displacement, 0, location->origin }
                : (struct pointee){ 0 };
}

/* One register can hold the addresses of several neighbours, each at its own distance, but its value keeps
 * one. */
static bool find_neighbour(struct point *point, const struct value *address, uint64_t size,
                           struct pointee *object, struct typed_access *access)
{
    *object = (struct pointee){ 0 };
    EACH_LIVE_LOCATION(location, point) {
        struct pointee stated = point_stated_by(point, location);
        const struct value *holder = stated.type ? &point->state.registers[location->number] : NULL;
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

bool point_object(struct point *point, const struct value *address, uint64_t size, struct pointee *object,
                  struct typed_access *access)
{
    uint64_t bytes_left;
    *object = value_is_in_stack(address)    ? point_local(point, address, &bytes_left)
              : is_in_image(point, address) ? find_global(point, address)
                                            : (struct pointee){ 0 };
    if (pointee_settle(object, size, access))
        return true;
    *object = address->pointee;
    return pointee_settle(object, size, access) || find_neighbour(point, address, size, object, access);
}

struct value point_register(const struct point *point, struct term term, uint32_t fresh)
{
    struct value value = point->state.registers[term.number];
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

struct value point_address(struct point *point, const struct memory_operand *memory)
{
    uint32_t fresh =
        point_unknown(point, FIRST_OPERAND_UNKNOWN + (unsigned)(memory - point->instruction->memory));
    struct value address = { memory->pc_relative ? UNKNOWN_IMAGE : 0,
                             .constant = (uint64_t)memory->displacement };
    if (memory->unknowable)
        return (struct value){ fresh };
    if (memory->base != ISA_NO_REGISTER)
        address = value_add(point->state.registers[memory->base], address, fresh);
    if (memory->index.kind)
        address = value_add(
            address, value_shift(point_register(point, memory->index, fresh), memory->index.shift, fresh),
            fresh);
    return address;
}

struct value point_register_plus(struct point *point, unsigned number, uint64_t offset, uint64_t stride)
{
    uint32_t fresh = point_unknown(point, FIRST_OPERAND_UNKNOWN);
    return value_add(point->state.registers[number], (struct value){ 0, stride ? fresh : 0, stride, offset },
                     fresh);
}

uint64_t point_callee(struct point *point, const char **raw_name)
{
    const struct instruction *call = point->instruction;
    const struct symtab_entry *link = NULL;
    if (call->has_target)
        link = symtab_find_sized(binary_symtab(point->binary), call->target);
    else if (call->memory_count && call->memory[0].pc_relative)
        link = binary_got_slot(point->binary, (uint64_t)call->memory[0].displacement);
    bool is_dynamic = link && (link->is_stub || !call->has_target);
    *raw_name = is_dynamic && *link->raw_name ? link->raw_name : NULL;
    return is_dynamic ? link->value : call->has_target ? call->target : 0;
}

/* Optimised code describes its calls. Unoptimised code does not, so the callee's own unit must be read. */
bool point_callee_die(struct point *point, Dwarf_Die *callee)
{
    const struct locations *locations = &point->tracker->locations;
    uint64_t after = point->instruction->address + point->instruction->length;
    const struct call_site *site = TABLE_FIND(&locations->call_sites, struct call_site, &after);
    if (site)
        *callee = site->function;
    if (locations->call_sites.count || !point->function->die.addr)
        return site && callee->addr;
    const char *name;
    struct function function;
    uint64_t target = point_callee(point, &name);
    if (!target || !function_locate(point->binary, target, &function) || function.entry != target)
        return false;
    *callee = function.die;
    return callee->addr;
}

bool point_call_returns(struct point *point)
{
    static const char *const never[] = {
        "abort",          "exit",        "_exit",         "__assert_fail",   "__stack_chk_fail",
        "_Unwind_Resume", "__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev",
    };
    const char *name;
    point_callee(point, &name);
    for (size_t i = 0; name && i < ARRAY_SIZE(never); i++)
        if (strcmp(name, never[i]) == 0)
            return false;
    Dwarf_Die callee;
    return !point_callee_die(point, &callee) || !dwarf_hasattr_integrate(&callee, DW_AT_noreturn);
}
