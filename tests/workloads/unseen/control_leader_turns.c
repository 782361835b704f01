/* expect: none */
/* Two threads do their own work, and between pieces of it try to become the leader, who maintains an index
 * for about 400 us. */
#include "../workload.h"

#include "../chores.h"

enum {
    KEYS = 64
};

static LINE_ALIGNED pthread_mutex_t leadership = PTHREAD_MUTEX_INITIALIZER;
static struct index {
    LINE_ALIGNED atomic_long version;
    volatile uint64_t keys[KEYS];
} shared_index;
static LINE_ALIGNED volatile uint64_t sinks[2][16];

static void serve(int id, long rounds)
{
    uint64_t state = id + 1;
    for (long i = 0; i < rounds; i++) {
        while (pthread_mutex_trylock(&leadership) != 0)
            state = chore(state, 20000);
        for (int step = 0; step < 60000; step++) {
            state = chore(state, 2);
            shared_index.keys[state % KEYS] += state;
            shared_index.version++;
        }
        pthread_mutex_unlock(&leadership);
        state = chore(state, 100000);
    }
    sinks[id][0] = state;
}

int main(int argc, char **argv)
{
    run_pair(serve, serve, scaled(argc, argv, 1400));
}
