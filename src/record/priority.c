#include "record/priority.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    LEAST_NICE = -20,
    SHORTEST_SLICE_NS = 100000,
};

static bool set(const struct priority *priority)
{
    return syscall(SYS_sched_setattr, 0, priority, 0) == 0;
}

/* Since Linux 6.12, anyone may ask for a short time slice, and with it for an early turn. */
bool priority_raise(struct priority *before)
{
    *before = (struct priority){ .size = sizeof *before };
    syscall(SYS_sched_getattr, 0, before, sizeof *before, 0);
    struct priority eager = { sizeof eager, SCHED_OTHER, .nice = LEAST_NICE, .slice_ns = SHORTEST_SLICE_NS };
    if (before->real_time_priority || set(&eager))
        return true;
    eager.nice = before->nice;
    set(&eager);
    return false;
}

void priority_restore(const struct priority *before)
{
    set(before);
}
