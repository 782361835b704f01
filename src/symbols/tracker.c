#include "symbols/tracker.h"

#include "symbols/locations.h"

enum {
    UNKNOWNS_PER_INSTRUCTION = ISA_REGISTER_LIMIT + 2 * ISA_MAX_MEMORY + 4 * ISA_MAX_EFFECTS,
    MAX_ROUNDS = 64,
    MAX_CACHED_BLOCKS = 8192,     /* at 4 kB each */
    MAX_LIVE_ENTRIES = 1 << 24,   /* pairs of a block and a location in it */
    UNDECLARED_OBJECT_BYTES = 64, /* what a callee is taken to change, of a temporary that it was given */
};

struct block_facts {
    struct state state; /* at its start */
    VEC(const struct location *) locations;
    bool is_reached, is_pending;
    bool has_frame_rule;
    unsigned frame_register;
    int64_t frame_displacement;
};

/* Stack memory whose address went where the tracker does not follow. */
struct escape {
    struct {
        uint64_t base, constant;
    } key;
    uint64_t size;
};

struct global {
    uint64_t key; /* a linked address */
    struct pointee object;
};

struct tracker {
    struct binary *binary;
    const struct isa *isa;
    enum language language;
    struct function function;
    struct locations locations;
    struct block_facts *blocks;
    struct origin *origins; /* of what each instruction loads or is returned: ISA_MAX_MEMORY for each */
    struct table escapes, globals;
};

struct tracker_slot {
    struct {
        uint64_t image, entry;
    } key;
    struct tracker *tracker;
};

static size_t instruction_index(const struct point *point)
{
    return (size_t)(point->instruction - point->function->instructions.items);
}

static uint32_t instruction_unknown(const struct point *point, unsigned which)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + instruction_index(point) * UNKNOWNS_PER_INSTRUCTION + which);
}

static uint32_t block_unknowns(const struct tracker *tracker, size_t block)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + tracker->function.instructions.count * UNKNOWNS_PER_INSTRUCTION +
                      block * UNKNOWNS_PER_STATE);
}

static bool is_live(const struct point *point, const struct location *location)
{
    uint64_t address = point->instruction->address;
    if (location->start != location->end)
        return address >= location->start && address < location->end;
    /* At a label, it may hold only for the way in from above. */
    const struct block *block = &point->function->blocks.items[point->block];
    return address == location->start &&
           (block->first != instruction_index(point) || address == point->function->entry);
}

#define EACH_LIVE_LOCATION(location, point)                               \
    VEC_EACH(entry_, &(point)->tracker->blocks[(point)->block].locations) \
        for (const struct location *location = *entry_; location && is_live(point, location); location = NULL)

/* How far an address lies past the start of a location in the stack. */
static bool distance_in_stack(const struct point *point, const struct location *location,
                              const struct value *address, int64_t *distance)
{
    struct value start = location->number == LOCATION_FRAME ? (struct value){ UNKNOWN_FRAME }
                                                            : point->state.registers[location->number];
    *distance = (int64_t)(address->constant - start.constant - (uint64_t)location->displacement);
    return start.base == address->base && !start.scale;
}

