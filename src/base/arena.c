#include "base/arena.h"

#include <stdint.h>
#include <string.h>

enum {
    LEAST_BLOCK_SIZE = 512,
    BLOCK_SIZE = 64 * 1024,
    ALIGNMENT = 8,
};

struct arena_block {
    struct arena_block *older;
    char bytes[];
};

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        bytes = PTRDIFF_MAX / 2; /* fails below, as any other request that is too large */
    bytes = (bytes + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
    if (!arena->blocks || bytes > arena->size - arena->used) {
        /* Blocks start small, since there can be an arena for each of many thousand binaries. */
        arena->size = MAX(bytes, MIN(MAX(2 * arena->size, LEAST_BLOCK_SIZE), BLOCK_SIZE));
        arena->used = 0;
        arena->total += arena->size;
        struct arena_block *block = xcalloc(1, sizeof *block + arena->size);
        block->older = arena->blocks;
        arena->blocks = block;
    }
    arena->used += bytes;
    return arena->blocks->bytes + arena->used - bytes;
}

void *arena_copy(struct arena *arena, const void *bytes, size_t size)
{
    void *copy = arena_alloc(arena, 1, size);
    return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, text, strlen(text) + 1) : NULL;
}

char *arena_strndup(struct arena *arena, const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);
    return memcpy(arena_alloc(arena, 1, length + 1), text, length);
}

char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    AUTO_FREE char *text = xvasprintf(format, args);
    va_end(args);
    return arena_strdup(arena, text);
}

void arena_free(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *older = arena->blocks->older;
        free(arena->blocks);
        arena->blocks = older;
    }
    *arena = (struct arena){ 0 };
}
