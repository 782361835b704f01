#include "decode/timer_plan.h"

enum {
    MAX_ROUTE_CHECKS = 12
};

struct site {
    struct use use; /* with `ip` as linked, and without `addr` */
    struct sum address;
    bool before_join;
    bool is_invariant; /* in the loop that begins at the join */
};

/* One way by which a sample may have come to its address. */
struct route {
    const struct formula *formulas; /* first those that the checks need */
    const struct check *checks;
    const struct site *sites; /* the nearest first */
    uint8_t formula_count, check_formula_count, check_count, site_count;
    uint32_t conditions;
    struct sum return_address;
    enum access_origin origin; /* as in struct reading */
    uint64_t last_address;     /* of the sampled instruction, as linked */
    bool loops;
};

struct timer_plan {
    const struct isa *isa;
    uint64_t address;    /* as linked */
    struct route common; /* what holds on all ways */
    struct route *ways;  /* into the nearest join */
    unsigned way_count;
    bool is_open;            /* there are other ways too */
    struct route *repeating; /* for a string instruction under way */
};

/* What a route is made of. */
struct draft {
    uint64_t address; /* of the sample, as linked */
    struct path path;
    bool is_repeating;
    unsigned common_count; /* of the steps before the sample, those after the join */
    uint32_t loop_written; /* the registers that change in the loop */
};

static struct site make_site(const struct planner *planner, const struct draft *draft,
                             const struct visit *visit)
{
    const struct instruction *instruction = visit->instruction;
    const struct memory_operand *memory = &instruction->memory[visit->operand];
    const struct path *path = &draft->path;
    const struct step *step =
        visit->distance > 0 ? &path->after[visit->distance - 1] : &path->before[-visit->distance];
    uint32_t registers =
        register_bit(memory->base) | (memory->index.kind ? register_bit(memory->index.number) : 0);
    /* A string instruction that is not under way may have nothing to do. */
    bool is_idle = instruction->repeats && !draft->is_repeating;
    return (struct site){
        .use = {
            .ip = instruction->address,
            .size = MIN(memory->size, UINT8_MAX),
            .op = memory->use,
            .operand = visit->operand,
            .distance = visit->distance - draft->is_repeating,
            .on_stack = visit->on_stack,
.in_other_function = step->function != path->after[0].function,
        },
        .address = is_idle ? (struct sum){ CELL_NONE } : solver_find(&planner->solver, visit->address),
        .before_join = -visit->distance >= (int)draft->common_count,
        .is_invariant = visit->address.node <= NODE_BIAS || !(registers & draft->loop_written),
    };
}

/* What ran comes before what will run. */
static unsigned rank(int distance)
{
    return distance > 0 ? 4 * distance : -distance;
}

static int compare_sites(const void *left, const void *right)
{
    const struct use *a = left, *b = right;
    if (a->distance == b->distance)
        return COMPARE(a->operand, b->operand);
    return rank(a->distance) != rank(b->distance) ? COMPARE(rank(a->distance), rank(b->distance))
                                                  : COMPARE(a->distance, b->distance);
}

static bool is_solved(const struct site *site)
{
    return site->address.cell != CELL_NONE;
}

/* In a loop a path meets an instruction twice. The meeting that counts is the last before the sample. */
static bool is_repetition(const struct site *site, const struct site *sites, size_t count)
{
    for (const struct site *other = sites; other < sites + count; other++)
        if (other->use.ip == site->use.ip && other->use.operand == site->use.operand && is_solved(other) &&
            other->use.distance <= 0 && (site->use.distance > 0 || other->use.distance > site->use.distance))
            return true;
    return false;
}

static bool is_worth_a_site(const struct draft *draft, const struct visit *visit)
{
    if (visit->distance == draft->is_repeating)
        return !visit->on_stack || !visit->operand;
    return !visit->on_stack && !visit->instruction->repeats &&
           !visit->instruction->memory[visit->operand].unknowable;
}

