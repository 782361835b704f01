/* Following a plan with one sample's registers and stack. */
#include "decode/timer_route.h"

/* The ways that a sample does not contradict. */
struct candidates {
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
    return cells_get(cells, plan->common.return_address, address);
}

/* False if the sample contradicts the route. */
static bool route_fits(const struct route *route, struct cells *cells)
{
    for (uint32_t left = cells->has_flags ? route->conditions : 0; left; left &= left - 1)
        if (!condition_holds(__builtin_ctz(left), cells->flags))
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

static void read_last(const struct route *route, const struct cells *cells, struct reading *reading)
{
    reading->origin = route->origin;
    reading->ip = route->last_address + cells->values[CELL_BIAS];
}

static struct use read_site(const struct site *site, const struct cells *cells)
{
    struct use use = site->use;
    use.ip += cells->values[CELL_BIAS];
    use.certainty = cells_get(cells, site->address, &use.addr) ? ADDRESS_CERTAIN : ADDRESS_LOST;
    return use;
}

/* The formulas before `computed` have their cells already. */
static void read_route(const struct route *route, unsigned computed, struct cells *cells,
                       struct reading *reading)
{
    read_last(route, cells, reading);
    cells_compute(cells, route->formulas, computed, route->formula_count);
    for (unsigned i = 0; i < route->site_count; i++)
        reading->uses[reading->count++] = read_site(&route->sites[i], cells);
}

static bool has_possible_use(const struct reading *reading, const struct use *use)
{
    for (const struct use *other = reading->uses; other < reading->uses + reading->count; other++)
        if (other->ip == use->ip && other->operand == use->operand && other->distance <= 0 &&
            other->certainty != ADDRESS_LOST)
            return true;
    return false;
}

/* Adds the uses of a way that the sample may have come by. */
static void read_possible(const struct route *way, struct cells *cells, struct reading *reading)
{
    cells_compute(cells, way->formulas, 0, way->formula_count);
    for (const struct site *site = way->sites; site < way->sites + way->site_count; site++) {
        if (!site->before_join || reading->count == MAX_USES)
            continue;
        struct use use = read_site(site, cells);
        if ((use.certainty == ADDRESS_LOST && !way->loops) || has_possible_use(reading, &use))
            continue;
        if (use.certainty == ADDRESS_CERTAIN)
            use.certainty = site->is_invariant ? ADDRESS_INVARIANT : ADDRESS_POSSIBLE;
        reading->uses[reading->count++] = use;
    }
}

static struct candidates find_candidates(const struct timer_plan *plan, struct cells *cells)
{
    struct candidates candidates = { .use_memory = plan->is_open, .skip = plan->is_open };
    for (unsigned i = 0; i < plan->way_count; i++) {
        if (route_fits(&plan->ways[i], cells)) {
            candidates.list[candidates.count++] = &plan->ways[i];
            candidates.skip |= plan->ways[i].branches;
            candidates.use_memory |= plan->ways[i].origin != ORIGIN_NO_ACCESS;
        }
    }
    return candidates;
}

void timer_plan_read(const struct timer_plan *plan, uint64_t ip, struct cells *cells, struct reading *reading)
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
    struct candidates candidates = find_candidates(plan, cells);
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