/* The variable at an address in the stack, and how many of its bytes are left from there. */
static struct pointee find_local(const struct point *point, const struct value *address, uint64_t *bytes_left)
{
    struct pointee found = { 0 };
    EACH_LIVE_LOCATION(location, point) {
        int64_t distance;
        if (location->kind != LOCATION_MEMORY || !distance_in_stack(point, location, address, &distance) ||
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

/* What a location says of the value in its register, if anything. */
static struct pointee stated_by(const struct point *point, const struct location *location)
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
        struct pointee stated = stated_by(point, location);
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
    *object = value_is_in_stack(address)    ? find_local(point, address, &bytes_left)
              : is_in_image(point, address) ? find_global(point, address)
                                            : (struct pointee){ 0 };
    if (pointee_settle(object, size, access))
        return true;
    *object = address->pointee;
    return pointee_settle(object, size, access) || find_neighbour(point, address, size, object, access);
}

static struct value read_register(const struct point *point, struct term term, uint32_t fresh)
{
    struct value value = point->state.registers[term.number];
    if (term.size == 8)
        return value;
    if (value_is_constant(&value))
        return (struct value){ .constant = isa_extend(value.constant, term.size, term.is_signed) };
    /* An index of 32 bits is taken not to overflow. */
    if (term.size < 4 || value_is_in_stack(&value) || value.base == UNKNOWN_IMAGE)
        return (struct value){ fresh };
    value.pointee = (struct pointee){ 0 };
    return value;
}

static struct value shifted(struct value value, int shift, uint32_t fresh)
{
    return shift < 0 ? (struct value){ fresh } : value_multiply(value, UINT64_C(1) << shift, fresh);
}

struct value point_address(struct point *point, const struct memory_operand *memory)
{
    uint32_t fresh =
        instruction_unknown(point, ISA_REGISTER_LIMIT + (unsigned)(memory - point->instruction->memory));
    struct value address = { memory->pc_relative ? UNKNOWN_IMAGE : 0,
                             .constant = (uint64_t)memory->displacement };
    if (memory->unknowable)
        return (struct value){ fresh };
    if (memory->base != ISA_NO_REGISTER)
        address = value_add(point->state.registers[memory->base], address, fresh);
    if (memory->index.kind)
        address = value_add(
            address, shifted(read_register(point, memory->index, fresh), memory->index.shift, fresh), fresh);
    return address;
}

struct value point_register_plus(struct point *point, unsigned number, uint64_t offset, uint64_t stride)
{
    uint32_t fresh = instruction_unknown(point, ISA_REGISTER_LIMIT);
    return value_add(point->state.registers[number], (struct value){ 0, stride ? fresh : 0, stride, offset },
                     fresh);
}

/* What the pointer at an address is declared to point to. */
static struct pointee declared_content(struct point *point, const struct value *address,
                                       struct origin *origin)
{
    int64_t distance;
    EACH_LIVE_LOCATION(location, point)
        if (location->kind == LOCATION_INDIRECT && distance_in_stack(point, location, address, &distance) &&
            !distance)
            return (struct pointee){ location->type, 0, 0, location->origin };
    struct pointee from;
    struct typed_access access;
    const struct type *type =
        point_object(point, address, 8, &from, &access) ? type_pointee_at(access.type, access.offset) : NULL;
    if (!type)
        return (struct pointee){ 0 };
    bool is_variable = from.origin && from.origin->reach != REACH_POINTER && type_is_scalar(from.type);
    if (is_variable && from.origin->as_pointer)
        return (struct pointee){ type, 0, 0, from.origin->as_pointer };
    *origin = (struct origin){ ORIGIN_LOAD, REACH_POINTER, .from = from };
    return (struct pointee){ type, 0, 0, origin };
}

static struct origin *origin_for(const struct point *point, struct term term)
{
    return &point->tracker->origins[instruction_index(point) * ISA_MAX_MEMORY + (term.number || term.value)];
}

static struct value term_address(struct point *point, struct term term, uint32_t fresh)
{
    return value_add(point_address(point, &point->instruction->memory[term.number]),
                     (struct value){ .constant = (uint64_t)term.value }, fresh);
}

static struct value load(struct point *point, struct term term, uint32_t fresh)
{
    struct value address = term_address(point, term, fresh), loaded = { fresh };
    if (term.size != 8)
        return loaded;
    const struct symtab_entry *got = address.base == UNKNOWN_IMAGE && !address.scale
                                         ? binary_got_slot(point->binary, address.constant)
                                         : NULL;
    if (got)
        return got->value ? (struct value){ UNKNOWN_IMAGE, .constant = got->value } : loaded;
    const struct slot *slot =
        address.scale ? NULL : state_slot(&point->state, address.base, address.constant);
    if (slot)
        loaded = slot->value;
    pointee_learn(&loaded.pointee, declared_content(point, &address, origin_for(point, term)));
    return loaded;
}

static struct value read_term(struct point *point, struct term term, uint32_t fresh)
{
    struct value value = { term.kind == TERM_ADDRESS ? UNKNOWN_IMAGE : 0, .constant = (uint64_t)term.value };
    if (term.kind == TERM_REGISTER)
        value = read_register(point, term, fresh);
    else if (term.kind == TERM_MEMORY)
        value = load(point, term, fresh);
    return shifted(value, term.shift, fresh);
}

static struct value evaluate(struct point *point, const struct effect *effect)
{
    uint32_t fresh = instruction_unknown(point, ISA_REGISTER_LIMIT + 2 * ISA_MAX_MEMORY +
                                                    4 * (unsigned)(effect - point->instruction->effects));
    struct value result = value_operate(effect->operation, read_term(point, effect->left, fresh),
                                        read_term(point, effect->right, fresh + 1), fresh + 2);
    if (effect->addend.kind)
        result = value_add(result, read_term(point, effect->addend, fresh + 3), fresh + 2);
    if (effect->target.size < 8)
        result.pointee = (struct pointee){ 0 };
    return result;
}

static uint64_t reach_in_stack(const struct point *point, const struct value *address)
{
    uint64_t bytes_left;
    return find_local(point, address, &bytes_left).type ? bytes_left : UNDECLARED_OBJECT_BYTES;
}

static void note_escape(struct point *point, const struct value *value)
{
    const uint64_t key[] = { value->base, value->constant };
    if (value_is_in_stack(value))
        TABLE_GET(&point->tracker->escapes, struct escape, key)->size = reach_in_stack(point, value);
}

static void forget_written(struct point *point, const struct memory_operand *memory,
                           const struct value *address)
{
    bool is_exact = !address->scale && memory->size && !point->instruction->repeats;
    if (value_is_in_stack(address))
        state_forget(&point->state, address->base, address->constant,
                     is_exact ? memory->size : reach_in_stack(point, address));
    else
        state_forget_outside_stack(&point->state);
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
static bool find_callee(struct point *point, Dwarf_Die *callee)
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

static struct pointee call_result(struct point *point)
{
    struct tracker *tracker = point->tracker;
    Dwarf_Die callee;
    const struct type *type =
        find_callee(point, &callee) ? type_of_die(tracker->binary->types, &callee, tracker->language) : NULL;
    if (!type || !(type = type_pointee(type)))
        return (struct pointee){ 0 };
    struct origin *origin = &tracker->origins[instruction_index(point) * ISA_MAX_MEMORY + 1];
    *origin = (struct origin){ ORIGIN_RESULT, REACH_POINTER, .die = callee };
    return (struct pointee){ type, 0, 0, origin };
}

static uint32_t make_call(struct point *point)
{
    const struct isa *isa = point->tracker->isa;
    struct state *state = &point->state;
    uint32_t frame = register_bit(isa->stack_pointer) | register_bit(isa->frame_pointer);
    uint32_t clobbers = (point->tracker->language == LANGUAGE_GO ? UINT32_MAX : isa->call_clobbers) & ~frame;
    struct pointee result = call_result(point);
    for (unsigned number = 0; number < isa->register_count; number++)
        if (clobbers & register_bit(number))
            note_escape(point, &state->registers[number]);
    TABLE_EACH(struct escape, escape, &point->tracker->escapes)
        state_forget(state, (uint32_t)escape->key.base, escape->key.constant, escape->size);
    state_forget_outside_stack(state);
    for (unsigned number = 0; number < isa->register_count; number++)
        if (clobbers & register_bit(number))
            state->registers[number] = (struct value){ instruction_unknown(point, number) };
    state->registers[isa->result_register].pointee = result;
    return clobbers;
}

static void store(struct point *point, struct term target, const struct value *address, struct value value)
{
    if (target.size != 8)
        return;
    note_escape(point, &value);
    state_store(&point->state, address, value);
    state_learn(&point->state, value, declared_content(point, address, origin_for(point, target)));
}

/* Returns the registers that changed. */
static uint32_t execute(struct point *point)
{
    const struct instruction *instruction = point->instruction;
    if (instruction->flow == FLOW_CALL)
        return make_call(point);
    struct value results[ISA_MAX_EFFECTS], targets[ISA_MAX_EFFECTS];
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        results[i] = evaluate(point, &instruction->effects[i]);
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            targets[i] = term_address(point, instruction->effects[i].target,
                                      instruction_unknown(point, ISA_REGISTER_LIMIT));
    }
    for (const struct memory_operand *memory = instruction->memory;
         memory < instruction->memory + instruction->memory_count; memory++) {
        if (memory->use & MEMORY_WRITE) {
            struct value address = point_address(point, memory);
            forget_written(point, memory, &address);
        }
    }
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_MEMORY)
            store(point, instruction->effects[i].target, &targets[i], results[i]);
    for (unsigned number = 0; number < ISA_REGISTER_LIMIT; number++)
        if (instruction->written & register_bit(number))
            point->state.registers[number] = (struct value){ instruction_unknown(point, number) };
    for (unsigned i = 0; i < instruction->effect_count; i++)
        if (instruction->effects[i].target.kind == TERM_REGISTER)
            point->state.registers[instruction->effects[i].target.number] = results[i];
    return instruction->written;
}

static void apply_locations(struct point *point, uint32_t changed)
{
    struct state *state = &point->state;
    uint32_t learnt = 0;
    EACH_LIVE_LOCATION(location, point) {
        bool begins = location->start == point->instruction->address || changed == UINT32_MAX;
        if (location->kind == LOCATION_ENTRY_VALUE && begins)
            state_learn(state,
                        (struct value){ UNKNOWN_ENTRY + location->number,
                                        .constant = (uint64_t)location->displacement },
                        (struct pointee){ location->type, 0, 0, location->origin });
        struct pointee stated = begins || changed & register_bit(location->number)
                                    ? stated_by(point, location)
                                    : (struct pointee){ 0 };
        if (!stated.type || location->number == point->tracker->isa->stack_pointer ||
            value_is_constant(&state->registers[location->number]))
            continue;
        state_learn(state, state->registers[location->number], stated);
        pointee_learn(&state->registers[location->number].pointee, stated);
        learnt |= register_bit(location->number);
    }
    /* Code that casts one pointer to several types, and picks one later, leaves no way to tell which. */
    if (learnt)
        EACH_LIVE_LOCATION(location, point) {
            struct pointee stated =
                learnt & register_bit(location->number) ? stated_by(point, location) : (struct pointee){ 0 };
            if (stated.type && pointee_contradicts(&state->registers[location->number].pointee, &stated))
                state->registers[location->number].pointee = (struct pointee){ 0 };
        }
}

/* Runs a block from its start, up to the instruction `end` or past its last. */
static void run_block(struct tracker *tracker, size_t index, size_t end, struct point *point)
{
    const struct block *block = &tracker->function.blocks.items[index];
    const struct block_facts *facts = &tracker->blocks[index];
    point->tracker = tracker;
    point->binary = tracker->binary;
    point->function = &tracker->function;
    point->block = index;
    point->state = facts->state;
    if (facts->has_frame_rule)
        point->state.registers[facts->frame_register] =
            (struct value){ UNKNOWN_FRAME, .constant = 0 - (uint64_t)facts->frame_displacement };
    uint32_t changed = UINT32_MAX;
    for (size_t i = block->first; i < block->first + block->count; i++) {
        point->instruction = &tracker->function.instructions.items[i];
        apply_locations(point, changed);
        if (i == end)
            return;
        changed = execute(point);
    }
}

static bool is_entry(const struct tracker *tracker, size_t block)
{
    const struct function *function = &tracker->function;
    return function->instructions.items[function->blocks.items[block].first].address == function->entry;
}

/* For a block that no known path reaches: the entry, a case of a jump table, an exception handler. */
static void seed_block(struct tracker *tracker, size_t index)
{
    struct block_facts *facts = &tracker->blocks[index];
    facts->state = (struct state){ 0 };
    for (uint32_t i = 0; i < ISA_REGISTER_LIMIT; i++)
        facts->state.registers[i].base =
            is_entry(tracker, index) ? UNKNOWN_ENTRY + i : block_unknowns(tracker, index) + 2 * i;
    facts->state.registers[tracker->isa->stack_pointer].base |= UNKNOWN_STACK;
    facts->is_reached = facts->is_pending = true;
}

static void pass_on(struct tracker *tracker, struct state *state, size_t index)
{
    struct block_facts *facts = &tracker->blocks[index];
    bool is_meeting = tracker->function.blocks.items[index].predecessor_count > 1 || is_entry(tracker, index);
    if (facts->is_reached && is_meeting) {
        facts->is_pending |= state_join(&facts->state, state, block_unknowns(tracker, index));
    } else if (!facts->is_reached || !state_equal(&facts->state, state)) {
        facts->state = *state;
        facts->is_reached = facts->is_pending = true;
    }
}

/* False if the states were still changing when the rounds ran out. */
static bool settle(struct tracker *tracker, struct point *point)
{
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        bool ran = false;
        for (size_t i = 0; i < tracker->function.blocks.count; i++) {
            if (!tracker->blocks[i].is_pending)
                continue;
            tracker->blocks[i].is_pending = false;
            ran = true;
            run_block(tracker, i, SIZE_MAX, point);
            const struct block *block = &tracker->function.blocks.items[i];
            for (unsigned next = 0; next < block->successor_count; next++)
                pass_on(tracker, &point->state, block->successors[next]);
        }
        if (!ran)
            return true;
    }
    return false;
}

