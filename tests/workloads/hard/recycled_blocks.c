// expect: false-sharing
/* Each thread frees a small block that main gave it, and gets the same block back from malloc. The bytes are
 * the program's, not the allocator's: no name or edit may come from libc's debug information. Build with -O0.
 */
#include "../workload.h"

#ifdef FIXED
enum {
    BLOCK = 40 + 128
};
#else
enum {
    BLOCK = 40
};
#endif

static char *given[2];

static void scribble(int id, long rounds)
{
    free(given[id]);
    for (int turn = 0; turn < 300000; turn++) {
        char *volatile block = malloc(BLOCK);
        for (long i = 0; i < rounds; i++)
            for (int at = 0; at < 40; at++) {
                block[at] = (char)at;
                volatile char copy = block[at];
                copy++;
            }
        free(block);
    }
}

int main(int argc, char **argv)
{
    do {
        given[0] = malloc(BLOCK);
        given[1] = malloc(BLOCK);
    } while (BLOCK == 40 && ((size_t)given[0] + 39) / 64 != (size_t)given[1] / 64);
    run_pair(scribble, scribble, scaled(argc, argv, 50));
}
