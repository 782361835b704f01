#include "decode/kernel_calls.h"

#include "base/pattern.h"

struct kernel_chain kernel_chain_of(const struct sample *sample)
{
    struct kernel_chain all = { sample->chain, sample->chain_length };
    if (!all.count || kernel_chain_at(all, 0) != (uint64_t)PERF_CONTEXT_KERNEL)
        return (struct kernel_chain){ 0 };
    uint32_t end = 1;
    while (end < all.count && kernel_chain_at(all, end) < (uint64_t)PERF_CONTEXT_MAX)
        end++;
    return (struct kernel_chain){ all.words + sizeof(uint64_t), end - 1 };
}

uint32_t kernel_chain_find(const struct kernel_copy *copy, struct kernel_chain chain, const char *pattern)
{
    for (uint32_t frame = 0; frame < chain.count; frame++) {
        const struct kernel_function *function =
            kernel_copy_find(copy, kernel_chain_at(chain, frame) - !!frame);
        if (function && pattern_matches(pattern, function->name))
            return frame;
    }
    return chain.count;
}

bool kernel_chain_hides_cause(const struct kernel_copy *copy, struct kernel_chain chain)
{
    struct kernel_chain top = { chain.words, MIN(chain.count, 1U) };
    return kernel_chain_find(copy, top, "@(_raw_*_unlock_irq*|finish_task_switch*|smp_call_function*)") <
               top.count ||
           kernel_chain_find(copy, chain, KERNEL_WAITING_CALLS) < chain.count;
}
