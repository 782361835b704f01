/* What one machine instruction does to memory, general registers and control flow, in one form for x86-64
 * and AArch64. Nothing here depends on the machine that c2c runs on.
 *
 * Registers have their DWARF numbers: rax, rdx, rcx, rbx, rsi, rdi, rbp, rsp, r8 to r15; x0 to x30, sp. */
#pragma once

#include "target/target.h"

enum {
    ISA_REGISTER_LIMIT = 32,
    ISA_NO_REGISTER = 0xff,
    ISA_ARGUMENTS = 6,
    ISA_MAX_MEMORY = 2,
    ISA_MAX_EFFECTS = 3,
    ISA_TEXT_SIZE = 128,
};

enum term_kind {
    TERM_NONE, /* counts as 0 */
    TERM_REGISTER,
    TERM_CONSTANT,
    TERM_ADDRESS, /* a constant that is relative to the program counter, so it moves with the image */
    TERM_MEMORY,
};

/* A value that an instruction reads: the low `size` bytes of its source, extended to 64 bits, then shifted.
 */
struct term {
    uint8_t kind;   /* enum term_kind */
    uint8_t number; /* of the register, or the index in the instruction's `memory` */
    uint8_t size;   /* 1, 2, 4 or 8; constants are always whole */
    bool is_signed;
    int8_t shift;  /* to the left; if negative, to the right, bringing in zeros */
    int64_t value; /* the constant or address; for TERM_MEMORY, the offset within the operand */
};

/* Bits, equal to those of enum access_op. */
enum memory_use {
    MEMORY_READ = 1,
    MEMORY_WRITE = 2,
    MEMORY_ATOMIC = 4, /* locked, exclusive, or an atomic read-modify-write */
};

/* Bytes at base + index + displacement, with the registers as they were before the instruction. */
struct memory_operand {
    struct term index; /* TERM_REGISTER, with its extension and its scale as a shift, or TERM_NONE */
    int64_t displacement;
    uint16_t size;        /* 0 if it is not fixed, as under a mask */
    uint8_t base;         /* or ISA_NO_REGISTER */
    uint8_t use;          /* enum memory_use */
    bool pc_relative;     /* `displacement` is the whole address, in the terms of the instruction's own */
    bool unknowable;      /* general registers do not give the address: fs and gs, gathers */
    bool per_cpu;         /* or because gs is, which in the kernel leads to the CPU's own data */
    bool thread_relative; /* unknowable only because the thread pointer is added */
};

enum operation {
    OPERATION_MOVE, /* `left` alone: a copy, a constant, a load, a store or an extension */
    OPERATION_ADD,
    OPERATION_SUBTRACT,
    OPERATION_MULTIPLY,
    OPERATION_AND,
    OPERATION_OR,
    OPERATION_XOR,
    OPERATION_SHIFT_LEFT, /* counts are modulo the bits of the target */
    OPERATION_SHIFT_RIGHT,
    OPERATION_SHIFT_RIGHT_SIGNED,
};

/* target = (left OPERATION right) + addend, cut to the target's size. A register target has size 8, or 4 and
 * then its upper half is cleared. All effects of an instruction read the state before it. */
struct effect {
    uint8_t operation;  /* enum operation */
    struct term target; /* TERM_REGISTER or TERM_MEMORY */
    struct term left, right, addend;
};

enum flow {
    FLOW_NEXT,
    FLOW_BRANCH, /* to the target or to the next instruction */
    FLOW_JUMP,
    FLOW_CALL,
    FLOW_RETURN,
    FLOW_SYSTEM, /* into the kernel, and back to the next instruction */
    FLOW_STOP,   /* a trap */
};

/* Whether the next instruction can follow. */
static inline bool flow_falls_through(enum flow flow)
{
    return flow != FLOW_JUMP && flow != FLOW_RETURN && flow != FLOW_STOP;
}

