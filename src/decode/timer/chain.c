#include "decode/timer/chain.h"

#include "symbols/unwind.h"

enum {
    MAX_CALLERS = 8,
    RECENT_RULES = 1024,
    CHAIN_HEAD = 2, /* the user context's marker and the program counter */
};

struct known_rule {
    struct {
        uint64_t image, offset;
    } key;
    struct unwind_rule rule;
    bool exists;
};

struct recent_rule {
    uint64_t pc, from, until;
    int32_t pid;
    bool is_code;
    struct known_rule known;
};

/* The registers that lead from one frame to the next. 0 stands for unknown. */
struct frame_state {
    uint64_t pc, stack_pointer, frame_pointer, link;
};

void unwinder_free(struct unwinder *unwinder)
{
    table_free(&unwinder->rules);
    free(unwinder->recent);
}

static struct known_rule rule_at(struct unwinder *unwinder, struct symbols *symbols, const struct isa *isa,
                                 struct place place)
{
    if (!place.image)
        return (struct known_rule){ 0 };
    uint64_t key[] = { place.image->index, place.offset };
    struct known_rule *known = TABLE_FIND(&unwinder->rules, struct known_rule, key);
    if (!known) {
        known = TABLE_GET(&unwinder->rules, struct known_rule, key);
        known->exists = symbols_unwind_rule(symbols, place, isa->frame_pointer, &known->rule);
    }
    return *known;
}

static const struct recent_rule *find_rule(struct unwinder *unwinder, struct decode_worker *worker,
                                           const struct isa *isa, const struct access *sample, uint64_t pc)
{
    if (!unwinder->recent)
        unwinder->recent = xcalloc(RECENT_RULES, sizeof *unwinder->recent);
    struct recent_rule *recent = &unwinder->recent[(pc ^ (uint32_t)sample->pid) % RECENT_RULES];
    if (recent->pc != pc || recent->pid != sample->pid || sample->time < recent->from ||
        sample->time > recent->until) {
        const struct region *region = &resolver_ask(worker->resolver, sample->pid, pc, sample->time)->region;
        *recent = (struct recent_rule){ pc,
                                        region->from,
                                        region->until,
                                        sample->pid,
                                        region->mapping && region->mapping->executable,
                                        rule_at(unwinder, worker->trace->symbols, isa,
                                                mapping_place(region->mapping, pc)) };
    }
    return recent;
}

static uint64_t restore(const struct cells *cells, struct saved_register saved, uint64_t frame,
                        uint64_t present)
{
    uint64_t value = 0;
    if (saved.place == SAVED_IN_FRAME)
        cells_read_stack(cells, frame + saved.offset, 8, &value);
    return saved.place == SAVED_UNCHANGED ? present : value;
}

static bool step_out(const struct isa *isa, const struct unwind_rule *rule, const struct cells *cells,
                     struct frame_state *state)
{
    uint64_t base = rule->base == isa->stack_pointer   ? state->stack_pointer
                    : rule->base == isa->frame_pointer ? state->frame_pointer
                                                       : 0;
    uint64_t frame = base + rule->offset;
    *state = (struct frame_state){
        .pc = restore(cells, rule->return_address, frame, state->link) & isa->code_address_mask,
        .stack_pointer = frame,
        .frame_pointer = restore(cells, rule->frame_pointer, frame, state->frame_pointer),
    };
    return base && state->pc;
}

static uint64_t register_or_zero(const struct cells *cells, unsigned number)
{
    return number != ISA_NO_REGISTER && cells->valid[number] ? cells->values[number] : 0;
}

void unwinder_complete(struct unwinder *unwinder, struct decode_worker *worker, const struct isa *isa,
                       const struct cells *cells, struct access *access)
{
    uint64_t *chain = worker->chain_words + worker->chain_used - access->chain_length;
    size_t head = 0;
    while (head < access->chain_length && chain[head] >= (uint64_t)PERF_CONTEXT_MAX)
        head++;
    head = MIN(head + 1, access->chain_length);
    size_t tail = access->chain_length - head;

    /* The kernel's callers wait beyond the room for those that are found. */
    uint64_t *kernels = chain + CHAIN_HEAD + MAX_CALLERS;
    if (tail)
        memmove(kernels, chain + head, tail * sizeof *chain);
    chain[0] = PERF_CONTEXT_USER;
    chain[1] = access->ip;
    size_t count = CHAIN_HEAD;
    struct frame_state state = { access->ip, register_or_zero(cells, isa->stack_pointer),
                                 register_or_zero(cells, isa->frame_pointer),
                                 register_or_zero(cells, isa->link_register) };
    const struct recent_rule *at = find_rule(unwinder, worker, isa, access, state.pc);
    while (count < CHAIN_HEAD + MAX_CALLERS && at->known.exists &&
           step_out(isa, &at->known.rule, cells, &state)) {
        /* A return address may lie past the end of its function. In some epilogues a compiler's rule is
         * wrong, and gives no address of code at all. */
        at = find_rule(unwinder, worker, isa, access, state.pc - 1);
        if (!at->is_code || (tail && state.pc == *kernels))
            break;
        chain[count++] = state.pc;
    }
    if (tail)
        memmove(chain + count, kernels, tail * sizeof *chain);
    worker->chain_used += count + tail - access->chain_length;
    access->chain = chain;
    access->chain_length = count + tail;
}
