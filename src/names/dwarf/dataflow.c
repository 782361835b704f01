#include "names/dwarf/dataflow.h"

enum {
    MAX_ROUNDS = 64,
    MAX_CACHED_BLOCKS = 8192,   /* at 4 kB each */
    MAX_LIVE_ENTRIES = 1 << 24, /* pairs of a block and a location in it */
};

struct tracker_slot {
    struct {
        uint64_t image, entry;
    } key;
    struct tracker *tracker;
};

static uint32_t block_unknowns(const struct tracker *tracker, size_t block)
{
    return (uint32_t)(UNKNOWN_FIRST_FREE + tracker->function.instructions.count * UNKNOWNS_PER_INSTRUCTION +
                      block * UNKNOWNS_PER_STATE);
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
        point_apply_locations(point, changed);
        if (i == end)
            return;
        changed = point_execute(point);
    }
}

static bool is_entry(const struct tracker *tracker, size_t block)
{
    const struct function *function = &tracker->function;
    return function->instructions.items[function->blocks.items[block].first].address == function->entry;
}

/* For a block that no known path reaches: the entry, an exception handler, a case of an unread jump table. */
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
            VEC_EACH(next, &tracker->function.blocks.items[i].successors)
                pass_on(tracker, &point->state, *next);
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

/* What follows such a call belongs to some other path, and must not inherit this one's registers. */
static void stop_at_final_calls(struct tracker *tracker)
{
    struct point point = { tracker, tracker->binary, &tracker->function };
    VEC_EACH(instruction, &tracker->function.instructions) {
        point.instruction = instruction;
        if (instruction->flow == FLOW_CALL && !point_call_returns(&point))
            instruction->flow = FLOW_STOP;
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
    stop_at_final_calls(tracker);
    function_find_blocks(binary, &tracker->function);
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