static void analyse(struct tracker *tracker, struct point *point)
{
    size_t count = tracker->function.blocks.count;
    for (size_t i = 0; i < count; i++)
        if (is_entry(tracker, i) || !tracker->function.blocks.items[i].predecessor_count)
            seed_block(tracker, i);
    bool is_settled = settle(tracker, point);
    for (size_t i = 0; i < count; i++)
        if (!is_settled || !tracker->blocks[i].is_reached)
            seed_block(tracker, i);
}

static void prepare_blocks(struct tracker *tracker)
{
    const struct function *function = &tracker->function;
    tracker->blocks = xcalloc(function->blocks.count + 1, sizeof *tracker->blocks);
    tracker->origins = xcalloc(function->instructions.count * ISA_MAX_MEMORY + 1, sizeof *tracker->origins);
    for (size_t i = 0; i < function->blocks.count; i++) {
        struct block_facts *facts = &tracker->blocks[i];
        facts->has_frame_rule = frame_address_rule(
            tracker->binary, function->instructions.items[function->blocks.items[i].first].address,
            &facts->frame_register, &facts->frame_displacement);
    }
    size_t entries = 0;
    VEC_EACH(location, &tracker->locations.list) {
        size_t first = function_instruction_at(function, location->start);
        size_t end = MAX(function_instruction_at(function, location->end) + 1, first + 1);
        for (size_t i = function_block_of(function, first);
             i < function->blocks.count && function->blocks.items[i].first < end &&
             entries++ < MAX_LIVE_ENTRIES;
             i++)
            VEC_PUSH(&tracker->blocks[i].locations, location);
    }
}

