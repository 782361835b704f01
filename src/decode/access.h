/* One use of memory by one instruction, whichever sampler saw it. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

/* Bits. An atomic read-modify-write has all three. */
enum access_op {
    ACCESS_READ = 1,
    ACCESS_WRITE = 2,
    ACCESS_ATOMIC = 4,
};

/* How the address is known. */
enum access_origin {
    ORIGIN_SAMPLED,   /* the hardware or the kernel gave it */
    ORIGIN_REGISTERS, /* computed from the sampled registers and stack */
    ORIGIN_INFERRED,  /* the thread was only ever seen to aim this instruction at one place */
    /* From here on the sample has no address, and this says why. */
    ORIGIN_NO_ACCESS, /* the instruction uses no memory */
    ORIGIN_KERNEL,    /* the timer fell in the kernel, and could not be decoded there */
    ORIGIN_NO_BINARY,
    ORIGIN_GENERATED_CODE,
    ORIGIN_LOST_REGISTER,
    ORIGIN_UNKNOWN_INSTRUCTION, /* which instruction ran last cannot be told */
    ORIGIN_COUNT,
};

/* Each sample gives exactly one access that is not `nearby`, with or without an address. The nearby
 * accesses of a timer sample follow it directly, in the same batch. */
struct access {
    uint64_t time; /* perf's clock, in ns */
    uint64_t ip;   /* of the instruction that made the access */
    uint64_t addr;
    uint64_t phys;     /* 0 if unknown */
    uint64_t data_src; /* union perf_mem_data_src; 0 if the sampler has none */
    uint64_t period;
    uint64_t cost; /* the latency in cycles, or for the timer the CPU time in ns */
    /* Innermost first, with perf's PERF_CONTEXT_* markers. Valid until the visitor returns. */
    const uint64_t *chain;
    uint32_t chain_length;
    /* Near each other for samples on one stack, whichever thread runs on it, as with goroutines; 0 if
     * unknown. */
    uint32_t stack;
    int32_t pid, tid, cpu; /* -1 if unknown */
    uint16_t event;        /* index in the recording */
    uint8_t size;          /* in bytes, at most 255; 0 if the sampler does not tell */
    uint8_t op;            /* enum access_op; 0 if unknown */
    uint8_t cpumode;       /* PERF_RECORD_MISC_KERNEL, _USER and so on */
    uint8_t origin;        /* enum access_origin */
    /* Not the sampled instruction but one of its basic block: it costs nothing, but shows who uses which
     * bytes. Then `distance` is how many instructions before (negative) or after the sampled one it stands.
     */
    bool nearby;
    int8_t distance;
    /* It could have caused the stall that the sample measured. Of a sample's accesses that could, the
     * likeliest comes first. */
    bool may_stall;
    /* A nearby access that the code can make from here, but on an arm of a branch that the sample does not
     * show to be taken. It tells who may use the bytes, not how often. */
    bool conditional;
    bool spins;     /* the thread was in a spin-wait, so the time is waiting, and little of it a stall */
    bool distorted; /* a watchpoint held the thread up: see decode/overhead.h */
};

/* Of a timer's sample: after a system call's return, its time is still the kernel's. */
static inline bool access_is_kernel_time(const struct access *sample)
{
    return sample->origin == ORIGIN_KERNEL || sample->cpumode == PERF_RECORD_MISC_KERNEL;
}

/* User code that may have used memory unseen. */
static inline bool origin_is_undecoded(enum access_origin origin)
{
    return origin > ORIGIN_KERNEL;
}

static inline bool access_has_address(const struct access *access)
{
    return access->origin < ORIGIN_NO_ACCESS;
}

/* Counts in 16 bytes, from an origin that differs between processes. */
static inline uint32_t access_stack(int32_t pid, uint64_t stack_pointer)
{
    return (uint32_t)(stack_pointer >> 4) + (uint32_t)pid * 0x9e3779b1;
}

/* Within 512 bytes, a quarter of the smallest stack that Go makes. */
static inline bool access_same_stack(uint32_t a, uint32_t b)
{
    return a && b && a - b + 32 <= 64;
}
