/* Following a plan with one sample's registers and stack. */
#include "decode/timer/route.h"

/* The ways that a sample does not contradict. */
struct way_candidates {
    const struct route *list[MAX_WAYS];
    unsigned count;
    bool use_memory; /* the last instruction of some way may */
    bool skip; /* some way has no instructions of its own, so nothing could ever show that it is taken */
};

bool timer_plan_return_address(const struct timer_plan *plan, uint64_t ip, struct cells *cells,
                               uint64_t *address)
{
    if (plan->common.return_address.cell == CELL_NONE)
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
}

static bool has_earlier_use(const struct timer_reading *reading, uint64_t ip, unsigned operand)
{
    for (const struct use *use = reading->uses; use < reading->uses + reading->count; use++)
        if (use->ip == ip && use->operand == operand && use->distance <= 0 && use->certainty != ADDRESS_LOST)
            return true;
    return false;
}

/* Adds the uses of a way that the sample may have come by. */
static void read_possible(const struct route *way, struct cells *cells, struct timer_reading *reading)
{
    cells_compute(cells, way->formulas, 0, way->formula_count);
    for (const struct planned_use *site = way->sites; site < way->sites + way->site_count; site++) {
        bool is_lost = !cells->valid[site->address.cell];
        if (!site->before_join || reading->count == MAX_USES || (is_lost && !way->loops) ||
            has_earlier_use(reading, site->use.ip + cells->values[CELL_BIAS], site->use.operand))
            continue;
        read_site(site, cells, reading);
        if (!is_lost)
            reading->uses[reading->count - 1].certainty =
                site->is_invariant ? ADDRESS_INVARIANT : ADDRESS_POSSIBLE;
    }
}

static void find_candidates(const struct timer_plan *plan, struct cells *cells,
                            struct way_candidates *candidates)
{
    candidates->count = 0;
    candidates->use_memory = candidates->skip = plan->is_open;
    for (unsigned i = 0; i < plan->way_count; i++) {
        const struct route *way = &plan->ways[i];
        if (route_fits(way, cells)) {
            candidates->list[candidates->count++] = way;
            candidates->skip |= way->branches || way->loops;
            candidates->use_memory |= way->origin != ORIGIN_NO_ACCESS;
        }
    }
}

void timer_plan_read(const struct timer_plan *plan, uint64_t ip, struct cells *cells,
                     struct timer_reading *reading)
{
    reading->origin = ORIGIN_UNKNOWN_INSTRUCTION;
    reading->ip = ip;
    reading->count = 0;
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
    if (reading->origin == ORIGIN_UNKNOWN_INSTRUCTION && candidates.count && !candidates.use_memory)
        reading->origin = ORIGIN_NO_ACCESS;
    for (unsigned i = 0; i < candidates.count; i++)
        if (candidates.list[i]->loops || !candidates.skip)
            read_possible(candidates.list[i], cells, reading);
}
