#include "record/watch/live_decoder.h"

#include "code/copied.h"
#include "record/events/plan.h"

enum {
    LEAD_BYTES = 128, /* from which a sweep has fallen into step: see code/copied.c */
};

struct live_address {
    uint64_t pid, address;
};

struct live_plan {
    struct live_address key;
    const struct timer_plan *plan;
};

/* The instructions that end and begin at an address. One that is unknown has length 0. */
struct trap_site {
    struct live_address key;
    bool has_code;
    struct instruction before, at;
};

void live_decoder_init(struct live_decoder *decoder, const struct isa *isa)
{
    *decoder = (struct live_decoder){
        .isa = isa,
        .store = { .find = processes_find_code, .context = &decoder->processes },
        .planner.program = { { isa, &decoder->store } },
        .layout = register_layout_of(isa, USER_REGISTERS),
    };
}

void live_decoder_clear(struct live_decoder *decoder)
{
    planner_free(&decoder->planner);
    processes_free(&decoder->processes);
    table_free(&decoder->plans);
    table_free(&decoder->traps);
    live_decoder_init(decoder, decoder->isa);
}

bool live_decoder_knows(const struct live_decoder *decoder, const struct recent_sample *sample)
{
    const struct live_address key = { (uint32_t)sample->pid, sample->ip };
    return sample->addr || TABLE_FIND(&decoder->plans, struct live_plan, &key);
}

void live_decoder_read(struct live_decoder *decoder, const struct recent_sample *sample,
                       struct timer_reading *reading)
{
    if (sample->addr) {
        reading->count = 1;
        reading->uses[0] = (struct use){ sample->ip, sample->addr, .blame = UINT8_MAX };
    } else {
        const struct live_address key = { (uint32_t)sample->pid, sample->ip };
        struct live_plan *known = TABLE_GET(&decoder->plans, struct live_plan, &key);
        if (!known->plan)
            known->plan = timer_plan_make(&decoder->planner, processes_place(&decoder->processes, sample->pid,
                                                                             sample->tid, sample->ip));
        const struct sample state = { .user_regs = sample->registers,
                                      .user_stack = sample->stack,
                                      .user_stack_size = sample->stack_size };
        cells_load(&decoder->cells, decoder->isa, &decoder->layout, &state);
        timer_plan_read(known->plan, NULL, sample->ip, &decoder->cells, reading);
    }
    for (unsigned i = 0; i < reading->count; i++)
        reading->uses[i].addr &= decoder->isa->data_address_mask;
}

static void read_site(const struct isa *isa, struct code code, struct trap_site *site)
{
    site->has_code = true;
    if (!isa->decode(code.bytes + code.at, code.size - code.at, code.address + code.at, &site->at))
        site->at.length = 0;
    size_t skipped = code.at - MIN(code.at, (size_t)LEAD_BYTES);
    code =
        (struct code){ code.bytes + skipped, code.size - skipped, code.at - skipped, code.address + skipped };
    if (!copied_find_stretch(isa, &code))
        return;
    for (size_t at = 0; at < code.at; at += site->before.length) {
        if (!isa->decode(code.bytes + at, code.at - at, code.address + at, &site->before)) {
            site->before.length = 0;
            return;
        }
    }
}

/* Valid until the next call. */
static const struct trap_site *site_at(struct live_decoder *decoder, const struct sample *sample,
                                       uint64_t address)
{
    const struct live_address key = { (uint32_t)sample->pid, address };
    struct trap_site *site = TABLE_GET(&decoder->traps, struct trap_site, &key);
    struct code code;
    if (!site->has_code &&
        code_at(&decoder->store, processes_place(&decoder->processes, sample->pid, sample->tid, address),
                &code))
        read_site(decoder->isa, code, site);
    return site;
}

