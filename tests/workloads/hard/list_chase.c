// expect: false-sharing next uses
// One thread does nothing but follow a list, so no sample shows an address that it has loaded from. The other
// counts uses in the same nodes.
#include "../workload.h"

enum {
    NODES = 256
};

struct item {
    LINE_ALIGNED struct item *volatile next;
    APART atomic_long uses;
};

static struct item *items;
static void *volatile sink;

static void walk(int id, long rounds)
{
    struct item *item = items;
    for (long i = 0; i < 2 * rounds; i++)
        item = item->next;
    sink = item;
}

static void use(int id, long rounds)
{
    for (long i = 0; i < rounds; i++)
        items[i * 77 % NODES].uses++;
}

int main(int argc, char **argv)
{
    items = aligned_alloc(128, NODES * sizeof *items);
    for (int i = 0; i < NODES; i++)
        items[i] = (struct item){ &items[(i * 5 + 17) % NODES] };
    run_pair(walk, use, scaled(argc, argv, 60000000));
}
