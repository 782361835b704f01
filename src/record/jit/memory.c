#include "record/jit/memory.h"

#include "isa/isa.h"

#include <errno.h>
#include <sys/uio.h>

enum {
    PAGE_BYTES = 4096,
    BLOCK_BYTES = 1024, /* a system call takes hardly longer for these than for one word */
    BLOCK_COUNT = 256,
};

struct memory_block {
    uint64_t address, age;
    uint8_t bytes[BLOCK_BYTES];
};

static size_t read_directly(struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
    struct iovec local = { buffer, size };
    struct iovec remote = { (void *)(uintptr_t)address, size }; // NOLINT(performance-no-int-to-ptr)
    ssize_t count = process_vm_readv(memory->pid, &local, 1, &remote, 1, 0);
    if (count < 0 && errno == ESRCH && memory->tid > 0)
        count = process_vm_readv(memory->tid, &local, 1, &remote, 1, 0);
    memory->refused |= count < 0 && (errno == EPERM || errno == EACCES || errno == ENOSYS);
    return count < 0 ? 0 : (size_t)count;
}

static size_t read_process(struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
    uint64_t offset = address % BLOCK_BYTES, start = address - offset;
    if (size > BLOCK_BYTES - offset)
        return read_directly(memory, address, buffer, size);
    memory->blocks = memory->blocks ?: xcalloc(BLOCK_COUNT, sizeof *memory->blocks);
    struct memory_block *block = &memory->blocks[start / BLOCK_BYTES % BLOCK_COUNT];
    if (block->address != start || block->age != memory->age) {
        bool is_whole = read_directly(memory, start, block->bytes, BLOCK_BYTES) == BLOCK_BYTES;
        block->address = is_whole ? start : 0;
        block->age = memory->age;
    }
    if (!block->address)
        return 0;
    memcpy(buffer, block->bytes + offset, size);
    return size;
}

/* A transfer stops only between its parts. */
size_t memory_read_once(int32_t tid, uint64_t address, void *bytes, size_t size)
{
    size_t head = MIN(size, PAGE_BYTES - address % PAGE_BYTES);
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the addresses are another process's
    struct iovec parts[] = { { (void *)address, head }, { (void *)(address + head), size - head } };
    ssize_t got = process_vm_readv(tid, &(struct iovec){ bytes, size }, 1, parts, ARRAY_SIZE(parts), 0);
    return (size_t)MAX(got, 0);
}

struct process_memory memory_of_process(int32_t pid)
{
    return (struct process_memory){ read_process, pid };
}

void memory_free(struct process_memory *memory)
{
    free(memory->blocks);
}

bool memory_read(struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
    uint64_t cost = 1 + size / PAGE_BYTES;
    bool may_read = address >= PAGE_BYTES && !memory->refused && memory->allowance >= cost;
    memory->allowance -= MIN(cost, memory->allowance);
    size_t count = may_read ? memory->read(memory, address, buffer, size) : 0;
    memset((char *)buffer + count, 0, size - count);
    return count == size;
}

uint8_t *memory_copy(struct process_memory *memory, uint64_t address, uint64_t size, size_t limit)
{
    if (size > limit || !memory->allowance)
        return NULL;
    uint8_t *bytes = xmalloc(size + 1);
    if (memory_read(memory, address, bytes, size))
        return bytes;
    free(bytes);
    return NULL;
}

uint64_t memory_number(struct process_memory *memory, uint64_t address, unsigned size)
{
    uint8_t bytes[sizeof(uint64_t)];
    return size && size <= sizeof bytes && memory_read(memory, address, bytes, size) ? isa_load(bytes, size)
                                                                                     : 0;
}

char *memory_string(struct process_memory *memory, uint64_t address, char buffer[MEMORY_STRING_SIZE])
{
    memory_read(memory, address, buffer, MEMORY_STRING_SIZE - 1);
    buffer[MEMORY_STRING_SIZE - 1] = '\0';
    return buffer;
}