/* As the registers are now. */
static uint64_t address_of(const struct live_decoder *decoder, const struct memory_operand *memory)
{
    const uint64_t *registers = decoder->cells.values;
    uint64_t address = (uint64_t)memory->displacement;
    if (!memory->pc_relative && memory->base != ISA_NO_REGISTER)
        address += registers[memory->base];
    if (memory->index.kind)
        address += isa_extend(registers[memory->index.number], memory->index.size, memory->index.is_signed)
                   << MAX(memory->index.shift, 0);
    return address & decoder->isa->data_address_mask;
}

/* Whether an instruction can have made a hit, which still has its word's address. If so, describes it.
 * `changed` are the registers that no longer hold what the instruction saw. Of a string instruction's two
 * operands, the one that hit is still near the word. */
static bool made_hit(const struct live_decoder *decoder, const struct instruction *instruction,
                     uint32_t changed, struct stored_hit *hit)
{
    const uint64_t word = hit->addr;
    uint64_t nearest = UINT64_MAX;
    bool found = false;
    for (unsigned i = 0; instruction->length && i < instruction->memory_count; i++) {
        const struct memory_operand *memory = &instruction->memory[i];
        uint64_t address = address_of(decoder, memory);
        bool is_exact = !memory->unknowable && memory->size && !(memory_registers(memory) & changed);
        bool overlaps = address < word + WATCHED_WORD_SIZE && word < address + memory->size;
        uint64_t distance = is_exact ? 0 : MAX(address, word) - MIN(address, word);
        if ((is_exact && !overlaps) || (found && distance >= nearest))
            continue;
        found = true;
        nearest = distance;
        hit->ip = instruction->address;
        hit->op = memory->use;
        hit->is_exact = is_exact;
        hit->addr = is_exact ? address : word;
        hit->size = is_exact ? MIN(memory->size, UINT8_MAX) : WATCHED_WORD_SIZE;
    }
    return found;
}

/* The trap is at the target of a call, a jump or a return. Of those, only a call can still be named. */
static void decode_transfer(struct live_decoder *decoder, const struct sample *sample, struct stored_hit *hit)
{
    uint64_t top = decoder->cells.stack_pointer, caller;
    hit->op = hit->addr == top ? MEMORY_WRITE : MEMORY_READ;
    if (hit->addr + sizeof caller == top || !cells_read_stack(&decoder->cells, top, sizeof caller, &caller))
        return;
    const struct instruction *call = &site_at(decoder, sample, caller)->before;
    if (call->length && call->flow == FLOW_CALL)
        hit->ip = call->address;
}

/* x86 traps after the instruction, or between two rounds of a string instruction. */
static void decode_back(struct live_decoder *decoder, const struct sample *sample,
                        const struct trap_site *site, struct stored_hit *hit)
{
    struct stored_hit earlier = *hit;
    bool follows =
        site->before.flow == FLOW_NEXT && made_hit(decoder, &site->before, site->before.written, &earlier);
    bool is_repeating =
        site->at.length && site->at.repeats && decoder->cells.values[decoder->isa->repeat_counter];
    if (follows && (earlier.is_exact || !is_repeating))
        *hit = earlier;
    else if (is_repeating)
        made_hit(decoder, &site->at, site->at.written, hit);
    else
        decode_transfer(decoder, sample, hit);
}

bool live_decoder_hit(struct live_decoder *decoder, const struct sample *sample, struct stored_hit *hit)
{
    *hit = (struct stored_hit){ sample->time, sample->ip, sample->addr, sample->cpu, WATCHED_WORD_SIZE };
    const struct trap_site *site = site_at(decoder, sample, sample->ip);
    if (!site->has_code || !sample->user_regs || sample->user_regs_abi != PERF_SAMPLE_REGS_ABI_64)
        return false;
    cells_load(&decoder->cells, decoder->isa, &decoder->layout, sample);
    if (decoder->isa == &isa_x86_64)
        decode_back(decoder, sample, site, hit);
    else
        made_hit(decoder, &site->at, 0, hit);
    return true;
}
