#include "base/parallel.h"

#include "base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

struct job {
    void (*work)(void *context, unsigned worker);
    void *context;
    unsigned worker;
    bool started;
    pthread_t thread;
};

unsigned parallel_cpu_count(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                     : sysconf(_SC_NPROCESSORS_ONLN);
    return count > 0 ? (unsigned)count : 1;
}

static void *run_job(void *argument)
{
    struct job *job = argument;
    job->work(job->context, job->worker);
    return NULL;
}

void parallel_run(unsigned workers, void (*work)(void *context, unsigned worker), void *context)
{
    AUTO_FREE struct job *jobs = xcalloc(workers, sizeof *jobs);
    for (unsigned i = 0; i < workers; i++) {
        jobs[i] = (struct job){ .work = work, .context = context, .worker = i };
        jobs[i].started = i > 0 && pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]) == 0;
    }
    for (unsigned i = 0; i < workers; i++) {
        if (jobs[i].started)
            pthread_join(jobs[i].thread, NULL);
        else
            run_job(&jobs[i]);
    }
}
