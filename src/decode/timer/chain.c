#include "decode/timer/chain.h"

enum {
    MAX_CALLERS = 8,
    CHAIN_HEAD = 2, /* the user context's marker and the program counter */
};

static uint64_t register_or_zero(const struct cells *cells, unsigned number)
{
    return number != ISA_NO_REGISTER && cells->valid[number] ? cells->values[number] : 0;
}

void unwinder_complete(struct unwinder *unwinder, struct decode_worker *worker, const struct isa *isa,
                       const struct cells *cells, struct access *access, uint64_t user_pc)
{
    uint64_t *chain = worker->chain_words + worker->chain_used - access->chain_length;
    access->chain = chain;
    uint32_t length = access->chain_length, in_kernel = 0;
    while (access->cpumode == PERF_RECORD_MISC_KERNEL && in_kernel < length &&
           chain[in_kernel] != (uint64_t)PERF_CONTEXT_USER)
        in_kernel++;
    chain += in_kernel;
    length -= in_kernel;
    size_t head = 0;
    while (head < length && chain[head] >= (uint64_t)PERF_CONTEXT_MAX)
        head++;
    head = MIN(head + 1, length);
    size_t tail = length - head;

    /* The kernel's callers wait beyond the room for those that are found. */
    uint64_t *kernels = chain + CHAIN_HEAD + MAX_CALLERS;
    if (tail)
        memmove(kernels, chain + head, tail * sizeof *chain);
    chain[0] = PERF_CONTEXT_USER;
    chain[1] = user_pc;
    size_t count = CHAIN_HEAD;
    struct unwinding walk = {
        unwinder,
        worker->trace->symbols,
        worker->resolver,
        isa,
        access->pid,
        access->time,
        cells->stack,
        cells->stack_pointer,
        cells->stack_size,
        .state = { user_pc, register_or_zero(cells, isa->stack_pointer),
                   register_or_zero(cells, isa->frame_pointer), register_or_zero(cells, isa->link_register) },
    };
    while (count < CHAIN_HEAD + MAX_CALLERS && unwinding_step(&walk) && !(tail && walk.state.pc == *kernels))
        chain[count++] = walk.state.pc;
    if (tail)
        memmove(chain + count, kernels, tail * sizeof *chain);
    worker->chain_used += count + tail - length;
    access->chain_length = in_kernel + count + tail;
}
