/* A finding as weighted call stacks, for profiles and flame graphs. */
#pragma once

#include "findings/findings.h"

struct weighted_stack {
    const struct finding *finding;
    const struct finding_access *access; /* NULL for time asleep */
    const struct location *frames;       /* from the instruction outwards; none if no waiter's was seen */
    size_t frame_count;
    uint64_t samples, cost, asleep; /* the last in ns */
};

typedef void stack_visitor(const struct weighted_stack *stack, void *context);

/* Their weights add up to the findings' samples, costs and times asleep. */
void stacks_visit(const struct explanation *explanation, stack_visitor *visit, void *context);

/* Never an address, which would make each run a series of its own in a store. */
const char *stacks_object_name(const struct finding *finding);
/* Its function, or else its place. */
char *stacks_frame_name(const struct location *frame);
