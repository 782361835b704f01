/* Following a plan with one sample's registers and stack. */
#include "decode/timer/route.h"

/* The ways that a sample does not contradict. */
struct way_candidates {
    const struct route *list[MAX_WAYS];
    unsigned count;
    unsigned using_memory; /* how many may, in their last instruction */
    unsigned stalling;     /* or in one that can retire with it */
    bool branches;         /* a way ends in a branch, and a misprediction stalls too */
    bool skip; /* some way has no instructions of its own, so nothing could ever show that it is taken */
};

bool timer_plan_wants_caller(const struct timer_plan *plan)
{
    return plan->common.return_address.cell != CELL_NONE;
}

bool timer_plan_return_address(const struct timer_plan *plan, uint64_t ip, struct cells *cells,
                               uint64_t *address)
{
    if (!timer_plan_wants_caller(plan))
        return false;
    cells->values[CELL_BIAS] = ip - plan->address;
    cells_compute(cells, plan->common.formulas, 0, plan->common.check_formula_count);
    bool found = cells_get(cells, plan->common.return_address, address);
    *address &= plan->isa->code_address_mask;
    return found;
}

/* False if the sample contradicts the route. */
static bool route_fits(const struct route *route, struct cells *cells)
{
    if (route->conditions & ~cells->conditions)
        return false;
    cells_compute(cells, route->formulas, 0, route->check_formula_count);
    for (unsigned i = 0; i < route->check_count; i++)
        if (!cells_pass(cells, &route->checks[i]))
            return false;
    for (unsigned i = 0; i < route->earlier_count; i++)
        if (route_fits(&route->earlier[i], cells))
            return true;
    return !route->earlier_count;
}

static void read_last(const struct route *route, const struct cells *cells, struct timer_reading *reading)
{
    reading->origin = route->origin;
    reading->ip = route->last_address + cells->values[CELL_BIAS];
}

static void read_site(const struct planned_use *site, const struct cells *cells,
                      struct timer_reading *reading)
{
    struct use *use = &reading->uses[reading->count++];
    *use = site->use;
    use->ip = site->use.ip + cells->values[CELL_BIAS];
    use->certainty = cells_get(cells, site->address, &use->addr) ? ADDRESS_CERTAIN : ADDRESS_LOST;
}

/* The formulas before `computed` have their cells already. */
static void read_route(const struct route *route, unsigned computed, struct cells *cells,
                       struct timer_reading *reading)
{
    read_last(route, cells, reading);
    cells_compute(cells, route->formulas, computed, route->formula_count);
    for (unsigned i = 0; i < route->site_count; i++)
        read_site(&route->sites[i], cells, reading);
    if (!cells_get(cells, route->thread_pointer, &reading->thread_pointer))
        reading->thread_pointer = 0;
}

static bool has_earlier_use(const struct timer_reading *reading, uint64_t ip, unsigned operand)
{
    for (const struct use *use = reading->uses; use < reading->uses + reading->count; use++)
        if (use->ip == ip && use->operand == operand && use->distance <= 0 && use->certainty != ADDRESS_LOST)
            return true;
    return false;
}

/* Adds the uses of a way that the sample may have come by. */
static void read_possible(const struct route *way, bool has_no_rival, struct cells *cells,
                          struct timer_reading *reading)
{
    cells_compute(cells, way->formulas, 0, way->formula_count);
    for (const struct planned_use *site = way->sites; site < way->sites + way->site_count; site++) {
        bool is_lost = !cells->valid[site->address.cell];
        if (!site->before_join || reading->count == MAX_USES || (is_lost && !way->loops) ||
            has_earlier_use(reading, site->use.ip + cells->values[CELL_BIAS], site->use.operand))
            continue;
        read_site(site, cells, reading);
        reading->uses[reading->count - 1].is_only_suspect = has_no_rival && !site->use.distance;
        if (!is_lost)
            reading->uses[reading->count - 1].certainty =
                site->is_invariant ? ADDRESS_INVARIANT : ADDRESS_POSSIBLE;
    }
}

static bool can_stall(const struct route *way)
{
    for (const struct planned_use *site = way->sites; site < way->sites + way->site_count; site++)
        if (site->before_join && site->use.blame && !site->use.on_stack)
            return true;
    return way->origin != ORIGIN_NO_ACCESS;
}

