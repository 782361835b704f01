/* What c2c relies on in a stripped libcoreclr.so: its two tables of functions, and monitors that lie side by
 * side. With -DPROGRAM, two threads that take all the monitors in turn. */
#include <pthread.h>
#include <stdatomic.h>

struct monitor {
    atomic_int state;
    volatile long holder;
};

struct fast_call {
    long flags;
    void (*function)(struct monitor *monitor);
    const char *name;
};

extern const struct fast_call fast_calls[];

#ifdef PROGRAM
static void *count_sessions(void *monitors)
{
    for (unsigned i = 0;; i++) {
        fast_calls[0].function((struct monitor *)monitors + i % 4);
        fast_calls[1].function((struct monitor *)monitors + i % 4);
    }
    return NULL;
}

int main(void)
{
    _Alignas(64) struct monitor monitors[4] = { 0 };
    pthread_t threads[2];
    for (int i = 0; i < 2; i++)
        pthread_create(&threads[i], NULL, count_sessions, monitors);
    pthread_join(threads[0], NULL);
}
#else
static void enter(struct monitor *monitor)
{
    atomic_fetch_add(&monitor->state, 1);
    monitor->holder = 1;
}

static void leave(struct monitor *monitor)
{
    monitor->holder = 0;
    atomic_fetch_sub(&monitor->state, 1);
}

static void wait_long(struct monitor *monitor)
{
    while (monitor->holder)
        continue;
}

const struct fast_call fast_calls[] = { { 1, enter, "TryEnter_FastPath" }, { 1, leave, "Exit_FastPath" } };

const struct {
    const char *name;
    void (*function)(struct monitor *monitor);
} slow_calls[] = { { "Monitor_Wait", wait_long }, { "Absent", 0 } };
#endif
