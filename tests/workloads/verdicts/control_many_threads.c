// expect: none
// 96 threads on two cores serve sessions by a routing table that is replaced every 20 ms. Sessions go round
// through a queue.
#include "records.h"
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>
struct routes {
    uint32_t to[256];
};
struct session {
    struct notes *notes;
    long served, bytes;
    char rest[104];
};
static struct routes *_Atomic routes;
static struct session *queue[256];
static _Alignas(64) pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static _Alignas(64) unsigned head, tail;
static void *worker(void *arg)
{
    for (int turn = 0; turn < 100; turn++) {
        pthread_mutex_lock(&queue_lock);
        struct session *s = queue[head++ & 255];
        pthread_mutex_unlock(&queue_lock);
        for (int i = 0; i < 1000; i++)
            s->bytes += atomic_load(&routes)->to[handle_record(s->notes, 8) & 255], s->served++;
        pthread_mutex_lock(&queue_lock);
        queue[tail++ & 255] = s;
        pthread_mutex_unlock(&queue_lock);
    }
    return arg;
}
static void *reloader(void *arg)
{
    for (;; usleep(20000))
        routes = calloc(1, sizeof(struct routes));
    return arg;
}
int main(void)
{
    routes = calloc(1, sizeof(struct routes));
    for (; tail < 128; tail++)
        queue[tail] = calloc(1, sizeof(struct session)), queue[tail]->notes = new_notes(tail);
    pthread_t t[97];
    pthread_create(&t[96], 0, reloader, 0);
    for (int i = 0; i < 96; i++)
        pthread_create(&t[i], 0, worker, 0);
    for (int i = 0; i < 96; i++)
        pthread_join(t[i], 0);
}