static void find_candidates(const struct timer_plan *plan, struct cells *cells,
                            struct way_candidates *candidates)
{
    candidates->count = 0;
    candidates->using_memory = candidates->stalling = candidates->branches = candidates->skip = plan->is_open;
    for (unsigned i = 0; i < plan->way_count; i++) {
        const struct route *way = &plan->ways[i];
        if (route_fits(way, cells)) {
            candidates->list[candidates->count++] = way;
            candidates->skip |= way->branches || way->loops;
            candidates->branches |= way->branches;
            candidates->using_memory += way->origin != ORIGIN_NO_ACCESS;
            candidates->stalling += can_stall(way);
        }
    }
}

static void read_plan(const struct timer_plan *plan, uint64_t ip, struct cells *cells,
                      struct timer_reading *reading)
{
    reading->origin = ORIGIN_UNKNOWN_INSTRUCTION;
    reading->ip = ip;
    reading->count = 0;
    reading->thread_pointer = 0;
    cells->values[CELL_BIAS] = ip - plan->address;
    uint64_t count;
    if (plan->repeating && cells_get(cells, (struct sum){ plan->isa->repeat_counter }, &count) && count) {
        read_route(plan->repeating, 0, cells, reading);
        return;
    }
    struct way_candidates candidates;
    find_candidates(plan, cells, &candidates);
    if (candidates.count == 1 && !plan->is_open) {
        read_route(candidates.list[0], 0, cells, reading);
        return;
    }
    if (!route_fits(&plan->common, cells))
        return;
    read_route(&plan->common, plan->common.check_formula_count, cells, reading);
    if (reading->origin == ORIGIN_UNKNOWN_INSTRUCTION && candidates.count && !candidates.using_memory)
        reading->origin = ORIGIN_NO_ACCESS;
    for (unsigned i = 0; i < candidates.count; i++)
        if (candidates.list[i]->loops || !candidates.skip)
            read_possible(candidates.list[i], candidates.stalling == 1 && !candidates.branches, cells,
                          reading);
}

/* The called code may have jumped on to the sampled function, so the caller gives only what the stall needs.
 */
static void read_assumed(const struct timer_plan *called, uint64_t ip, struct cells *cells,
                         struct timer_reading *reading)
{
    struct timer_reading assumed;
    read_plan(called, ip, cells, &assumed);
    for (struct use *use = assumed.uses; use < assumed.uses + assumed.count && use->blame; use++) {
        if (use->certainty != ADDRESS_CERTAIN || use->on_stack || use->distance > 0)
            continue;
        struct use *known = reading->uses;
        while (known < reading->uses + reading->count &&
               (known->ip != use->ip || known->operand != use->operand || known->distance != use->distance))
            known++;
        bool is_new = known == reading->uses + reading->count;
        if (is_new ? reading->count == MAX_USES : known->certainty != ADDRESS_LOST)
            continue;
        reading->count += is_new;
        *known = *use;
        known->certainty = ADDRESS_ASSUMED;
    }
}

static bool has_certain_use(const struct timer_reading *reading, uint64_t ip)
{
    for (const struct use *use = reading->uses; use < reading->uses + reading->count; use++)
        if (use->ip == ip && use->certainty == ADDRESS_CERTAIN)
            return true;
    return false;
}

static void read_ahead(const struct instruction *instruction, const struct cells *cells,
                       struct timer_reading *reading)
{
    const struct memory_operand *memory = instruction->memory;
    uint64_t bias = cells->values[CELL_BIAS], base, index = 0;
    unsigned cell = memory->pc_relative               ? CELL_BIAS
                    : memory->base == ISA_NO_REGISTER ? CELL_ZERO
                                                      : memory->base;
    if (reading->count == MAX_USES || !cells_get(cells, (struct sum){ cell, memory->displacement }, &base) ||
        (memory->index.kind && !cells_get(cells, (struct sum){ memory->index.number }, &index)) ||
        has_certain_use(reading, instruction->address + bias))
        return;
    if (memory->index.kind)
        index = isa_extend(index, memory->index.size, memory->index.is_signed) << memory->index.shift;
    reading->uses[reading->count++] = (struct use){ instruction->address + bias,  base + index,
                                                    MIN(memory->size, UINT8_MAX), memory->use,
                                                    .certainty = ADDRESS_AHEAD,   .distance = PATH_AFTER };
}

void timer_plan_read(const struct timer_plan *plan, const struct timer_plan *called, uint64_t ip,
                     struct cells *cells, struct timer_reading *reading)
{
    if (called && !called->assumes_call)
        plan = called;
    read_plan(plan, ip, cells, reading);
    if (called && called->assumes_call)
        read_assumed(called, ip, cells, reading);
    for (unsigned i = 0; i < plan->ahead.count; i++)
        read_ahead(plan->ahead.list[i], cells, reading);
}
