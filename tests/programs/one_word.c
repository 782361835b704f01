/* one_word threads|processes|generated|faulting SECRET: two users go round and round one word, with each kind
 * of instruction whose trap must be decoded back. For x86-64. Each first prints its id, the word's address
 * and the code's. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* The word holds the address of `callee`, whose two top bytes are 0. */
__asm__(".globl circle, callee, circle_end\n"
        ".type circle, @function\n"
        "circle: push %rsi\n"
        "at_atomic: lock addq $0, (%rdi)\n"
        "at_read: mov 4(%rdi), %ecx\n"
        "at_write: movw $0, 6(%rdi)\n"
        "at_wide: movups (%rdi), %xmm0\n"
        "mov %rdi, %rax\n"
        "at_lost: mov (%rax), %rax\n"
        "at_call: call *(%rdi)\n"
        "jmp at_atomic\n"
        "callee: ret\n"
        "circle_end:\n");
extern const char circle[], callee[], circle_end[];

static const char *code = circle;
static uint64_t secret;

static void *use(void *word)
{
    *(const char **)word = code + (callee - circle);
    printf("%d %p %p\n", gettid(), word, (const void *)code);
    fflush(stdout);
    ((void (*)(void *, uint64_t))code)(word, secret);
    return NULL;
}

/* Page faults stand in for a hardware sampler: their samples have addresses, and no registers. */
static void *unmap_often(void *page)
{
    while (usleep(1000) == 0)
        madvise(page, 4096, MADV_DONTNEED);
    return NULL;
}

int main(int argc, char **argv)
{
    int fd = memfd_create("word", 0);
    if (argc < 3 || fd < 0 || ftruncate(fd, 4096) != 0)
        return 1;
    secret = strtoull(argv[2], NULL, 0);
    char *first = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (strcmp(argv[1], "generated") == 0) {
        char *copy = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        code = memcpy(copy, circle, (size_t)(circle_end - circle));
    }
    pthread_t other;
    if (strcmp(argv[1], "faulting") == 0)
        pthread_create(&other, NULL, unmap_often, first);
    if (strcmp(argv[1], "processes") != 0)
        pthread_create(&other, NULL, use, first + 64);
    else if (fork() == 0)
        first = mremap(first, 4096, 4096, MREMAP_MAYMOVE | MREMAP_FIXED,
                       mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    use(first + 64);
}
