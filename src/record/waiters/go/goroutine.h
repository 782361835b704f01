/* One goroutine, from the runtime's struct g. Releases differ by a word here and there, which shows in the
 * values themselves, so neither a version nor debug information is needed. */
#pragma once

#include "perfdata/lock_answer.h"
#include "record/jit/memory.h"

enum goroutine_state {
    GOROUTINE_UNKNOWN, /* also one that has ended */
    GOROUTINE_RUNNABLE,
    GOROUTINE_RUNNING,
    GOROUTINE_ASLEEP,
};

struct goroutine {
    enum goroutine_state state;
    int32_t tid; /* while it runs */
    uint32_t frame_count;
    uint64_t pcs[ANSWER_MAX_FRAMES];
    /* Frame i lies from edges[i] up to edges[i + 1]. */
    uint64_t edges[ANSWER_MAX_FRAMES + 1];
};

void goroutine_read(struct process_memory *memory, uint64_t address, struct goroutine *goroutine);

/* The largest word of a frame that is at most `limit`, or 0. Only the start of a large frame is read. */
uint64_t goroutine_nearest_word(struct process_memory *memory, const struct goroutine *goroutine,
                                size_t frame, uint64_t limit);
