/* Any bytes as the allocation log of a process, its child and its grandchild. */
#include "fuzz.h"

#include "target/heap.h"

#include <unistd.h>

enum {
    LOSS_BYTES = 40, /* an input begins with the header's count of losses, and two of them */
    SLICE = 256,
    QUERIES = 192,
    FIRST_PID = 1,
};

/* An input of odd size has its slices moved to where chunks can begin, so that a short one makes many. */
static void write_log(struct memory_file *file, const uint8_t *data, size_t size)
{
    struct heap_header header = { .magic = HEAP_MAGIC, .version = HEAP_VERSION };
    memcpy((char *)&header + offsetof(struct heap_header, loss_count), data, LOSS_BYTES);
    memory_file_append(file, &header, sizeof header);
    size_t slice = size % 2 ? SLICE : size;
    off_t place = HEAP_FIRST_CHUNK;
    REQUIRE(ftruncate(file->fd, place) == 0);
    for (size_t at = LOSS_BYTES; at < size; at += slice, place += HEAP_ALIGNMENT) {
        REQUIRE(ftruncate(file->fd, place + HEAP_ALIGNMENT) == 0 &&
                lseek(file->fd, place, SEEK_SET) == place);
        memory_file_append(file, data + at, MIN(slice, size - at));
    }
}

static void check_answers(const struct heap *heap)
{
    struct heap_query queries[QUERIES];
    for (int i = 0; i < QUERIES; i++)
        queries[i] = (struct heap_query){ FIRST_PID + i % 3, 0x1000 + i / 3 % 8 * 24, 5 + i / 24 * 32 };
    heap_find(heap, queries, QUERIES);
    for (const struct heap_query *query = queries; query < queries + QUERIES; query++) {
        const struct heap_block *block = &query->block;
        if (!query->found)
            continue;
        REQUIRE(query->addr >= block->start && query->addr - block->start < block->size);
        REQUIRE(query->time < block->freed && block->allocated < block->freed);
        REQUIRE(block->caller_count <= HEAP_MAX_CALLERS);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < LOSS_BYTES)
        return 0;
    struct memory_file file = memory_file_new();
    write_log(&file, data, size);
    REQUIRE(symlink(file.path, "fuzzed" HEAP_SUFFIX) == 0);

    const uint32_t forks[][4] = { { 2, 1, 2, 1 }, { 3, 2, 3, 2 } };
    struct side_record sides[] = {
        { { PERF_RECORD_FORK, 0, cursor_over(forks[0], sizeof forks[0], false) }, { 100 } },
        { { PERF_RECORD_FORK, 0, cursor_over(forks[1], sizeof forks[1], false) }, { 200 } },
    };
    struct build_id_entry token = { HEAP_TOKEN_NAME };
    struct recording recording = { "fuzzed", .features.build_ids = { &token, 1 },
                                   .side_records = { sides, 2 } };
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct target *target = target_build(&recording, &notes);
    struct heap *heap = heap_open("fuzzed", NULL, &recording, target, &notes);
    REQUIRE(unlink("fuzzed" HEAP_SUFFIX) == 0 && heap);
    check_answers(heap);
    heap_close(heap);
    target_free(target);
    file_close(&file.fd);
    return 0;
}
