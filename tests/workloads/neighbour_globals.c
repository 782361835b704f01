/* expect: false-sharing random_state checksum */
#include "workload.h"
#include <stdint.h>
#include <stdio.h>

#if __has_attribute(no_reorder)
#define IN_ORDER __attribute__((no_reorder))
#else
#define IN_ORDER
#endif

/* Two modules' variables, which have nothing to do with each other but their place. */
IN_ORDER LINE_ALIGNED uint64_t random_state = 88172645463325252;
IN_ORDER APART uint32_t checksum = 1;

static __attribute__((noinline)) uint64_t next_random(void)
{
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return random_state >> 33;
}

static __attribute__((noinline)) void add_to_checksum(uint8_t byte)
{
    checksum = (checksum << 5) + checksum + byte;
}

static void roll_dice(int id, long rounds)
{
    long sixes = 0;
    for (long i = 0; i < rounds; i++)
        sixes += next_random() % 6 == 5;
    printf("%ld\n", sixes);
}

static void digest(int id, long rounds)
{
    for (long i = 0; i < rounds; i++)
        add_to_checksum(i ^ i >> 8);
}

int main(int argc, char **argv)
{
    run_pair(roll_dice, digest, scaled(argc, argv, 100000000));
}
