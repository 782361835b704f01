/* Runs a generated loop with $KEY on both sides of it. The argument says where: on the main "stack", on a
 * "thread"'s, or in a "page" of its own. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    KEY_BYTES = 256
};

static void run_in(uint8_t *memory)
{
    static long word;
    /* again: lock inc qword [rdi]; dec esi; jnz again; ret */
    static const uint8_t loop[] = { 0xf0, 0x48, 0xff, 0x07, 0xff, 0xce, 0x75, 0xf8, 0xc3 };
    const char *key = getenv("KEY") ?: "none";
    for (size_t at = 0; at < 2 * (size_t)KEY_BYTES; at++)
        memory[at] = (uint8_t)key[at % strlen(key)];
    memcpy(memory + KEY_BYTES, loop, sizeof loop);
    ((void (*)(long *, int))(memory + KEY_BYTES))(&word, 1 << 24);
    usleep(300000); /* for the recorder to look */
}

static void *run_on_stack(void *unused)
{
    uint8_t memory[2 * KEY_BYTES];
    run_in(memory);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t thread;
    if (strcmp(argv[1], "stack") == 0)
        run_on_stack(NULL);
    else if (strcmp(argv[1], "page") == 0)
        run_in(mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    else if (pthread_create(&thread, NULL, run_on_stack, NULL) == 0)
        pthread_join(thread, NULL);
    return 0;
}
