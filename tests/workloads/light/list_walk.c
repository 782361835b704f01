// expect: false-sharing next uses
// One thread walks a list, so its loads overwrite their base. The other counts uses in the same nodes.
#include "../workload.h"

#include "../chores.h"

enum {
    NODES = 512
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
    for (long i = 0; i < rounds; i++)
        item = (item + (chore((uint64_t)item, 30) == 0))->next;
    sink = item;
}

static void use(int id, long rounds)
{
    uint64_t state = 5;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 30);
        items[state % NODES].uses++;
    }
}

int main(int argc, char **argv)
{
    items = aligned_alloc(128, NODES * sizeof *items);
    for (int i = 0; i < NODES; i++)
        items[i] = (struct item){ &items[(i * 5 + 17) % NODES] };
    run_pair(walk, use, scaled(argc, argv, 12000000));
}