static struct tracker *tracker_new(struct binary *binary, const struct isa *isa,
                                   const struct function *function)
{
    struct tracker *tracker = xcalloc(1, sizeof *tracker);
    *tracker = (struct tracker){ binary, isa, .function = *function };
    function_decode(binary, isa, &tracker->function);
    if (function->die.addr) {
        tracker->language = die_language(&tracker->function.die);
        locations_read(&tracker->locations, binary, &tracker->function.die);
    }
    prepare_blocks(tracker);
    return tracker;
}

void trackers_free(struct symbols *symbols)
{
    TABLE_EACH(struct tracker_slot, slot, &symbols->trackers) {
        struct tracker *tracker = slot->tracker;
        for (size_t i = 0; i < tracker->function.blocks.count; i++)
            VEC_FREE(&tracker->blocks[i].locations);
        free(tracker->blocks);
        free(tracker->origins);
        table_free(&tracker->escapes);
        table_free(&tracker->globals);
        locations_free(&tracker->locations);
        function_free(&tracker->function);
        free(tracker);
    }
    table_free(&symbols->trackers);
    symbols->tracked_blocks = 0;
}

bool tracker_seek(struct binary *binary, uint64_t address, struct point *point)
{
    struct symbols *symbols = binary->symbols;
    struct function function;
    if (!binary_isa(binary) || !function_locate(binary, address, &function))
        return false;
    const uint64_t key[] = { binary->image->index, function.entry };
    struct tracker_slot *slot = TABLE_FIND(&symbols->trackers, struct tracker_slot, key);
    if (!slot) {
        if (symbols->tracked_blocks > MAX_CACHED_BLOCKS)
            trackers_free(symbols);
        slot = TABLE_GET(&symbols->trackers, struct tracker_slot, key);
        slot->tracker = tracker_new(binary, binary_isa(binary), &function);
        symbols->tracked_blocks += slot->tracker->function.blocks.count + 1;
        analyse(slot->tracker, point);
    }
    const struct function *decoded = &slot->tracker->function;
    size_t index = function_instruction_at(decoded, address);
    if (index == decoded->instructions.count || decoded->instructions.items[index].address > address)
        return false;
    run_block(slot->tracker, function_block_of(decoded, index), index, point);
    return true;
}
