#include "decode/unwinder.h"

#include "base/text.h"
#include "symbols/unwind.h"

enum {
    RECENT_RULES = 1024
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

static const struct recent_rule *find_rule(const struct unwinding *walk, uint64_t pc)
{
    struct unwinder *unwinder = walk->unwinder;
    if (!unwinder->recent)
        unwinder->recent = xcalloc(RECENT_RULES, sizeof *unwinder->recent);
    struct recent_rule *recent = &unwinder->recent[(pc ^ (uint32_t)walk->pid) % RECENT_RULES];
    if (recent->pc != pc || recent->pid != walk->pid || walk->time < recent->from ||
        walk->time > recent->until) {
        const struct region *region = &resolver_ask(walk->resolver, walk->pid, pc, walk->time)->region;
        *recent = (struct recent_rule){ pc,
                                        region->from,
                                        region->until,
                                        walk->pid,
                                        region->mapping && region->mapping->executable,
                                        rule_at(unwinder, walk->symbols, walk->isa,
                                                mapping_place(region->mapping, pc)) };
    }
    return recent;
}

/* A word that was redacted leads nowhere, like one that is not in the copy. */
static uint64_t restore(const struct unwinding *walk, struct saved_register saved, uint64_t frame,
                        uint64_t present)
{
    if (saved.place != SAVED_IN_FRAME)
        return saved.place == SAVED_UNCHANGED ? present : 0;
    uint64_t at = frame + saved.offset - walk->stack_address;
    return at < walk->stack_size && walk->stack_size - at >= 8 ? isa_load(walk->stack + at, 8) : 0;
}

bool unwinding_step(struct unwinding *walk)
{
    const struct isa *isa = walk->isa;
    const struct frame_state *state = &walk->state;
    if (!walk->rule)
        walk->rule = find_rule(walk, state->pc);
    const struct unwind_rule *rule = &walk->rule->known.rule;
    uint64_t base = rule->base == isa->stack_pointer   ? state->stack_pointer
                    : rule->base == isa->frame_pointer ? state->frame_pointer
                                                       : 0;
    if (!walk->rule->known.exists || !base)
        return false;
    uint64_t frame = base + rule->offset;
    struct frame_state caller = {
        .pc = restore(walk, rule->return_address, frame, state->link) & isa->code_address_mask,
        .stack_pointer = frame,
        .frame_pointer = restore(walk, rule->frame_pointer, frame, state->frame_pointer),
    };
    if (!caller.pc)
        return false;
    /* A return address may lie past the end of its function. In some epilogues a compiler's rule is wrong,
     * and gives no address of code at all. */
    walk->rule = find_rule(walk, caller.pc - 1);
    if (walk->rule->is_code)
        walk->state = caller;
    return walk->rule->is_code;
}

bool unwinding_lacked_stack(const struct unwinding *walk)
{
    const struct known_rule *known = &walk->rule->known;
    return known->exists && (known->rule.base == walk->isa->stack_pointer || walk->state.frame_pointer);
}

uint32_t unwinder_stack_of(struct resolver *resolver, const struct access *access, uint64_t stack_pointer)
{
    const struct mapping *mapping = resolver_mapping(resolver, access->pid, stack_pointer, access->time);
    bool allocated = mapping && !text_starts_with(mapping->image->path, "[stack");
    return allocated ? access_stack(access->pid, stack_pointer) : 0;
}