static void choose_sites(struct planner *planner, const struct draft *draft, struct route *route)
{
    struct site all[(PATH_BEFORE + PATH_AFTER) * ISA_MAX_MEMORY], chosen[MAX_ROUTE_SITES];
    size_t count = 0;
    VEC_EACH(visit, &planner->model.visits)
        if (is_worth_a_site(draft, visit))
            all[count++] = make_site(planner, draft, visit);
    sort(all, count, sizeof *all, compare_sites);
    for (size_t i = 0; i < count && route->site_count < MAX_ROUTE_SITES; i++) {
        if (is_repetition(&all[i], all, count))
            continue;
        chosen[route->site_count] = all[i];
        chosen[route->site_count++].address = solver_need(&planner->solver, all[i].address);
    }
    route->sites = arena_copy(&planner->program.arena, chosen, route->site_count * sizeof *chosen);
}

static void choose_checks(struct planner *planner, struct route *route)
{
    struct solver *solver = &planner->solver;
    route->check_count = MIN(solver->checks.count, MAX_ROUTE_CHECKS);
    struct check *checks = ARENA_NEW(&planner->program.arena, struct check, route->check_count);
    for (size_t i = 0; i < route->check_count; i++) {
        checks[i] = solver->checks.items[i];
        checks[i].left = solver_need(solver, checks[i].left);
        checks[i].right = solver_need(solver, checks[i].right);
    }
    route->checks = checks;
}

static struct route make_route(struct planner *planner, const struct draft *draft)
{
    const struct path *path = &draft->path;
    struct solver *solver = &planner->solver;
    model_build(&planner->model, &planner->program, path);
    solver_run(solver, &planner->model, planner->program.isa);

    const struct instruction *last =
        draft->is_repeating ? path->after[0].instruction : path->before[0].instruction;
    struct route route = {
        .conditions = planner->program.isa->condition_holds ? planner->model.conditions : 0,
        .return_address.cell = CELL_NONE,
        .origin = !last                ? ORIGIN_UNKNOWN_INSTRUCTION
                  : last->memory_count ? ORIGIN_REGISTERS
                                       : ORIGIN_NO_ACCESS,
        .last_address = last ? last->address : draft->address,
    };
    if (path->reaches_entry && path->before_count < PATH_NEAR)
        route.return_address = solver_need(solver, solver_find(solver, planner->model.return_address));
    choose_checks(planner, &route);
    route.check_formula_count = solver->needed.count;
    choose_sites(planner, draft, &route);
    route.formula_count = solver->needed.count;
    route.formulas = arena_copy(&planner->program.arena, solver->needed.items,
                                solver->needed.count * sizeof(struct formula));
    return route;
}

static void add_ways(struct planner *planner, struct timer_plan *plan, const struct path *common,
                     const struct position *join)
{
    struct program *program = &planner->program;
    struct ways ways;
    path_ways(program, join, &ways);
    plan->is_open = ways.is_open;
    plan->ways = ARENA_NEW(&program->arena, struct route, ways.count);
    for (unsigned i = 0; i < ways.count; i++) {
        /* Among ways that cannot all be tested, only a loop's says anything. */
        if (ways.is_open && !ways.loops[i])
            continue;
        struct draft draft = { .path = *common,
                               .common_count = common->before_count,
                               .loop_written = UINT32_MAX };
        struct gap loop;
        if (ways.loops[i] && function_loop(join->function, join->function->block_of[join->index], &loop))
            draft.loop_written = loop.written;
        path_add_before(program, &draft.path, &ways.list[i]);
        path_go_back(program, &draft.path, &ways.list[i]);
        draft.path.reaches_entry = false;
        path_cross_gaps(program, &draft.path, ways.list[i]);
        plan->ways[plan->way_count] = make_route(planner, &draft);
        plan->ways[plan->way_count++].loops = ways.loops[i];
    }
}

