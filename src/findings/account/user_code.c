#include "findings/account/user_code.h"

#include "findings/hot_code.h"

enum {
    KIND_COUNT = HOT_UNDECODED + 1,
    LOOKED_AT_PART = 2000, /* an instruction with this part of the time is decoded once more */
};

static const enum account_kind row_of[KIND_COUNT] = {
    [HOT_SPINNING] = ACCOUNT_SPINNING,
    [HOT_EXAMINED] = ACCOUNT_EXAMINED,
    [HOT_UNDECODED] = ACCOUNT_NOT_DECODED,
};

/* A function, or a binary that names none. */
struct user_function {
    struct place key;
    struct function_part {
        const struct hot_place *hottest;
        double time;
    } parts[KIND_COUNT];
};

/* The time of the system calls that return to a place. */
struct return_site {
    struct place key;
    double time;
};

static struct user_function *function_at(struct table *functions, struct symbols *symbols, struct place place)
{
    struct symbol symbol;
    place.offset =
        place.image && symbols_function(symbols, place, &symbol) ? place.offset - symbol.offset : UINT64_MAX;
    return TABLE_GET(functions, struct user_function, &place);
}

static struct table find_return_sites(const struct calls *calls)
{
    struct table sites = { 0 };
    TABLE_EACH(struct call_time, call, &calls->times) {
        size_t frame = call_stack_leave_binary(call->stack);
        if (call->key.kind == CALL_SYSTEM && frame < call->stack.count)
            TABLE_GET(&sites, struct return_site, &call->stack.frames[frame])->time += (double)call->time;
    }
    return sites;
}

/* A loop that only backs off has no access to say that it spins. */
static bool is_pause(const struct trace *trace, struct place place)
{
    const struct isa *isa = isa_for(target_arch(trace->target));
    struct code code;
    struct instruction instruction;
    return place.image && code_at(&trace->code, place, &code) &&
           isa->decode(code.bytes + code.at, code.size - code.at, 0, &instruction) && instruction.pauses;
}

/* After a system call the CPU mispredicts the return from the library, and that wait is sampled in the
 * caller, where the instruction before is unknown. It is a part of the call's cost, as far as the call was
 * seen to take time. Returns that time. */
static double add_places(struct table *functions, const struct coverage *coverage, const struct calls *calls,
                         const struct trace *trace)
{
    CLEANUP(table_free) struct table sites = find_return_sites(calls);
    double returning = 0;
    TABLE_EACH(struct hot_place, hot, &coverage->hot_places) {
        enum hot_kind kind = hot->key.kind;
        if (kind == HOT_ATOMIC)
            continue;
        if (kind == HOT_EXAMINED && hot->cost > coverage->cost / LOOKED_AT_PART &&
            is_pause(trace, hot->key.place))
            kind = HOT_SPINNING;
        const struct return_site *site = TABLE_FIND(&sites, struct return_site, &hot->key.place);
        double of_call = kind == HOT_UNDECODED && site ? MIN(site->time, (double)hot->cost) : 0;
        returning += of_call;
        struct function_part *part = &function_at(functions, trace->symbols, hot->key.place)->parts[kind];
        part->time += (double)hot->cost - of_call;
        if (!part->hottest || hot_place_compare(hot, part->hottest) < 0)
            part->hottest = hot;
    }
    return returning;
}

/* A stall is sampled at its access or soon after, so a finding's cost comes out of the functions of its
 * accesses. */
static void take_out_finding(struct table *functions, const struct trace *trace,
                             const struct finding *finding)
{
    for (size_t i = 0; i < finding->access_count; i++) {
        for (size_t j = 0; j < finding->accesses[i].stack_count; j++) {
            const struct finding_stack *stack = &finding->accesses[i].stacks[j];
            if (!stack->frame_count)
                continue;
            const struct location *code = stack->frames;
            struct place place = { code->binary ? target_image(trace->target, code->image) : NULL,
                                   code->offset };
            struct function_part *parts = function_at(functions, trace->symbols, place)->parts;
            double cost = (double)stack->cost;
            for (struct function_part *part = parts; part < parts + KIND_COUNT; part++) {
                double taken = MIN(cost, part->time);
                part->time -= taken;
                cost -= taken;
            }
        }
    }
}

static int compare_parts(const void *left, const void *right)
{
    const struct function_part *a = left, *b = right;
    return COMPARE(b->time, a->time) ?: hot_place_compare(a->hottest, b->hottest);
}

static struct hot_code_list list_functions(struct account_draft *draft, struct explanation *run,
                                           const struct table *functions, enum hot_kind kind,
                                           struct symbols *symbols)
{
    VEC(struct function_part) parts = { 0 };
    TABLE_EACH(struct user_function, function, functions) {
        draft->times[row_of[kind]] += function->parts[kind].time;
        if (explanation_percent(run, (uint64_t)function->parts[kind].time) >= HOT_CODE_LEAST_PERCENT)
            VEC_PUSH(&parts, function->parts[kind]);
    }
    VEC_SORT(&parts, compare_parts);
    struct hot_code_list list = { ARENA_NEW(&run->arena, struct hot_code, HOT_CODE_LISTED),
                                  MIN(parts.count, HOT_CODE_LISTED) };
    for (size_t i = 0; i < list.count; i++) {
        const struct hot_place *hottest = parts.items[i].hottest;
        uint64_t time = (uint64_t)parts.items[i].time;
        list.items[i] = (struct hot_code){ hot_code_function(symbols, hottest->key.place, &run->arena),
                                           time / MAX(hottest->cost / MAX(hottest->samples, 1), 1),
                                           explanation_percent(run, time) };
        account_add_place(draft, row_of[kind], (struct account_place){ list.items[i].code, NULL, time });
    }
    VEC_FREE(&parts);
    return list;
}

void user_code_add(struct account_draft *draft, struct explanation *run, const struct coverage *coverage,
                   const struct calls *calls, const struct trace *trace)
{
    CLEANUP(table_free) struct table functions = { 0 };
    draft->times[ACCOUNT_KERNEL] += add_places(&functions, coverage, calls, trace);
    for (size_t i = 0; i < run->finding_count; i++)
        take_out_finding(&functions, trace, &run->findings[i]);
    list_functions(draft, run, &functions, HOT_SPINNING, trace->symbols);
    list_functions(draft, run, &functions, HOT_EXAMINED, trace->symbols);
    run->undecoded = list_functions(draft, run, &functions, HOT_UNDECODED, trace->symbols);
    draft->times[ACCOUNT_NOT_DECODED] -= (double)lost_loads_excused(&coverage->lost_loads);
}
