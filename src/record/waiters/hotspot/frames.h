/* The Java frames of a thread that does not run, or of a virtual thread that has no carrier. */
#pragma once

#include "perfdata/lock_answer.h"
#include "record/jit/generator.h"
#include "record/waiters/hotspot/heap.h"

/* Set the first two members, and zero the rest. */
struct java_walker {
    struct java_heap *heap;
    struct generator *generator;
    uint64_t time; /* on the records' clock */
    struct table methods, bytecodes;
};

void java_walker_free(struct java_walker *walker);

struct java_stack {
    /* As an answer has them, from the method that calls the JDK's locks outwards. */
    uint64_t frames[ANSWER_MAX_FRAMES];
    uint32_t frame_count;
    uint64_t classes[ANSWER_MAX_FRAMES]; /* of their methods */
    bool awaits_condition;
    uint64_t start, end; /* of their memory */
};

/* `thread` is a JavaThread. False while it runs Java code. */
bool java_walk_thread(struct java_walker *walker, uint64_t thread, struct java_stack *stack);
/* `thread` is a VirtualThread. */
void java_walk_virtual_thread(struct java_walker *walker, uint64_t thread, struct java_stack *stack);
