// expect: false-sharing sent received
/* A plain store does not wait for its line, so the stall shows at the fence after it. */
#include "../workload.h"

static struct {
    LINE_ALIGNED volatile long sent;
    APART volatile long received;
} progress;

static void publish(int id, long rounds)
{
    volatile long *own = id ? &progress.received : &progress.sent;
    for (long i = 0; i < rounds; i++) {
        *own = i;
        atomic_thread_fence(memory_order_seq_cst);
    }
}

int main(int argc, char **argv)
{
    run_pair(publish, publish, scaled(argc, argv, 80000000));
}
