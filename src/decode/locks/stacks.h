/* The call stacks of samples and polls, each kept once, and what they say about locks. */
#pragma once

#include "code/program.h"
#include "decode/kernel_calls.h"
#include "decode/locks/functions.h"
#include "decode/locks/locks.h"
#include "decode/unwinder.h"
#include "perfdata/lock_answer.h"
#include "perfdata/sleep_poll.h"

struct classified_stack {
    uint64_t key;
    struct call_stack stack;
    enum function_role role; /* of the outermost function of a lock near its top, if there is one */
    size_t lock_frame;       /* that function's */
    bool releases;
    bool has_word; /* the lock is at this operand, whose register the innermost function leaves as it is */
    struct memory_operand word;
    /* It takes back the mutex of a condition variable. The thread that signalled still has that, often
     * because this one has taken its CPU, so the sleep is the end of the wait for the condition. */
    bool awaits_condition;
    bool may_be_parking; /* all its binaries are a virtual machine's, or beneath one */
    /* Tells the places apart at which unknown code calls the kernel between two tries at a lock; else 0. */
    uint64_t retried_call;
    struct call_stack from_atomic; /* once it was asked for */
};

/* Set the first five members, and zero the rest. */
struct stacks {
    const struct trace *trace;
    const struct isa *isa;
    struct resolver *resolver;
    struct arena *arena;                                                          /* for the frames */
    struct place (*callee)(struct symbols *symbols, struct place return_address); /* may be NULL */
    struct unwinder unwinder;
    struct program program;
    struct table places, known, holds;
};

void stacks_free(struct stacks *stacks);

struct place_facts {
    struct {
        uint64_t image, offset;
    } key;
    enum function_role role;
    bool releases;
    bool awaits_condition;
    bool is_named, sounds_like_lock;
    bool is_system_wrapper; /* libc's syscall() */
    bool follows_system_call;
};

struct place_facts stacks_place(struct stacks *stacks, struct place place);

/* A register of a timer sample, by its DWARF number; 0 if it is not there. */
uint64_t stacks_register(const struct stacks *stacks, const struct event *event, const struct sample *sample,
                         unsigned number);
/* Where the sample's thread was in user code, even if the sample fell in the kernel; or 0. */
uint64_t stacks_user_pc(const struct stacks *stacks, const struct event *event, const struct sample *sample);

/* Each returns an index for stacks_at. */
uint32_t stacks_of_sample(struct stacks *stacks, const struct event *event, const struct sample *sample);
/* The kernel's frames, and then those of the user's stack. */
uint32_t stacks_of_kernel(struct stacks *stacks, struct kernel_chain chain, uint32_t user_stack,
                          uint64_t time);
uint32_t stacks_of_poll(struct stacks *stacks, const struct sleep_poll *poll);
/* A stack that ends in an interpreter's frames, with others in their place. */
uint32_t stacks_with_script(struct stacks *stacks, uint32_t index, struct place script);
uint32_t stacks_of_answer(struct stacks *stacks, const struct lock_answer *answer);

/* Valid until the next stack is added. */
static inline struct classified_stack *stacks_at(const struct stacks *stacks, uint32_t index)
{
    return TABLE_AT(&stacks->known, struct classified_stack, index);
}

/* The first frame that is in another binary than the innermost, or else the stack's length. */
static inline size_t call_stack_leave_binary(struct call_stack stack)
{
    size_t frame = 1;
    while (frame < stack.count && stack.frames[frame].image == stack.frames->image)
        frame++;
    return frame;
}

/* Whether a frame is between a lock and its unlock; and the entry of its function. */
bool stacks_holds_lock(struct stacks *stacks, struct call_stack stack, size_t frame, struct place *function);
bool stacks_has_function(struct stacks *stacks, struct call_stack stack, struct place function);

/* A lock's stack as samples of its line have it: from the atomic instruction that led into the slow path. */
struct call_stack stacks_from_atomic(struct stacks *stacks, uint32_t index);