/* What a branch asks of the flags. Each odd one is the opposite of the one before it. */
enum condition {
    CONDITION_EQUAL,
    CONDITION_NOT_EQUAL,
    CONDITION_BELOW,
    CONDITION_NOT_BELOW,
    CONDITION_NEGATIVE,
    CONDITION_NOT_NEGATIVE,
    CONDITION_OVERFLOW,
    CONDITION_NO_OVERFLOW,
    CONDITION_ABOVE,
    CONDITION_NOT_ABOVE,
    CONDITION_LESS,
    CONDITION_NOT_LESS,
    CONDITION_GREATER,
    CONDITION_NOT_GREATER,
    CONDITION_OTHER,
};

/* A bit for each enum condition, but CONDITION_OTHER, that such flags meet. */
static inline uint32_t conditions_met(bool zero, bool below, bool negative, bool overflow)
{
    bool less = negative != overflow;
    uint32_t even = zero << CONDITION_EQUAL | below << CONDITION_BELOW | negative << CONDITION_NEGATIVE |
                    overflow << CONDITION_OVERFLOW | !(below | zero) << CONDITION_ABOVE |
                    less << CONDITION_LESS | !(less | zero) << CONDITION_GREATER;
    return even | (~even & 0x1555) << 1;
}

/* What a condition is about: `left` less `right`, or `left` AND `right` less 0. */
struct flag_comparison {
    uint8_t operation; /* OPERATION_SUBTRACT or OPERATION_AND */
    uint8_t size;      /* 0 if there is none, or it is of another kind */
    struct term left, right;
};

struct instruction {
    uint64_t address;
    uint64_t target; /* if has_target */
    /* A bit for each general register that may change. One without an effect gets an unknown value. What a
     * called function changes is not included: see isa.call_clobbers. */
    uint32_t written;
    uint8_t length;
    uint8_t flow;      /* enum flow */
    uint8_t condition; /* enum condition, for FLOW_BRANCH */
    bool has_target;   /* a direct branch, jump or call */
    bool writes_flags; /* or may */
    bool is_fence;     /* it waits until earlier stores are done, as an atomic update does too */
    bool swaps;        /* an atomic exchange, compare-and-swap, or test-and-set */
    bool is_padding;   /* a no-op, or a trap of the kind that fills gaps */
    bool pauses;       /* a hint that the thread spins */
    bool reads_task;   /* in the kernel: it takes the running task from the register that holds it */
    bool signs_link;   /* it changes only the link register's bits outside isa.code_address_mask */
    bool repeats;      /* a string instruction that runs isa.repeat_counter times, and can be interrupted */
    /* What the flags decide, and so no effect can say: the one written register gets 0 or 1, or else the
     * value of one of two registers. */
    bool sets_boolean, chooses;
    uint8_t choices[2];
    uint8_t memory_count, effect_count;
    /* Named operands come before the stack slot of a push, pop, call or return. Address arithmetic, no-ops,
     * prefetches and cache maintenance have none. */
    struct memory_operand memory[ISA_MAX_MEMORY];
    struct effect effects[ISA_MAX_EFFECTS];
    struct flag_comparison
        comparison; /* that it leaves in the flags; for a branch, that it makes in place of them */
};

static inline bool instruction_is_indirect_jump(const struct instruction *instruction)
{
    return instruction->flow == FLOW_JUMP && !instruction->has_target;
}

struct isa {
    unsigned register_count;
    uint8_t stack_pointer, frame_pointer;
    uint8_t link_register, repeat_counter; /* or ISA_NO_REGISTER */
    uint8_t result_register;
    uint8_t arguments[ISA_ARGUMENTS];           /* of a function; the first two are a system call's too */
    uint32_t call_clobbers;                     /* the registers that a called function need not preserve */
    uint8_t perf_registers[ISA_REGISTER_LIMIT]; /* each register's bit in sample_regs_user */
    uint8_t perf_flags;                         /* ISA_NO_REGISTER if perf does not give them */
    uint8_t perf_pc;
    uint8_t alignment;          /* of instructions */
    uint64_t code_address_mask; /* the bits of a saved return address that are not its signature */
    uint64_t data_address_mask; /* the bits of a data address that are not its tag */

