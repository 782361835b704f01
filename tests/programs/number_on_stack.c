// Works with the number in $NUMBER in a register and on its stack. With $RESERVE, it first maps so many bytes
// and then becomes a program that has not.
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *reserve = getenv("RESERVE");
    if (reserve) {
        if (mmap(NULL, strtoull(reserve, NULL, 0), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
            MAP_FAILED)
            return 1;
        unsetenv("RESERVE");
        return execv(argv[0], argv);
    }
    uint64_t number = strtoull(getenv("NUMBER") ?: "0", NULL, 0), copy = number;
    for (long i = 0; i < 100000000; i++)
        __asm__ volatile("" ::"r"(number), "r"(&copy) : "memory");
    return 0;
}
