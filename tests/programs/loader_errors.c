// Prints what the loader says of failed look-ups. Under --heap it must print the same.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void free_sized(void *block, size_t size) __attribute__((weak));

#ifdef OWN_ALLOCATOR
static _Alignas(64) char arena[1 << 20];
static size_t used;

void *malloc(size_t size)
{
    char *block = arena + used;
    used += (size / 64 + 1) * 64;
    return block;
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
    used += 64;
}
#endif

int main(void)
{
    void *first = dlsym(RTLD_DEFAULT, "optional_one");
    void *second = dlsym(RTLD_DEFAULT, "optional_two");
    printf("%p %p %s\n", first, second, dlerror());

    void *library = dlopen("libno-such-library.so", RTLD_NOW);
    void *volatile block = aligned_alloc(64, 64); /* the first call of it */
    block = malloc(200);
    if (free_sized)
        free_sized(block, 200);
    printf("%p %s\n", library, dlerror());
    printf("operator new: %p\n", dlsym(RTLD_DEFAULT, "_Znwm"));
}
