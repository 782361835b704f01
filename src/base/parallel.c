#include "base/parallel.h"

#include "base/alloc.h"

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <unistd.h>

struct worker_thread {
    void (*work)(void *context, unsigned worker);
    void *context;
    unsigned worker;
    bool started;
    pthread_t thread;
    const cpu_set_t *allowed; /* to go back to, or NULL */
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
    struct worker_thread *job = argument;
    if (job->allowed)
        sched_setaffinity(0, sizeof *job->allowed, job->allowed);
    job->work(job->context, job->worker);
    return NULL;
}

/* A new thread may wait on its busy parent's CPU for tens of milliseconds, so it starts on another. */
static bool start_job(struct worker_thread *job, const cpu_set_t *allowed)
{
    cpu_set_t others = *allowed;
    CPU_CLR((unsigned)sched_getcpu(), &others);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (CPU_COUNT(&others) && pthread_attr_setaffinity_np(&attributes, sizeof others, &others) == 0)
        job->allowed = allowed;
    bool started = pthread_create(&job->thread, &attributes, run_job, job) == 0;
    pthread_attr_destroy(&attributes);
    return started;
}

void parallel_run(unsigned workers, void (*work)(void *context, unsigned worker), void *context)
{
    AUTO_FREE struct worker_thread *jobs = xcalloc(workers, sizeof *jobs);
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        CPU_ZERO(&allowed);
    for (unsigned i = 0; i < workers; i++) {
        jobs[i] = (struct worker_thread){ .work = work, .context = context, .worker = i };
        jobs[i].started = i > 0 && start_job(&jobs[i], &allowed);
    }
    for (unsigned i = 0; i < workers; i++) {
        if (jobs[i].started)
            pthread_join(jobs[i].thread, NULL);
        else
            run_job(&jobs[i]);
    }
}
