/* Reading the memory of a running process, which is never stopped and never written.
 *
 * What is read is untrusted, and may change halfway. As with a cursor, a read that fails gives zeros, so a
 * walk through the process's structures ends by itself at a null pointer. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct process_memory {
    /* Returns how many bytes from `address` on it could read. */
    size_t (*read)(struct process_memory *memory, uint64_t address, void *buffer, size_t size);
    int32_t pid, tid; /* the thread serves once the main one has ended */
    bool refused;     /* by the kernel, for want of permission */
    /* Of reads, each of which counts once and once more for each page. When it is spent they fail, so that no
     * structure, however it loops, holds the recorder up. */
    uint64_t allowance;
    struct memory_block *blocks; /* that small reads have fetched; only those of this `age` count */
    uint64_t age;
};

struct process_memory memory_of_process(int32_t pid);
void memory_free(struct process_memory *memory);

/* Until this is called, a small read may give what an earlier one fetched beside its own bytes. */
static inline void memory_refresh(struct process_memory *memory)
{
    memory->age++;
}

/* One read of a task's memory, as far as that goes. Returns how many bytes. */
size_t memory_read_once(int32_t tid, uint64_t address, void *bytes, size_t size);

/* False unless all of it was read. */
bool memory_read(struct process_memory *memory, uint64_t address, void *buffer, size_t size);
/* The same into a block from malloc, or NULL; also beyond `limit` bytes. */
uint8_t *memory_copy(struct process_memory *memory, uint64_t address, uint64_t size, size_t limit);
/* An unsigned number of 1, 2, 4 or 8 bytes. */
uint64_t memory_number(struct process_memory *memory, uint64_t address, unsigned size);

static inline uint64_t memory_word(struct process_memory *memory, uint64_t address)
{
    return memory_number(memory, address, sizeof(uint64_t));
}

enum {
    MEMORY_STRING_SIZE = 128
};

/* A C string, cut to fit. Returns `buffer`. */
char *memory_string(struct process_memory *memory, uint64_t address, char buffer[MEMORY_STRING_SIZE]);
