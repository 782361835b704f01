#include "decode/timer/blame.h"

enum {
    /* The interrupt comes once the stalled instruction has retired, and a few others can retire with it. */
    MAX_SKID = 3,
    /* Each less the distance, which is below PATH_BEFORE. */
    BLAME_SAMPLED = 255,
    BLAME_EARLIER_STORE = 150,
    BLAME_LATER_STORE = 50,
};

static const struct instruction *before(const struct path *path, unsigned steps)
{
    return steps < path->before_count ? path->before[steps].instruction : NULL;
}

/* The thread's own stack hardly ever stalls, so an instruction that uses only that retires with others. */
static unsigned skid_of(const struct isa *isa, const struct path *path)
{
    const struct instruction *last = before(path, 0);
    if (!last || last->is_fence || last->flow == FLOW_SYSTEM)
        return 0;
    const struct function *function = path->before[0].function;
    for (const struct memory_operand *memory = last->memory; memory < last->memory + last->memory_count;
         memory++)
        if (memory->base != isa->stack_pointer &&
            !(memory->base == isa->frame_pointer && function->has_frame_pointer))
            return 0;
    /* What lies before a gap may have run long ago, as a lock's first try does before its spinning. */
    unsigned skid = 0;
    while (skid < MAX_SKID && (skid + 1 >= path->before_count || before(path, skid + 1)))
        skid++;
    return skid;
}

/* How many steps back the first fence from `first` on lies; PATH_BEFORE if there is none. */
static unsigned next_fence(const struct path *path, unsigned first)
{
    for (unsigned steps = first; steps < path->before_count; steps++)
        if (before(path, steps) &&
            (before(path, steps)->is_fence || before(path, steps)->flow == FLOW_SYSTEM))
            return steps;
    return PATH_BEFORE;
}

static bool is_store(const struct memory_operand *memory)
{
    return (memory->use & ~MEMORY_ATOMIC) == MEMORY_WRITE;
}

static bool ends_with_store(const struct path *path)
{
    const struct instruction *last = before(path, 0);
    return last && last->memory_count && is_store(last->memory);
}

/* A plain store retires before it has its line. The wait shows at the next fence, or at a later store once
 * the buffer is full, and in a loop that may be one that stands before it:
 *
 *     mov  %rax, (%rdx)          1: mov %rax, (%rsi)   <- sampled
 *     lock orq $0, (%rsp)  <-       mov %rax, (%rdx)
 *                                   jmp 1b
 */
unsigned blame_of(const struct isa *isa, const struct path *path, int distance,
                  const struct memory_operand *memory)
{
    unsigned skid = skid_of(isa, path), steps = abs(distance);
    if (distance <= 0 && steps <= skid)
        return BLAME_SAMPLED - steps;
    if (!(memory->use & MEMORY_WRITE) || (memory->use & MEMORY_ATOMIC && !is_store(memory)))
        return 0;
    if (distance > 0)
        return ends_with_store(path) ? BLAME_LATER_STORE - steps : 0;
    unsigned fence = next_fence(path, 0);
    bool at_fence = fence <= skid && before(path, fence)->is_fence;
    bool is_pending = steps < (at_fence ? next_fence(path, fence + 1) : ends_with_store(path) ? fence : 0);
    return is_pending ? BLAME_EARLIER_STORE - steps : 0;
}

bool blame_is_spinning(const struct path *path)
{
    for (unsigned steps = 0; steps <= MAX_SKID && before(path, steps); steps++)
        if (before(path, steps)->pauses)
            return true;
    return false;
}

bool blame_reaches_back(const struct isa *isa, const struct path *path)
{
    for (unsigned steps = 0; steps <= skid_of(isa, path) && before(path, steps); steps++)
        if (before(path, steps)->is_fence || instruction_loses_address(isa, before(path, steps)))
            return true;
    return false;
}
