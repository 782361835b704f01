// Prints what the loader says of failed look-ups. Under --heap it must print the same.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

void free_sized(void *block, size_t size) __attribute__((weak));

int main(void)
{
    void *first = dlsym(RTLD_DEFAULT, "optional_one");
    void *second = dlsym(RTLD_DEFAULT, "optional_two");
    printf("%p %p %s\n", first, second, dlerror());

    void *library = dlopen("libno-such-library.so", RTLD_NOW);
    void *volatile block = realloc(aligned_alloc(64, 64), 200); /* the first calls of each */
    if (free_sized)
        free_sized(block, 200);
    printf("%p %s\n", library, dlerror());
    printf("operator new: %p\n", dlsym(RTLD_DEFAULT, "_Znwm"));
}