static struct timer_plan *new_plan(struct planner *planner, const struct path *path)
{
    struct timer_plan *plan = ARENA_NEW(&planner->program.arena, struct timer_plan, 1);
    plan->isa = planner->program.isa;
    plan->address = path->after[0].instruction->address;
    if (path->after[0].instruction->repeats) {
        struct draft draft = { .path = { .after[0] = path->after[0], .after_count = 1 },
                               .is_repeating = true };
        plan->repeating = ARENA_NEW(&planner->program.arena, struct route, 1);
        *plan->repeating = make_route(planner, &draft);
    }
    return plan;
}

static const struct timer_plan *plan_position(struct planner *planner, struct position position)
{
    struct program *program = &planner->program;
    struct draft draft = { .common_count = PATH_BEFORE };
    path_go_forward(program, &draft.path, position);
    path_go_back(program, &draft.path, &position);
    struct timer_plan *plan = new_plan(planner, &draft.path);
    if (draft.path.before_count < PATH_NEAR)
        add_ways(planner, plan, &draft.path, &position);
    path_cross_gaps(program, &draft.path, position);
    draft.address = plan->address;
    plan->common = make_route(planner, &draft);
    return plan;
}

static const struct timer_plan *plan_without_code(struct planner *planner, enum access_origin origin)
{
    struct timer_plan *plan = ARENA_NEW(&planner->program.arena, struct timer_plan, 1);
    plan->common = (struct route){ .origin = origin, .return_address.cell = CELL_NONE };
    return plan;
}

const struct timer_plan *timer_plan_make(struct planner *planner, struct place place)
{
    struct position position = { 0 };
    position.function = program_function(&planner->program, place, &position.index);
    if (position.function)
        return plan_position(planner, position);

    struct code code;
    if (!symbols_code(planner->program.symbols, place, &code))
        return plan_without_code(planner, ORIGIN_NO_BINARY);
    struct draft draft = { .common_count = PATH_BEFORE };
    path_read_forward(&planner->program, &draft.path, &code);
    if (!draft.path.after_count)
        return plan_without_code(planner, ORIGIN_UNKNOWN_INSTRUCTION);
    struct timer_plan *plan = new_plan(planner, &draft.path);
    draft.address = plan->address;
    plan->common = make_route(planner, &draft);
    return plan;
}

const struct timer_plan *timer_plan_make_called(struct planner *planner, struct place place,
                                                struct place return_place)
{
    struct program *program = &planner->program;
    struct position position = { .depth = 1 };
    uint32_t next;
    struct function *caller = program_function(program, return_place, &next);
    position.function = program_function(program, place, &position.index);
    if (!caller || !next || !position.function)
        return NULL;
    const struct instruction *call = program_instruction(program, caller, next - 1);
    if (call->flow != FLOW_CALL || program_callee(program, caller, call) != position.function)
        return NULL;
    position.calls[0].function = caller;
    position.calls[0].index = next - 1;
    return plan_position(planner, position);
}

void planner_free(struct planner *planner)
{
    program_free(&planner->program);
    model_free(&planner->model);
    solver_free(&planner->solver);
}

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
static bool route_fits(const struct timer_plan *plan, const struct route *route, struct cells *cells)
{
    for (uint32_t left = cells->has_flags ? route->conditions : 0; left; left &= left - 1)
        if (!plan->isa->condition_holds(__builtin_ctz(left), cells->flags))
            return false;
    cells_compute(cells, route->formulas, 0, route->check_formula_count);
    for (unsigned i = 0; i < route->check_count; i++) {
        const struct check *check = &route->checks[i];
        uint64_t left, right;
        if (cells_get(cells, check->left, &left) && cells_get(cells, check->right, &right) &&
            (left ^ right) & check->mask)
            return false;
    }
    return true;
}

static void read_last(const struct route *route, const struct cells *cells, struct reading *reading)
{
    reading->origin = route->origin;
    reading->ip = route->last_address + cells->values[CELL_BIAS];
}

