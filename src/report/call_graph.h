/* Call chains merged into a tree of functions. */
#pragma once

#include "decode/trace.h"

enum call_order {
    CALLS_CALLEE_FIRST,
    CALLS_CALLER_FIRST,
    CALLS_NONE,
};

/* As in struct access, with the period of all the samples that had it. */
struct call_chain {
    const uint64_t *words;
    uint32_t length;
    int32_t pid;
    uint64_t time;
    uint64_t period;
};

struct call_node {
    const char *name;           /* a function, or else an address; NULL for the root */
    uint64_t period;            /* of all the chains through here */
    struct call_node *children; /* the heaviest first */
    struct call_node *sibling;
};

/* Makes trees, and remembers the functions that it has looked up for them. */
struct call_builder {
    struct symbols *symbols;
    struct resolver *resolver;
    struct arena *arena; /* for the trees */
    enum call_order order;
    struct table frames, functions;
};

/* The root of the chains' tree. */
const struct call_node *call_graph_build(struct call_builder *builder, const struct call_chain *chains,
                                         size_t count);
void call_builder_free(struct call_builder *builder);
