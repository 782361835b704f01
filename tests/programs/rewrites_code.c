/* Generates a loop that adds to one word, runs it, and then puts one for another word at the same address.
 * Prints the two addresses. With "jitdump" it lists both in such a file; with "closed" it lets nobody read
 * its memory. With "closed" or "once" it ends after the first loop. */
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

static long words[64];

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static FILE *open_dump(void)
{
    char name[64];
    snprintf(name, sizeof name, "jit-%d.dump", getpid());
    FILE *dump = fopen(name, "w+");
    if (!dump)
        return NULL;
    const uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    fwrite(header, sizeof header, 1, dump);
    return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED ? NULL : dump;
}

static void list_code(FILE *dump, const char *name, const uint8_t *code, size_t size)
{
    const uint64_t record[7] = {
        (sizeof record + strlen(name) + 1 + size) << 32, now(), 0, (uintptr_t)code, (uintptr_t)code, size
    };
    fwrite(record, sizeof record, 1, dump);
    fwrite(name, strlen(name) + 1, 1, dump);
    fwrite(code, size, 1, dump);
}

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    /* again: lock inc qword [rdi+0]; dec esi; jnz again; ret */
    uint8_t loop[] = { 0xf0, 0x48, 0xff, 0x47, 0, 0xff, 0xce, 0x75, 0xf7, 0xc3 };
    uint8_t *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *dump = strcmp(mode, "jitdump") == 0 ? open_dump() : NULL;
    if (strcmp(mode, "closed") == 0)
        prctl(PR_SET_DUMPABLE, 0);
    for (int version = 0; version < 2; version++) {
        loop[4] = (uint8_t)(64 * version);
        memcpy(code, loop, sizeof loop);
        if (dump)
            list_code(dump, version ? "second" : "first", code, sizeof loop);
        printf("%p\n", (void *)&words[8 * version]);
        for (uint64_t end = now() + 400000000; now() < end;)
            ((void (*)(long *, int))code)(words, 100000);
        if (strcmp(mode, "closed") == 0 || strcmp(mode, "once") == 0)
            break;
        usleep(300000);
    }
    return 0;
}
