// expect: true-sharing references
// Separate heap nodes, each with a count that every look-up takes and drops.
#include "../workload.h"

#include "../chores.h"

enum {
    NODES = 1500
};

struct node {
    atomic_int references;
    long payload[14];
};

static struct node *nodes[2][NODES];
static volatile long sink;

static void look_up(int id, long rounds)
{
#ifndef FIXED
    struct node **table = nodes[0];
#else
    struct node **table = nodes[id];
#endif
    uint64_t state = 3 + id;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 40);
        struct node *node = table[state % NODES];
        node->references++;
        state += node->payload[10];
        node->references--;
    }
    sink = (long)state;
}

int main(int argc, char **argv)
{
    for (int i = 0; i < 2 * NODES; i++)
        nodes[i / NODES][i % NODES] = calloc(1, sizeof(struct node));
    run_pair(look_up, look_up, scaled(argc, argv, 9000000));
}
