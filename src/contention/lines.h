/* Touches into lines and visits, in an order that does not depend on which worker met them. */
#pragma once

#include "contention/evidence.h"

struct located_touch {
    struct memory_key line;
    uint64_t address; /* of the line, in the touch's process */
    struct touch touch;
};

struct located_touches {
    struct located_touch *items;
    size_t count, capacity;
};

/* Frees the lists. */
void lines_make(struct evidence *evidence, struct located_touches *lists, size_t list_count);
