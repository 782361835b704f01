// Looks up $HASH in a table for $SECONDS, with a load that stalls and overwrites its index. Then it maps
// $LATER_BYTES, and prints the table's address.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

static uint64_t table[2048];

__attribute__((noinline)) static void look_up(uint64_t hash)
{
    for (int i = 0; i < 10000; i++)
        __asm__ volatile(
            "mov %0, %%rax; and $2047, %%eax; clflush (%1,%%rax,8); mfence; mov (%1,%%rax,8), %%rax"
            :
            : "r"(hash), "r"(table)
            : "rax", "memory");
}

int main(void)
{
    uint64_t hash = strtoull(getenv("HASH") ?: "0", NULL, 10);
    double seconds = strtod(getenv("SECONDS") ?: "0", NULL);
    while ((double)clock() < seconds * CLOCKS_PER_SEC)
        look_up(hash);
    size_t later = strtoull(getenv("LATER_BYTES") ?: "1", NULL, 10);
    if (mmap(NULL, later, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED)
        return 1;
    printf("%p\n", (void *)table);
}
