#include "record/waiters/go/goroutine.h"

#include "isa/isa.h"

/* The words of a g. */
enum {
    STACK_LOW,
    STACK_HIGH,
    MACHINE = 6,
    SAVED_SP,
    SAVED_PC,
    SAVED_SELF,
    /* The saved registers end in the frame pointer, here or, up to Go 1.24, in the next word. */
    SAVED_FRAME = 12,
    /* After them come two words for system calls, from Go 1.23 three, and then the top of the stack. */
    FIRST_TOP = 16,
    LAST_TOP = 17,
    STATUS_AFTER_TOP = 2,
    G_WORDS = 20,
};

enum {
    TOP_MARGIN = 64, /* bytes between the stack's top and its end */
    STATUS_BITS = 0xfff,
    SEARCHED_WORDS = 64,
    /* An m has its thread's id after a pointer, the same saved registers, and one more word. */
    THREAD_ID_AFTER_FRAME = 3,
};

static const enum goroutine_state states[] = {
    [1] = GOROUTINE_RUNNABLE, [2] = GOROUTINE_RUNNING,  [3] = GOROUTINE_ASLEEP, /* in a system call */
    [4] = GOROUTINE_ASLEEP,   [9] = GOROUTINE_RUNNABLE,                         /* preempted */
};

static bool is_on_stack(const uint64_t *g, uint64_t address)
{
    return address >= g[STACK_LOW] && address < g[STACK_HIGH];
}

static enum goroutine_state state_of(const uint64_t *g)
{
    for (size_t top = LAST_TOP; top >= FIRST_TOP; top--) {
        uint64_t status = g[top + STATUS_AFTER_TOP] & STATUS_BITS;
        if (is_on_stack(g, g[top]) && g[STACK_HIGH] - g[top] <= TOP_MARGIN)
            return status < ARRAY_SIZE(states) ? states[status] : GOROUTINE_UNKNOWN;
    }
    return GOROUTINE_UNKNOWN;
}

/* With the shorter registers the id comes a word earlier, where the longer have no more than padding. */
static int32_t thread_of(struct process_memory *memory, uint64_t machine)
{
    uint64_t earlier = machine + 8 * (uint64_t)(SAVED_FRAME - SAVED_SP + THREAD_ID_AFTER_FRAME);
    uint64_t id = memory_word(memory, earlier) ?: memory_word(memory, earlier + 8);
    return id <= INT32_MAX ? (int32_t)id : 0;
}

void goroutine_read(struct process_memory *memory, uint64_t address, struct goroutine *goroutine)
{
    uint64_t g[G_WORDS];
    *goroutine = (struct goroutine){ 0 };
    if (!memory_read(memory, address, g, sizeof g) || g[SAVED_SELF] != address)
        return;
    goroutine->state = state_of(g);
    if (goroutine->state == GOROUTINE_RUNNING)
        goroutine->tid = thread_of(memory, g[MACHINE]);
    if (goroutine->state == GOROUTINE_RUNNING || !goroutine->state || !is_on_stack(g, g[SAVED_SP]))
        return;
    uint64_t pc = g[SAVED_PC], frame = g[SAVED_FRAME + !is_on_stack(g, g[SAVED_FRAME])];
    goroutine->edges[0] = g[SAVED_SP] - 8; /* AArch64 keeps the frame pointer there */
    for (uint32_t i = 0; i < ANSWER_MAX_FRAMES && is_on_stack(g, frame) && frame >= goroutine->edges[i];
         i++) {
        goroutine->pcs[i] = pc;
        goroutine->edges[i + 1] = frame + 8;
        goroutine->frame_count++;
        pc = memory_word(memory, frame + 8);
        frame = memory_word(memory, frame);
    }
}

uint64_t goroutine_nearest_word(struct process_memory *memory, const struct goroutine *goroutine,
                                size_t frame, uint64_t limit)
{
    /* Arguments are spilled just above the frame, and on AArch64 its locals lie there too. */
    uint64_t start = goroutine->edges[frame], nearest = 0;
    uint64_t end =
        goroutine->edges[MIN(frame + 1 + (HOST_ARCH == ARCH_AARCH64), goroutine->frame_count)] + 24;
    for (uint64_t at = start; at < MIN(end, start + 8 * (uint64_t)SEARCHED_WORDS); at += 8) {
        uint64_t word = memory_word(memory, at);
        nearest = word <= limit ? MAX(nearest, word) : nearest;
    }
    return nearest;
}
