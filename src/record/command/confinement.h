/* Keeping a command and its descendants on one CPU, while they believe that they have all.
 *
 * A program sizes its pool by sched_getaffinity and pins its threads with sched_setaffinity. A seccomp filter
 * hands both calls to c2c, which keeps a pretended mask for each thread. That works without the program's
 * help, so also for Go and static programs. */
#pragma once

/* For the command's process, before its exec. Sends the filter's listener over `socket`. Where the kernel has
 * no such filters (before Linux 5.0), the command sees its one CPU, and may leave it. */
void confinement_enter(int cpu, int socket);

struct confinement;

/* For c2c: receives the listener, and answers the calls on a thread of its own. NULL without a listener. */
struct confinement *confinement_serve(int socket);
void confinement_stop(struct confinement *confinement);
