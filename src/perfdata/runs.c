/* Finds runs of samples on several threads, so that the walk over the records can leap over them.
 *
 * Only the walk knows where records begin, so each block's first sample is guessed. A wrong guess is
 * harmless: the walk takes a run only if it arrives exactly at its start, and from there it would have found
 * the same. */
#include "base/file.h"
#include "base/parallel.h"
#include "perfdata/reader.h"

#include <stdatomic.h>

enum {
    BLOCK_SIZE = 128 * 1024,
    LEAST_RUN = 4, /* samples: fewer may be chance */
};

struct search {
    const struct reader *reader;
    int fd;
    uint64_t offset, end;
    struct sample_run *runs; /* one for each block */
    size_t block_count;
    atomic_size_t next_block;
};

/* The records from `at` on whose headers are in the block. `room` is what is left of the range. */
static struct sample_run follow(const uint8_t *block, size_t size, size_t at, uint64_t room, bool swap)
{
    struct sample_run run = { .offset = at };
    while (at + RECORD_HEADER_SIZE <= size) {
        uint32_t type = load_u32(block + at, swap);
        size_t record_size = load_u16(block + at + 6, swap);
        uint16_t *count = type == PERF_RECORD_SAMPLE            ? &run.samples
                          : type == RECORD_FINISHED_ROUND       ? &run.rounds
                          : type == PERF_RECORD_SWITCH          ? &run.switches
                          : type == PERF_RECORD_SWITCH_CPU_WIDE ? &run.cpu_switches
                                                                : NULL;
        if (!count || record_size < RECORD_HEADER_SIZE || at + record_size > room)
            break;
        uint64_t likeness = record_likeness(block + at);
        size_t last = MIN(size - RECORD_HEADER_SIZE, room - record_size);
        uint16_t repeats = 0;
        for (; at <= last && record_likeness(block + at) == likeness; at += record_size)
            repeats++;
        *count += repeats;
    }
    run.size = (uint32_t)(at - run.offset);
    return run;
}

/* Reads the end of the run's last record first, which lies beyond the block. False if that fails. */
static bool show_run(const struct search *search, unsigned worker, uint8_t *block, uint64_t start,
                     struct sample_run run)
{
    const struct reader *reader = search->reader;
    size_t rest = MAX(run.offset + run.size, BLOCK_SIZE) - BLOCK_SIZE;
    if (file_read_at(search->fd, block + BLOCK_SIZE, rest, start + BLOCK_SIZE) != (ssize_t)rest)
        return false;
    reader->observer->see(reader->observer, worker, reader->recording,
                          cursor_over(block + run.offset, run.size, reader->recording->swap));
    return true;
}

static void search_blocks(void *context, unsigned worker)
{
    struct search *search = context;
    AUTO_FREE uint8_t *block = xmalloc(BLOCK_SIZE + UINT16_MAX);
    for (size_t index; (index = search->next_block++) < search->block_count;) {
        if (worker == 0)
            progress_update(search->reader->progress, "indexing", index, search->block_count);
        uint64_t start = search->offset + (uint64_t)index * BLOCK_SIZE;
        if (file_read_at(search->fd, block, BLOCK_SIZE, start) != BLOCK_SIZE)
            return; /* the walk will say why */
        struct sample_run run = { 0 };
        /* Skipping as many places as there were other records keeps a block that is full of them linear. */
        for (size_t at = 0; at < BLOCK_SIZE && run.samples < LEAST_RUN;
             at += 8 * (size_t)(1 + run.rounds + run.switches + run.cpu_switches))
            run = follow(block, BLOCK_SIZE, at, search->end - start, search->reader->recording->swap);
        if (run.samples < LEAST_RUN)
            continue;
        if (reader_is_observed(search->reader) && !show_run(search, worker, block, start, run))
            return;
        run.offset += start;
        search->runs[index] = run;
    }
}

struct sample_run *runs_find(const struct reader *reader, int fd, uint64_t offset, uint64_t end,
                             size_t *count)
{
    struct search search = { reader, fd, offset, end, .block_count = (end - offset) / BLOCK_SIZE };
    search.runs = xcalloc(search.block_count, sizeof *search.runs);
    parallel_run((unsigned)MIN(reader->jobs, search.block_count), search_blocks, &search);
    *count = search.block_count;
    return search.runs;
}
