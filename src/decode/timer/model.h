/* A path run on symbols instead of numbers: how each address follows from other values, and which values the
 * sample's registers and stack hold. */
#pragma once

#include "decode/timer/path.h"

/* After those of enum operation, which here are all 64 bits wide. */
enum {
    OPERATION_ZERO_EXTEND = OPERATION_SHIFT_RIGHT_SIGNED + 1,
    OPERATION_SIGN_EXTEND,
    OPERATION_READ_STACK,
    OPERATION_UNKNOWN,
};

enum {
    NODE_ZERO,
    NODE_BIAS, /* what the loader added to the image's addresses */
};

/* A node's value plus a constant. */
struct symbolic {
    uint32_t node;
    uint64_t offset;
};

/* Its operands are earlier nodes. */
struct node {
    uint8_t operation;
    uint8_t size;  /* of what an extension extends */
    bool is_frame; /* it points into this thread's stack, which no other thread is taken to write */
    struct symbolic left, right;
};

/* Bytes of the stack and their content. A size of 0 stands for a write to any of them. */
struct stack_slot {
    struct symbolic address, value;
    uint32_t size;
};

/* One use of memory on the path. */
struct symbolic_use {
    const struct instruction *instruction;
    struct symbolic address; /* less the thread pointer, if it is relative to that */
    uint8_t operand;
    int distance; /* 0 for the last instruction before the sample, 1 for the first after it */
    bool on_stack;
    bool before_gap; /* which lies before the sample, so it ran longer ago than `distance` says */
};

/* What a branch on the path shows: that `left` less `right` met a condition. */
struct decision {
    struct symbolic left, right;
    uint8_t size; /* 0 if the comparison is unknown */
    uint8_t condition;
    int distance; /* as in struct symbolic_use */
};

/* A zeroed one is empty, and one can be built many times. */
struct model {
    VEC(struct node) nodes;
    VEC(struct symbolic_use) visits; /* in the order of running */
    VEC(struct decision) decisions;
    struct symbolic registers[ISA_REGISTER_LIMIT]; /* at the sample */
    VEC(struct stack_slot) stack;                  /* at the sample */
    struct symbolic return_address;                /* if the path reaches the entry; it may be signed */
    struct symbolic thread_pointer;
    uint32_t conditions; /* a bit for each enum condition that the flags must meet at the sample */

    VEC(struct stack_slot) history;
};

void model_build(struct model *model, struct program *program, const struct path *path);
void model_free(struct model *model);
