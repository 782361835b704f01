#include "base/alloc.h"

#include <malloc.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20,
};

static void *checked(void *memory)
{
    if (!memory) {
        fputs("c2c: out of memory\n     raise the memory limit, or read less with --time or --pid\n", stderr);
        _exit(1);
    }
    return memory;
}

/* Large arrays are filled at once and read at random, and both are quicker in huge pages. The advice takes in
 * the whole block, since a mapping that it splits can no longer grow in place. */
static void *advised(void *memory, size_t size)
{
    if (size < HUGE_PAGE_BYTES)
        return memory;
    size_t before = (uintptr_t)memory % (size_t)getpagesize();
    madvise((char *)memory - before, before + malloc_usable_size(memory), MADV_HUGEPAGE);
    return memory;
}

void *xmalloc(size_t size)
{
    return advised(checked(malloc(size ? size : 1)), size);
}

void *xcalloc(size_t count, size_t size)
{
    return advised(checked(calloc(count ? count : 1, size ? size : 1)), count * size);
}

void *xreallocarray(void *memory, size_t count, size_t size)
{
    return advised(checked(reallocarray(memory, count ? count : 1, size ? size : 1)), count * size);
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xvasprintf(const char *format, va_list args)
{
    char *text = NULL;
    return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    char *text = xvasprintf(format, args);
    va_end(args);
    return text;
}
