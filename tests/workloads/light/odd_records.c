// expect: false-sharing hits weight
// Records of 40 bytes, so that each field lies at many offsets of a line.
#include "../workload.h"

#include "../chores.h"

enum {
    RECORDS = 3000
};

struct record {
    APART atomic_long hits;
    long created, owner, flags;
    APART volatile long weight;
};

static struct record *records;
static volatile long sink;

static void count(int id, long rounds)
{
    uint64_t state = 5;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 24);
        records[state % RECORDS].hits++;
    }
}

static void weigh(int id, long rounds)
{
    uint64_t state = 9;
    for (long i = 0; i < rounds; i++) {
        state = chore(state, 24);
        state += records[state % RECORDS].weight;
    }
    sink = (long)state;
}

int main(int argc, char **argv)
{
    records = aligned_alloc(128, RECORDS * sizeof *records);
    for (int i = 0; i < RECORDS; i++)
        records[i] = (struct record){ .weight = 2 };
    run_pair(count, weigh, scaled(argc, argv, 15000000));
}
