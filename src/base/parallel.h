/* Running one function on several threads. */
#pragma once

enum {
    MAX_JOBS = 256
};

/* How many CPUs this process may use. */
unsigned parallel_cpu_count(void);

/* Calls `work(context, worker)` for each worker from 0 to `workers` - 1, and waits for all. Worker 0 runs on
 * the calling thread, and so does any other for which the system has no thread. */
void parallel_run(unsigned workers, void (*work)(void *context, unsigned worker), void *context);
