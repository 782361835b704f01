#include "record/events/rescue.h"

#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

enum {
    THREAD_COUNT = 32,
    STEP_MS = 100, /* the threads take turns, one in each step */
    STACK_BYTES = 256 << 10,
    MAX_BACKLOG_BYTES = 256 << 20,
};

struct rescue {
    const struct counters *counters;
    int stop_fd;
    int turns; /* given out so far */
    size_t thread_count;
    pthread_t threads[THREAD_COUNT];
};

static void *keep_watch(void *context)
{
    struct rescue *rescue = context;
    const struct counters *counters = rescue->counters;
    int pause_ms = STEP_MS * __atomic_add_fetch(&rescue->turns, 1, __ATOMIC_RELAXED);
    for (; poll(&(struct pollfd){ rescue->stop_fd, POLLIN, 0 }, 1, pause_ms) <= 0;
         pause_ms = STEP_MS * THREAD_COUNT)
        VEC_EACH(cpu, &counters->cpus)
            ring_make_room(&cpu->ring, MAX_BACKLOG_BYTES / counters->cpus.count);
    return NULL;
}

struct rescue *rescue_start(const struct counters *counters)
{
    struct rescue *rescue = xmalloc(sizeof *rescue);
    *rescue = (struct rescue){ counters, eventfd(0, EFD_CLOEXEC) };
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    while (rescue->stop_fd >= 0 && rescue->thread_count < THREAD_COUNT &&
           pthread_create(&rescue->threads[rescue->thread_count], &attributes, keep_watch, rescue) == 0)
        rescue->thread_count++;
    pthread_attr_destroy(&attributes);
    return rescue;
}

void rescue_stop(struct rescue *rescue)
{
    if (!rescue)
        return;
    eventfd_write(rescue->stop_fd, 1);
    for (size_t i = 0; i < rescue->thread_count; i++)
        pthread_join(rescue->threads[i], NULL);
    close(rescue->stop_fd);
    free(rescue);
}
