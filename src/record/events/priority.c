#include "record/events/priority.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    SHORTEST_SLICE_NS = 100000,
};

static bool set(const struct priority *priority)
{
    return syscall(SYS_sched_setattr, 0, priority, 0) == 0;
}

/* A low nice value would not do: it counts as a heavy load on the recorder's CPU, so the scheduler crowds the
 * program's threads onto the others. Since Linux 6.12, anyone may ask for a short time slice, and with it for
 * an early turn. */
bool priority_raise(struct priority *before)
{
    *before = (struct priority){ .size = sizeof *before };
    syscall(SYS_sched_getattr, 0, before, sizeof *before, 0);
    if (before->real_time_priority ||
        set(&(struct priority){ sizeof *before, SCHED_FIFO, .real_time_priority = 1 }))
        return true;
    set(&(struct priority){ sizeof *before, SCHED_OTHER, .nice = before->nice,
                            .slice_ns = SHORTEST_SLICE_NS });
    return false;
}

void priority_restore(const struct priority *before)
{
    set(before);
}
