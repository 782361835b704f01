/* Puts what tasks did into one order of time for all CPUs, in bounded memory.
 *
 * A recording has each CPU's records in order, and the CPUs take turns. So a window that holds a few turns is
 * enough. An event that comes later than that is passed on late. */
#pragma once

#include "base/vec.h"

struct task_event {
    uint64_t time;
    int32_t tid;
    uint32_t kind; /* the user's, like `detail` */
    uint32_t detail;
    uint32_t serial; /* events of one time keep their order */
};

/* Set the first three members, and zero the rest. */
struct time_order {
    size_t cpu_count;
    void (*take)(void *context, const struct task_event *event);
    void *context;
    VEC(struct task_event) window;
    uint64_t count; /* of all events so far */
};

void time_order_add(struct time_order *order, struct task_event event);
/* Passes on all that are left. */
void time_order_finish(struct time_order *order);
void time_order_free(struct time_order *order);