    /* Decodes the instruction that `bytes` begin with, which stands at `address`. False if there is none. */
    bool (*decode)(const uint8_t *bytes, size_t size, uint64_t address, struct instruction *instruction);
    /* The same as assembly text. Returns the instruction's length, or 0. */
    size_t (*format)(const uint8_t *bytes, size_t size, uint64_t address, char text[ISA_TEXT_SIZE]);
    /* As conditions_met. NULL without perf_flags. */
    uint32_t (*read_flags)(uint64_t word);
};

extern const struct isa isa_x86_64, isa_aarch64;

/* NULL for an architecture that c2c cannot decode. */
const struct isa *isa_for(enum arch arch);

static inline uint32_t register_bit(unsigned number)
{
    return number < ISA_REGISTER_LIMIT ? UINT32_C(1) << number : 0;
}

/* Without its tag. The kernel's addresses have ones there. */
static inline uint64_t isa_untagged(const struct isa *isa, uint64_t address)
{
    bool is_kernels = address & (isa->data_address_mask ^ isa->data_address_mask >> 1);
    return is_kernels ? address | ~isa->data_address_mask : address & isa->data_address_mask;
}

/* The registers that give an operand's address. */
static inline uint32_t memory_registers(const struct memory_operand *memory)
{
    return register_bit(memory->base) | (memory->index.kind ? register_bit(memory->index.number) : 0);
}

/* Whether it loads into a register that gave the address, as `mov 8(%rax), %rax` does. */
static inline bool instruction_loses_address(const struct isa *isa, const struct instruction *instruction)
{
    return instruction->memory_count && instruction->memory[0].use & MEMORY_READ &&
           memory_registers(instruction->memory) & instruction->written & ~register_bit(isa->stack_pointer);
}

/* A number of 1, 2, 4 or 8 bytes in the program's memory, which is little-endian. */
static inline uint64_t isa_load(const uint8_t *bytes, unsigned size)
{
    return size == 8   ? load_u64(bytes, HOST_IS_BIG_ENDIAN)
           : size == 4 ? load_u32(bytes, HOST_IS_BIG_ENDIAN)
           : size == 2 ? load_u16(bytes, HOST_IS_BIG_ENDIAN)
                       : bytes[0];
}

/* The low `size` bytes of a value, extended to 64 bits. */
static inline uint64_t isa_extend(uint64_t value, unsigned size, bool is_signed)
{
    unsigned spare = 64 - 8 * size;
    return is_signed ? (uint64_t)((int64_t)(value << spare) >> spare) : value << spare >> spare;
}

/* An operation's result for a target of `size` bytes. */
static inline uint64_t isa_operate(enum operation operation, uint64_t left, uint64_t right, unsigned size)
{
    unsigned count = right & (size == 8 ? 63 : 31);
    switch (operation) {
    case OPERATION_MOVE:
        break;
    case OPERATION_ADD:
        left += right;
        break;
    case OPERATION_SUBTRACT:
        left -= right;
        break;
    case OPERATION_MULTIPLY:
        left *= right;
        break;
    case OPERATION_AND:
        left &= right;
        break;
    case OPERATION_OR:
        left |= right;
        break;
    case OPERATION_XOR:
        left ^= right;
        break;
    case OPERATION_SHIFT_LEFT:
        left <<= count;
        break;
    case OPERATION_SHIFT_RIGHT:
        left = isa_extend(left, size, false) >> count;
        break;
    case OPERATION_SHIFT_RIGHT_SIGNED:
        left = (uint64_t)((int64_t)isa_extend(left, size, true) >> count);
        break;
    }
    return isa_extend(left, size, false);
}