static struct use *read_site(const struct site *site, const struct cells *cells, struct reading *reading)
{
    struct use *use = &reading->uses[reading->count++];
    *use = site->use;
    use->ip += cells->values[CELL_BIAS];
    use->certainty = cells_get(cells, site->address, &use->addr) ? ADDRESS_CERTAIN : ADDRESS_LOST;
    return use;
}

/* The formulas before `computed` have their cells already. */
static void read_route(const struct route *route, unsigned computed, struct cells *cells,
                       struct reading *reading)
{
    cells_compute(cells, route->formulas, computed, route->formula_count);
    for (unsigned i = 0; i < route->site_count; i++)
        read_site(&route->sites[i], cells, reading);
}

/* Adds the end of the loop's last round, although this round may be its first. */
static void read_last_round(const struct route *loop, struct cells *cells, struct reading *reading)
{
    cells_compute(cells, loop->formulas, 0, loop->formula_count);
    for (const struct site *site = loop->sites; site < loop->sites + loop->site_count; site++) {
        struct use *use = site->before_join ? read_site(site, cells, reading) : NULL;
        if (use && use->certainty == ADDRESS_CERTAIN)
            use->certainty = site->is_invariant ? ADDRESS_INVARIANT : ADDRESS_LIKELY;
    }
}

/* The ways that a sample does not contradict. */
struct verdict {
    const struct route *last, *loop;
    unsigned count, loop_count;
    bool any_uses_memory;
};

static struct verdict judge_ways(const struct timer_plan *plan, struct cells *cells)
{
    struct verdict verdict = { .any_uses_memory = plan->is_open };
    for (const struct route *way = plan->ways; way && way < plan->ways + plan->way_count; way++) {
        if (!route_fits(plan, way, cells))
            continue;
        verdict.last = way;
        verdict.count++;
        verdict.any_uses_memory |= way->origin != ORIGIN_NO_ACCESS;
        if (way->loops) {
            verdict.loop = way;
            verdict.loop_count++;
        }
    }
    return verdict;
}

static void read_undecided(const struct timer_plan *plan, const struct verdict *verdict, struct cells *cells,
                           struct reading *reading)
{
    const struct route *common = &plan->common, *loop = verdict->loop_count == 1 ? verdict->loop : NULL;
    if (!route_fits(plan, common, cells))
        return;
    bool at_join = common->origin == ORIGIN_UNKNOWN_INSTRUCTION;
    read_last(common, cells, reading);
    if (at_join && verdict->count && !verdict->any_uses_memory)
        read_last(loop ? loop : verdict->last, cells, reading);
    if (at_join && loop) {
        if (loop->origin == ORIGIN_REGISTERS)
            read_last(loop, cells, reading);
        read_last_round(loop, cells, reading);
        read_route(common, 0, cells, reading);
        return;
    }
    read_route(common, common->check_formula_count, cells, reading);
    if (loop)
        read_last_round(loop, cells, reading);
}

void timer_plan_read(const struct timer_plan *plan, uint64_t ip, struct cells *cells, struct reading *reading)
{
    reading->origin = ORIGIN_UNKNOWN_INSTRUCTION;
    reading->ip = ip;
    reading->count = 0;
    cells->values[CELL_BIAS] = ip - plan->address;
    uint64_t count;
    if (plan->repeating && cells_get(cells, (struct sum){ plan->isa->repeat_counter }, &count) && count) {
        read_last(plan->repeating, cells, reading);
        read_route(plan->repeating, 0, cells, reading);
        return;
    }
    struct verdict verdict = judge_ways(plan, cells);
    if (verdict.count != 1 || plan->is_open) {
        read_undecided(plan, &verdict, cells, reading);
        return;
    }
    read_last(verdict.last, cells, reading);
    read_route(verdict.last, 0, cells, reading);
}
