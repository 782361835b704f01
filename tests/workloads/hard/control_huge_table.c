// expect: none
/* Both threads write all over a table far larger than the caches. The misses go to DRAM, and one thread alone
 * would have them too. */
#include "../workload.h"
#include <stdint.h>
#include <string.h>

enum {
    SLOTS = 1 << 26
};

static atomic_long *table;

static void count(int id, long rounds)
{
    uint64_t key = 11 + id;
    for (long i = 0; i < rounds; i++) {
        key ^= key << 13, key ^= key >> 7, key ^= key << 17;
        key += atomic_fetch_add(&table[key % SLOTS], 1);
    }
}

int main(int argc, char **argv)
{
    table = memset(malloc(SLOTS * sizeof *table), 1, SLOTS * sizeof *table);
    run_pair(count, count, scaled(argc, argv, 6000000));
}
