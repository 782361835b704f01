/* expect: none */
/* One stage fills blocks and the next digests them, each for about 300 us. Four blocks go round. */
#include "../workload.h"

#include "../chores.h"

#include <semaphore.h>

enum {
    BLOCKS = 4,
    WORDS = 256,
    PASSES = 160,
};

static LINE_ALIGNED volatile uint64_t blocks[BLOCKS][WORDS];
static LINE_ALIGNED sem_t empty;
static LINE_ALIGNED sem_t full;

static void stage(int id, long rounds)
{
    for (long i = 0; i < rounds; i++) {
        volatile uint64_t *block = blocks[i % BLOCKS];
        sem_wait(id ? &full : &empty);
        for (int pass = 0; pass < PASSES; pass++)
            for (int word = 0; word < WORDS; word++)
                block[word] = chore(block[word] + block[(word + WORDS - 1) % WORDS] + 1, 3);
        sem_post(id ? &empty : &full);
    }
}

int main(int argc, char **argv)
{
    sem_init(&empty, 0, BLOCKS);
    sem_init(&full, 0, 0);
    run_pair(stage, stage, scaled(argc, argv, 3000));
}
