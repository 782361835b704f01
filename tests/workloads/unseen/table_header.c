/* expect: false-sharing table slots inserted */
/* A loader counts its insertions in the header of a hash table, through which every look-up finds the slots.
 */
#include "../workload.h"

#include "../chores.h"

struct table {
    uint32_t *slots;
    uint64_t mask;
    APART atomic_long inserted;
};

static LINE_ALIGNED struct table *table;
static LINE_ALIGNED volatile uint64_t sinks[2][16];

__attribute__((noinline)) static uint32_t find(const volatile struct table *in, uint64_t hash)
{
    return in->slots[hash & in->mask];
}

static void look_up(int id, long rounds)
{
    uint64_t state = 7;
    for (long i = 0; i < rounds; i++)
        state = chore(state + find(table, state), 18) | 1;
    sinks[id][0] = state;
}

static void load(int id, long rounds)
{
    uint64_t state = 9;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 18);
        table->inserted++;
    }
    sinks[id][0] = state;
}

int main(int argc, char **argv)
{
    table = aligned_alloc(128, 256);
    *table = (struct table){ calloc(2048, sizeof(uint32_t)), 1023 };
    table->slots += 512;
    run_pair(look_up, load, scaled(argc, argv, 16000000));
}
