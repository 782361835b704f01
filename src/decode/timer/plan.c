#include "decode/timer/blame.h"
#include "decode/timer/route.h"

enum {
    MAX_ROUTE_CHECKS = 16,
    MAX_STUB_INSTRUCTIONS = 6,
    NEAR_ENTRY = 4, /* instructions; a sample this early in a function may be due to a stall in its caller */
    SHORT_WAY = 6,  /* instructions; the ways into one that is no longer are tested too */
};

/* What a route is made of. */
struct route_draft {
    uint64_t address; /* of the sample, as linked */
    struct path path;
    bool is_repeating, loops;
    unsigned common_count; /* of the steps before the sample, those after the join */
    uint32_t loop_written; /* the registers that change in the loop */
};

static struct arena *arena_of(struct planner *planner)
{
    return planner->arena ?: &planner->program.reader.arena;
}

static struct planned_use make_site(const struct planner *planner, const struct route_draft *draft,
                                    const struct symbolic_use *visit)
{
    const struct instruction *instruction = visit->instruction;
    const struct memory_operand *memory = &instruction->memory[visit->operand];
    const struct path *path = &draft->path;
    const struct path_step *step =
        visit->distance > 0 ? &path->after[visit->distance - 1] : &path->before[-visit->distance];
    /* A string instruction that is not under way may have nothing to do. */
    bool is_idle = instruction->repeats && !draft->is_repeating;
    struct use use = {
        .ip = instruction->address + path_shift(path, step->function),
        .size = MIN(memory->size, UINT8_MAX),
        .op = memory->use,
        .operand = visit->operand,
        .distance = visit->distance - draft->is_repeating,
        .blame = blame_of(planner->program.reader.isa, path, visit->distance - draft->is_repeating, memory),
        .spins = blame_is_spinning(path),
        .thread_relative = memory->thread_relative,
        .on_stack = visit->on_stack,
        .in_other_function = step->function != path->after[0].function,
    };
    return (struct planned_use){
        .use = use,
        .address = is_idle ? (struct sum){ CELL_NONE } : solver_find(&planner->solver, visit->address),
        .before_join = -visit->distance >= (int)draft->common_count,
        .is_invariant = draft->loops && (visit->address.node <= NODE_BIAS ||
                                         !(memory_registers(memory) & draft->loop_written)),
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
    if (a->blame != b->blame)
        return COMPARE(b->blame, a->blame);
    if (a->distance == b->distance)
        return COMPARE(a->operand, b->operand);
    return rank(a->distance) != rank(b->distance) ? COMPARE(rank(a->distance), rank(b->distance))
                                                  : COMPARE(a->distance, b->distance);
}

static bool is_solved(const struct planned_use *site)
{
    return site->address.cell != CELL_NONE;
}

/* In a loop a path meets an instruction twice. The meeting that counts is the last before the sample. */
static bool is_repetition(const struct planned_use *site, const struct planned_use *sites, size_t count)
{
    for (const struct planned_use *other = sites; other < sites + count; other++)
        if (other->use.ip == site->use.ip && other->use.operand == site->use.operand && is_solved(other) &&
            other->use.distance <= 0 && (site->use.distance > 0 || other->use.distance > site->use.distance))
            return true;
    return false;
}

static bool is_worth_a_site(const struct route_draft *draft, const struct symbolic_use *visit)
{
    if (visit->distance == draft->is_repeating)
        return !visit->on_stack || !visit->operand;
    /* Fixed offsets above the thread pointer are the library's own, such as the stack's canary. */
    const struct memory_operand *memory = &visit->instruction->memory[visit->operand];
    bool is_variable = memory->thread_relative && (memory->displacement < 0 || memory_registers(memory));
    return !visit->on_stack && !visit->instruction->repeats && (!memory->unknowable || is_variable);
}

static void choose_sites(struct planner *planner, const struct route_draft *draft, struct route *route)
{
    struct planned_use all[(PATH_BEFORE + PATH_AFTER) * ISA_MAX_MEMORY], chosen[MAX_ROUTE_SITES];
    size_t count = 0;
    VEC_EACH(visit, &planner->model.visits) {
        if (!is_worth_a_site(draft, visit))
            continue;
        all[count] = make_site(planner, draft, visit);
        count += !visit->before_gap || all[count].use.blame;
    }
    sort(all, count, sizeof *all, compare_sites);
    for (size_t i = 0; i < count && route->site_count < MAX_ROUTE_SITES; i++) {
        if (is_repetition(&all[i], all, count))
            continue;
        chosen[route->site_count] = all[i];
        chosen[route->site_count++].address = solver_need(&planner->solver, all[i].address);
    }
    route->sites = arena_copy(arena_of(planner), chosen, route->site_count * sizeof *chosen);
}

/* Of too many, it takes the first, which are about registers, and the last, about branches. */
static void choose_checks(struct planner *planner, struct route *route)
{
    struct solver *solver = &planner->solver;
    route->check_count = MIN(solver->checks.count, MAX_ROUTE_CHECKS);
    struct check *checks = ARENA_NEW(arena_of(planner), struct check, route->check_count);
    for (size_t i = 0; i < route->check_count; i++) {
        checks[i] = solver->checks
                        .items[i < MAX_ROUTE_CHECKS / 2 ? i : solver->checks.count - route->check_count + i];
        checks[i].left = solver_need(solver, checks[i].left);
        checks[i].right = solver_need(solver, checks[i].right);
    }
    route->checks = checks;
}

/* An interrupt that had to wait in the kernel is taken on the return from it. */
static enum access_origin origin_after(const struct instruction *last)
{
    if (!last)
        return ORIGIN_UNKNOWN_INSTRUCTION;
    return last->flow == FLOW_SYSTEM                      ? ORIGIN_KERNEL
           : last->memory_count && !last->memory->per_cpu ? ORIGIN_REGISTERS
                                                          : ORIGIN_NO_ACCESS;
}

static struct route make_route(struct planner *planner, const struct route_draft *draft)
{
    const struct path *path = &draft->path;
    struct solver *solver = &planner->solver;
    model_build(&planner->model, &planner->program, path);
    solver_run(solver, &planner->model, planner->program.reader.isa, -(int)draft->common_count);

    const struct instruction *last =
        draft->is_repeating ? path->after[0].instruction : path->before[0].instruction;
    struct route route = {
        .conditions = planner->model.conditions,
        .return_address.cell = CELL_NONE,
        .loops = draft->loops,
        .origin = origin_after(last),
        .last_address = last ? last->address + path_shift(path, path->before[0].function) : draft->address,
    };
    if (path->reaches_entry &&
        (path->before_count < NEAR_ENTRY || blame_reaches_back(planner->program.reader.isa, path)))
        route.return_address = solver_need(solver, solver_find(solver, planner->model.return_address));
    choose_checks(planner, &route);
    route.check_formula_count = solver->needed.count;
    choose_sites(planner, draft, &route);
    route.thread_pointer = solver_need(solver, solver_find(solver, planner->model.thread_pointer));
    route.formula_count = solver->needed.count;
    route.formulas =
        arena_copy(arena_of(planner), solver->needed.items, solver->needed.count * sizeof(struct formula));
    return route;
}

/* Only a leaf keeps values below the stack pointer, where the sample's copy of the stack does not reach. */
static void cross_gaps_if_needed(struct program *program, struct path *path, struct position *position)
{
    if (position->function->is_leaf || blame_reaches_back(program->reader.isa, path))
        path_cross_gaps(program, path, position);
}

/* Adds a way, and what certainly ran before it. */
static void go_back_by(struct program *program, struct path *path, struct position *way)
{
    path_add_before(path, way);
    path_go_back(program, path, way);
    path->reaches_entry = false;
}

/* A compiler may copy the branch that leads to a way, and then each copy can rule it out. */
static void add_earlier_ways(struct planner *planner, const struct route_draft *later,
                             const struct position *join, struct route *route)
{
    struct program *program = &planner->program;
    struct ways ways;
    path_ways(program, join, &ways);
    if (ways.is_open || !ways.count)
        return;
    struct route *earlier = ARENA_NEW(arena_of(planner), struct route, ways.count);
    for (unsigned i = 0; i < ways.count; i++) {
        struct route_draft draft = *later;
        draft.path.after_count = 1;
        go_back_by(program, &draft.path, &ways.list[i]);
        cross_gaps_if_needed(program, &draft.path, &ways.list[i]);
        earlier[i] = make_route(planner, &draft);
    }
    route->earlier = earlier;
    route->earlier_count = ways.count;
}

static void add_ways(struct planner *planner, struct timer_plan *plan, const struct path *common,
                     const struct position *join)
{
    struct program *program = &planner->program;
    struct ways ways;
    path_ways(program, join, &ways);
    plan->is_open = ways.is_open;
    plan->ways = ARENA_NEW(arena_of(planner), struct route, ways.count);
    for (unsigned i = 0; i < ways.count; i++) {
        struct route_draft draft = { .path = *common,
                                     .common_count = common->before_count,
                                     .loop_written = UINT32_MAX };
        struct block_set loop;
        draft.loops = ways.loops[i];
        if (draft.loops && function_loop(join->function, join->function->block_of[join->index], &loop))
            draft.loop_written = loop.written;
        go_back_by(program, &draft.path, &ways.list[i]);
        struct route_draft short_draft = draft;
        struct position earliest = ways.list[i];
        cross_gaps_if_needed(program, &draft.path, &earliest);
        plan->ways[i] = make_route(planner, &draft);
        plan->ways[i].branches = draft.path.before[common->before_count].instruction->flow == FLOW_BRANCH;
        if (!draft.loops && short_draft.path.before_count <= common->before_count + SHORT_WAY)
            add_earlier_ways(planner, &short_draft, &ways.list[i], &plan->ways[i]);
    }
    plan->way_count = ways.count;
}

static struct timer_plan *new_plan(struct planner *planner, const struct path *path)
{
    struct timer_plan *plan = ARENA_NEW(arena_of(planner), struct timer_plan, 1);
    plan->isa = planner->program.reader.isa;
    plan->address = path->after[0].instruction->address;
    if (path->after[0].instruction->repeats) {
        struct route_draft draft = { .path = { .after[0] = path->after[0], .after_count = 1 },
                                     .is_repeating = true };
        plan->repeating = ARENA_NEW(arena_of(planner), struct route, 1);
        *plan->repeating = make_route(planner, &draft);
    }
    return plan;
}

/* `draft` has the path after the sample. */
static struct timer_plan *plan_position(struct planner *planner, struct route_draft *draft,
                                        struct position position)
{
    struct program *program = &planner->program;
    struct path *path = &draft->path;
    struct timer_plan *plan = new_plan(planner, path);
    lookahead_find(&position, path, &plan->ahead);
    for (unsigned i = 0; i < plan->ahead.count; i++)
        plan->ahead.list[i] = arena_copy(arena_of(planner), plan->ahead.list[i], sizeof *plan->ahead.list[i]);
    path_go_back(program, path, &position);
    if (path->before_count < PATH_NEAR)
        add_ways(planner, plan, path, &position);
    cross_gaps_if_needed(program, path, &position);
    draft->address = plan->address;
    plan->entry = position.index;
    plan->common = make_route(planner, draft);
    return plan;
}

static const struct timer_plan *plan_without_code(struct planner *planner, enum access_origin origin)
{
    struct timer_plan *plan = ARENA_NEW(arena_of(planner), struct timer_plan, 1);
    plan->common = (struct route){ .origin = origin,
                                   .return_address.cell = CELL_NONE,
                                   .thread_pointer.cell = CELL_NONE };
    return plan;
}

const struct timer_plan *timer_plan_make(struct planner *planner, struct place place)
{
    struct position position = { 0 };
    position.function = program_function(&planner->program, place, &position.index);
    struct route_draft draft = { .common_count = PATH_BEFORE };
    if (position.function) {
        path_go_forward(&planner->program, &draft.path, position);
        return plan_position(planner, &draft, position);
    }

    struct code code;
    if (!code_at(planner->program.reader.store, place, &code))
        return plan_without_code(planner, ORIGIN_NO_BINARY);
    path_read_forward(&planner->program, &draft.path, &code);
    if (!draft.path.after_count)
        return plan_without_code(planner, ORIGIN_UNKNOWN_INSTRUCTION);
    struct timer_plan *plan = new_plan(planner, &draft.path);
    draft.address = plan->address;
    plan->common = make_route(planner, &draft);
    return plan;
}

static const struct instruction *add_call(struct position *position, struct function *function,
                                          uint32_t index, uint32_t entry)
{
    position->calls[position->depth].function = function;
    position->calls[position->depth].index = index;
    position->calls[position->depth++].entry = entry;
    return function_instruction(function, index);
}

/* Follows the first call to the jump of a stub, such as `jmp *strlen@GOT(%rip)`. NULL if it leads to none. */
static const struct instruction *add_stub(struct program *program, struct position *position,
                                          uint64_t address, uint32_t entry)
{
    uint32_t *first = &position->calls[0].entry;
    struct function *stub =
        program_function(program, function_place(position->calls[0].function, address), first);
    for (uint32_t i = *first; stub && i < MIN(*first + MAX_STUB_INSTRUCTIONS, stub->instruction_count); i++) {
        enum flow flow = function_instruction(stub, i)->flow;
        if (flow != FLOW_NEXT)
            return flow == FLOW_JUMP ? add_call(position, stub, i, entry) : NULL;
    }
    return NULL;
}

static bool leads_to(const struct instruction *jump, const struct function *from, const struct function *to,
                     uint32_t index)
{
    return jump->has_target && from->place.image == to->place.image && jump->target == to->addresses[index];
}

const struct timer_plan *timer_plan_make_called(struct planner *planner, const struct timer_plan *plan,
                                                struct place place, struct place return_place,
                                                uint64_t distance)
{
    struct program *program = &planner->program;
    struct position position = { 0 };
    uint32_t next;
    struct function *caller = program_function(program, return_place, &next);
    position.function = program_function(program, place, &position.index);
    if (!caller || !next || !position.function)
        return NULL;
    struct route_draft draft = { .common_count = PATH_BEFORE };
    uint64_t shift = distance - (caller->addresses[next] - plan->address);
    if (return_place.image != place.image)
        draft.path = (struct path){ .caller_image = return_place.image, .caller_shift = shift };
    else if (shift)
        return NULL;
    const struct instruction *call = add_call(&position, caller, next - 1, plan->entry);
    if (call->flow != FLOW_CALL)
        return NULL;
    if (leads_to(call, caller, position.function, plan->entry)) {
        path_go_forward(program, &draft.path, position);
        return plan_position(planner, &draft, position);
    }
    const struct instruction *jump =
        call->has_target ? add_stub(program, &position, call->target, plan->entry) : call;
    if (!jump || (jump->has_target && !leads_to(jump, caller, position.function, plan->entry)))
        return NULL;
    draft.path.after[draft.path.after_count++] =
        (struct path_step){ function_instruction(position.function, position.index), position.function };
    struct timer_plan *called = plan_position(planner, &draft, position);
    called->assumes_call = true;
    return called;
}

void planner_free(struct planner *planner)
{
    program_free(&planner->program);
    model_free(&planner->model);
    solver_free(&planner->solver);
}
