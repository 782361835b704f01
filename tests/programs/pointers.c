/* Never run, only compiled. After `want:` stand the objects that a line reaches through pointers, each as
 * `TYPE, PATH, VARIABLE`; a variable of `*` is any. A line may be given nothing else. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#define APART __attribute__((noinline))

struct stats {
    long hits, misses;
};

struct worker {
    long id;
    struct stats stats;
};

struct pool {
    pthread_mutex_t lock;
    atomic_long users;
    struct worker workers[4];
    struct worker *spare;
    struct pool *next;
    union {
        long number;
        double real;
    } either;
    unsigned ready : 1, : 0, low : 3, high : 3;
    long tail[];
};

struct other {
    long first, second;
};

struct pool *the_pool;
struct worker *crew[4];
void opaque(void *pointer);

APART struct worker *pick(struct pool *pool)
{
    opaque(pool);
    return pool->spare;
}

void field(struct pool *pool)
{
    pool->users++; /* want: struct pool, users, pool */
}

void nested(struct pool *pool)
{
    pool->workers[3].stats.misses++; /* want: struct pool, workers[3].stats.misses, pool */
}

void indexed(struct pool *pool, int i)
{
    pool->workers[i].stats.hits++; /* want: struct pool, workers[].stats.hits, pool */
}

void element(struct worker *workers, long i)
{
    workers[i].stats.misses++; /* want: struct worker[], stats.misses, workers */
}

void walk(struct worker *workers, long count)
{
    for (long i = 0; i < count; i++) {
        workers[i].id = i; /* want: struct worker[], id, * */
        opaque(NULL);
    }
}

void flexible(struct pool *pool, long i)
{
    pool->tail[i]++; /* want: struct pool, tail[], pool */
}

void through_member(struct pool *pool)
{
    pool->spare->id++; /* want: struct pool, spare, pool; struct worker, id, pool->spare */
}

void through_global(void)
{
    the_pool->users++; /* want: struct pool, users, the_pool */
}

void through_global_array(int i)
{
    crew[i]->id++; /* want: struct worker, id, crew[] */
}

void through_result(struct pool *pool)
{
    pick(pool)->stats.hits++; /* want: struct worker, stats.hits, pick() */
}

void list(struct pool *pool)
{
    while (pool) {
        pool->users++;     /* want: struct pool, users, * */
        pool = pool->next; /* want: struct pool, next, * */
    }
}

void through_void(void *argument)
{
    struct stats *stats = argument;
    stats->misses++; /* want: struct stats, misses, stats */
}

static inline __attribute__((always_inline)) void bump(long *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED);
}

void inlined(struct worker *worker)
{
    bump(&worker->stats.misses); /* want: struct worker, stats.misses, worker */
}

void in_union(struct pool *pool)
{
    pool->either.number++; /* want: struct pool, either, pool */
}

void bits(struct pool *pool)
{
    pool->ready = 1; /* want: struct pool, ready, pool */
    opaque(NULL);
    pool->low = 1; /* want: struct pool, {low,high}, pool */
}

void cases(struct worker *worker, int which)
{
    struct stats *stats = &worker->stats;
    switch (which) {
    case 0:
        worker->id = 5;
        break;
    case 1:
        opaque(worker);
        break;
    case 2:
        stats->hits ^= 7; /* want: struct worker, stats.hits, worker */
        break;
    case 3:
        worker->id *= 3;
        break;
    case 4:
        abort();
    default:
        worker->id--;
    }
}

void one_or_the_other(struct stats *stats, int which)
{
    long *counter = &stats->hits;
    if (which) {
        opaque(NULL);
        counter = &stats->misses;
    }
    for (;;) {
        opaque(NULL);
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); /* want: struct stats, {hits,misses}, stats */
    }
}

void without_a_branch(struct stats *stats, int which)
{
    long *counter = which ? &stats->hits : &stats->misses;
    for (;;) {
        __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); /* want: struct stats, {hits,misses}, stats */
        opaque(NULL);
    }
}

/* What is not certain is not given. */

void cast_in_passing(void *argument)
{
    ((struct stats *)argument)->misses++; /* want: */
}

void past_the_end(struct stats *header)
{
    ((struct other *)(header + 1))->second++; /* want: */
}

void back_to_the_container(struct stats *stats)
{
    ((struct worker *)((char *)stats - sizeof(long)))->id++; /* want: */
}

void any_offset(struct worker *worker, long offset)
{
    (*(long *)((char *)worker + offset))++; /* want: */
}

void either_type(struct stats *stats, struct other *other, int which)
{
    (*(volatile long *)(which ? (void *)stats : (void *)other))++; /* want: */
}

/* For the questions that go on to a caller. */

APART void count(long *counter)
{
    __atomic_fetch_add(counter, 1, __ATOMIC_RELAXED); /* want: long*, , counter */
}

APART void count_misses(struct stats *stats)
{
    count(&stats->misses);
    opaque(NULL);
}

void count_for_worker(struct pool *pool, int i)
{
    count_misses(&pool->workers[i].stats);
    opaque(pool);
}
