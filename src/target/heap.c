/* A query becomes a probe in its own process, and one in each ancestor at the time of the fork. The first
 * pass over the log gives each probe the last block allocated over its address; the second finds that block's
 * end. Where no such block was alive, a series of short-lived ones may answer. */
#include "target/heap.h"

#include "base/file.h"
#include "base/text.h"
#include "target/model.h"
#include "target/side_file.h"

#include <errno.h>
#include <unistd.h>

enum {
    MAX_ANCESTORS = 32,
    FILTER_BITS = 1 << 18,
    FILTER_GRANULE = 64,
    FILTER_MAX_BLOCK = 1024,
};

struct heap {
    char *path;
    int fd;
    struct heap_header header;
    uint64_t first_chunk;
    uint8_t *freed_map; /* NULL if the log has none, or no loss */
    const struct target *target;
    struct notes *notes;
};

struct allocation {
    uint64_t start, size, time, callers_offset; /* `time` is 0 for none */
    int32_t pid, tid;
};

struct probe {
    uint64_t space, addr, time; /* the order of sorting; `space` is its owner number */
    uint64_t until;             /* frees count up to here: the fork, in an ancestor */
    size_t query;
    uint32_t generation; /* 0 in the query's own process */
    struct allocation allocation;
    uint64_t freed;
    uint64_t lost; /* from when on its process logged no events, or HEAP_NEVER_FREED */
    struct allocation series;
    uint64_t series_end;
};

struct probes {
    VEC(struct probe) list;
    struct bitset filter; /* of their granules, folded: most events are near no probe, and need no search */
};

/* The probes of one space, and the thread whose events are being read. */
struct heap_scope {
    struct probe *first, *end;
    const struct bitset *filter;
    int32_t pid, tid;
};

static const char *read_header(struct heap *heap, const char *held, const struct build_id *token)
{
    struct heap_header *header = &heap->header;
    heap->fd = file_open_regular(held ? held : heap->path);
    if (heap->fd < 0)
        return strerror(errno);
    if (file_read_at(heap->fd, header, sizeof *header, 0) != sizeof *header || header->magic != HEAP_MAGIC)
        return "not a heap log of this byte order";
    if (header->version < 1 || header->version > HEAP_VERSION)
        return "written by another version of c2c";
    if ((uint64_t)lseek(heap->fd, 0, SEEK_END) < header->closed_size)
        return "cut off";
    heap->first_chunk = header->version == 1 ? HEAP_ALIGNMENT : HEAP_FIRST_CHUNK;
    if (header->version > 1 && header->loss_count) {
        heap->freed_map = xmalloc(HEAP_FREED_MAP_SIZE);
        if (file_read_at(heap->fd, heap->freed_map, HEAP_FREED_MAP_SIZE, HEAP_ALIGNMENT) !=
            HEAP_FREED_MAP_SIZE)
            return "cut off";
    }
    return memcmp(&header->token, token->bytes, sizeof header->token) == 0
               ? NULL
               : "it belongs to another recording";
}

struct heap *heap_open(const char *path, const char *held, const struct recording *recording,
                       const struct target *target, struct notes *notes)
{
    const struct build_id *token = side_file_token(recording, SIDE_FILE_HEAP);
    if (!token)
        return NULL;
    struct heap *heap = xmalloc(sizeof *heap);
    *heap = (struct heap){ side_file_find(path, SIDE_FILE_HEAP), -1, .target = target, .notes = notes };
    const char *fault =
        strcmp(path, "-") == 0 ? "the recording comes from stdin" : read_header(heap, held, token);
    if (!fault)
        return heap;
    notes_add(notes, NOTE_WARNING,
              "%s: %s, so heap blocks are unknown; keep FILE" HEAP_SUFFIX " beside the recording FILE",
              heap->path, fault);
    heap_close(heap);
    return NULL;
}

void heap_close(struct heap *heap)
{
    if (!heap)
        return;
    file_close(&heap->fd);
    free(heap->freed_map);
    free(heap->path);
    free(heap);
}

static const struct space *space_at(const struct heap *heap, int32_t pid, uint64_t time)
{
    uint64_t from, until;
    const struct era *era = history_find(&heap->target->processes, pid, time, &from, &until);
    return era ? era->space : NULL;
}

void heap_note_loss(struct notes *notes, const char *path, const struct heap_loss *loss)
{
    if (loss->reason == HEAP_LOSS_SANITIZER)
        notes_add(notes, NOTE_WARNING,
                  "process %d was recorded without --heap, since its sanitizer must have the allocator to "
                  "itself; build it without -fsanitize to name heap blocks",
                  loss->pid);
    else if (loss->reason == HEAP_LOSS_MAX_SIZE)
        notes_add(notes, NOTE_WARNING,
                  "%s: it reached its limit of %d MiB, so blocks that were allocated later are not named; "
                  "record a shorter run",
                  path, HEAP_MAX_SIZE >> 20);
    else if (loss->reason == HEAP_LOSS_DISK_SHARE)
        notes_add(
            notes, NOTE_WARNING,
            "%s: it reached its limit of %d%% of the free disk space, so blocks that were allocated later "
            "are not named; make room, or record elsewhere with -o",
            path, 100 / HEAP_DISK_DIVISOR);
    else
        notes_add(notes, NOTE_WARNING, "%s: process %d could not log all its heap blocks: %s", path,
                  loss->pid, strerror(loss->reason));
}

/* When a process stopped logging events, or HEAP_NEVER_FREED. That is noted if it was by `time`. */
static uint64_t loss_time(const struct heap *heap, const struct space *space, uint64_t time)
{
    const struct heap_header *header = &heap->header;
    for (size_t i = 0; i < MIN(header->loss_count, (uint64_t)HEAP_MAX_LOSSES); i++) {
        const struct heap_loss *loss = &header->losses[i];
        bool is_for_all = i == HEAP_MAX_LOSSES - 1 && header->loss_count > HEAP_MAX_LOSSES;
        if (!is_for_all && space_at(heap, loss->pid, loss->time) != space)
            continue;
        if (loss->time <= time)
            heap_note_loss(heap->notes, heap->path, loss);
        return loss->time;
    }
    return HEAP_NEVER_FREED;
}

static void add_probes(const struct heap *heap, struct probes *probes, const struct heap_query *query,
                       size_t index)
{
    struct probe probe = {
        .addr = query->addr & HEAP_VALUE_MASK, .time = query->time, .until = UINT64_MAX, .query = index
    };
    for (const struct space *space = space_at(heap, query->pid, query->time);
         space && probe.generation <= MAX_ANCESTORS;
         space = space->depth > space->exec_depth ? space->parent : NULL) {
        probe.lost = loss_time(heap, space, probe.time);
        probe.space = space->owner;
        VEC_PUSH(&probes->list, probe);
        probe.time = probe.until = space->fork_time;
        probe.generation++;
    }
}

static int compare_places(const void *a, const void *b)
{
    const struct probe *left = a, *right = b;
    if (left->space != right->space)
        return COMPARE(left->space, right->space);
    return left->addr != right->addr ? COMPARE(left->addr, right->addr) : COMPARE(left->time, right->time);
}

static int compare_queries(const void *a, const void *b)
{
    const struct probe *left = a, *right = b;
    return left->query != right->query ? COMPARE(left->query, right->query)
                                       : COMPARE(left->generation, right->generation);
}

static bool is_same_address(const struct probe *a, const struct probe *b)
{
    return a->space == b->space && a->addr == b->addr;
}

/* The first probe that is not before the place. */
static struct probe *seek(struct probe *first, struct probe *end, uint64_t space, uint64_t addr,
                          uint64_t time)
{
    const struct probe key = { space, addr, time };
    while (first < end) {
        struct probe *middle = first + (end - first) / 2;
        if (compare_places(middle, &key) < 0)
            first = middle + 1;
        else
            end = middle;
    }
    return first;
}

static bool may_hold_probe(const struct heap_scope *scope, uint64_t start, uint64_t size)
{
    if (size > FILTER_MAX_BLOCK)
        return true;
    for (uint64_t granule = start / FILTER_GRANULE; granule * FILTER_GRANULE < start + size; granule++)
        if (bitset_has(scope->filter, granule % FILTER_BITS))
            return true;
    return false;
}

static struct allocation allocation_of(const struct heap_scope *scope, const uint64_t *event)
{
    return (struct allocation){ event[0] & HEAP_VALUE_MASK,
                                event[HEAP_WORD_SIZE],
                                event[HEAP_WORD_TIME],
                                event[HEAP_WORD_CALLERS],
                                scope->pid,
                                scope->tid };
}

/* Where series overlap, threads had the address by turns. The block is then known only for the probe's own
 * instant, and its callers are not. */
static void tell_series(struct probe *probe, struct allocation series, uint64_t end)
{
    if (probe->series.time) {
        series.time = probe->time;
        end = probe->time + 1;
        series.callers_offset = 0;
    }
    probe->series = series;
    probe->series_end = end;
}

static void see_series(const struct heap_scope *scope, const uint64_t *event)
{
    struct allocation series = allocation_of(scope, event);
    uint64_t end = series.time, space = scope->first->space;
    series.time = event[HEAP_WORD_SINCE];
    if (series.time >= end || !may_hold_probe(scope, series.start, series.size))
        return;
    struct probe *probe = seek(scope->first, scope->end, space, series.start, series.time);
    while (probe < scope->end && probe->addr - series.start < series.size) {
        if (probe->time < series.time)
            probe = seek(probe, scope->end, space, probe->addr, series.time);
        else if (probe->time >= end)
            probe = seek(probe, scope->end, space, probe->addr + 1, series.time);
        else
            tell_series(probe++, series, end);
    }
}

/* At each address, only the next probe in time is told. The later ones learn from it afterwards. */
static void see_allocation(const struct heap_scope *scope, const uint64_t *event)
{
    struct allocation block = allocation_of(scope, event);
    if (!may_hold_probe(scope, block.start, block.size))
        return;
    uint64_t space = scope->first->space;
    struct probe *probe = seek(scope->first, scope->end, space, block.start, block.time);
    while (probe < scope->end && probe->addr - block.start < block.size) {
        if (probe->time < block.time) {
            probe = seek(probe, scope->end, space, probe->addr, block.time);
            continue;
        }
        if (block.time > probe->allocation.time)
            probe->allocation = block;
        probe = seek(probe, scope->end, space, probe->addr + 1, block.time);
    }
}

/* Now a probe's place is its block's start and allocation time. Only the last before the free is told. */
static void see_free(const struct heap_scope *scope, const uint64_t *event)
{
    uint64_t start = event[0] & HEAP_VALUE_MASK, time = event[HEAP_WORD_TIME];
    if (!may_hold_probe(scope, start, 1))
        return;
    struct probe *after = seek(scope->first, scope->end, scope->first->space, start, time);
    if (after > scope->first && after[-1].addr == start)
        after[-1].freed = MIN(after[-1].freed, time);
}

/* 0 for an event that is none. */
static size_t event_words(uint64_t head)
{
    uint64_t value = head & HEAP_VALUE_MASK;
    switch (head >> HEAP_KIND_SHIFT) {
    case HEAP_THREAD:
        return 1;
    case HEAP_CALLERS:
        return value <= HEAP_MAX_CALLERS ? 1 + value : 0;
    case HEAP_ALLOCATE:
        return HEAP_ALLOCATE_WORDS;
    case HEAP_FREE:
        return HEAP_FREE_WORDS;
    case HEAP_SERIES_LIVE:
    case HEAP_SERIES_FREED:
        return HEAP_SERIES_WORDS;
    default:
        return 0;
    }
}

static bool read_events(struct heap_scope *scope, const uint64_t *event, const uint64_t *end,
                        enum heap_event wanted)
{
    for (size_t words; event < end && *event; event += words) {
        words = event_words(*event);
        if (!words || words > (size_t)(end - event))
            return false;
        enum heap_event kind = *event >> HEAP_KIND_SHIFT;
        if (kind == HEAP_THREAD)
            scope->tid = (int32_t)*event;
        if (wanted == HEAP_FREE && kind == HEAP_FREE)
            see_free(scope, event);
        if (wanted == HEAP_ALLOCATE && (kind == HEAP_ALLOCATE || kind == HEAP_SERIES_LIVE))
            see_allocation(scope, event);
        if (wanted == HEAP_ALLOCATE && (kind == HEAP_SERIES_LIVE || kind == HEAP_SERIES_FREED))
            see_series(scope, event);
    }
    return true;
}

static bool read_chunk(const struct heap *heap, struct probes *probes, const struct heap_chunk *chunk,
                       uint64_t offset, uint64_t *words, enum heap_event wanted)
{
    const struct space *space = space_at(heap, chunk->pid, chunk->time);
    if (!space)
        return true;
    struct probe *first = probes->list.items, *end = first + probes->list.count;
    struct heap_scope scope = { seek(first, end, space->owner, 0, 0),
                                seek(first, end, space->owner + 1, 0, 0), &probes->filter, chunk->pid };
    size_t size = chunk->size - sizeof *chunk;
    return scope.first == scope.end ||
           (file_read_at(heap->fd, words, size, offset + sizeof *chunk) == (ssize_t)size &&
            read_events(&scope, words, words + size / sizeof *words, wanted));
}

/* False if the log is damaged: a missing free would make any answer doubtful. */
static bool read_log(const struct heap *heap, struct probes *probes, enum heap_event wanted)
{
    VEC_SORT(&probes->list, compare_places);
    VEC_EACH(probe, &probes->list)
        bitset_add(&probes->filter, probe->addr / FILTER_GRANULE % FILTER_BITS);
    AUTO_FREE uint64_t *words = xmalloc(HEAP_MAX_CHUNK);
    struct heap_chunk chunk;
    uint64_t offset = heap->first_chunk;
    while (probes->list.count && file_read_at(heap->fd, &chunk, sizeof chunk, offset) == sizeof chunk) {
        if (!chunk.magic) { /* handed out, but never begun */
            offset += HEAP_ALIGNMENT;
            continue;
        }
        if (chunk.magic != HEAP_CHUNK_MAGIC || !chunk.size || chunk.size % HEAP_ALIGNMENT ||
            chunk.size > HEAP_MAX_CHUNK || !read_chunk(heap, probes, &chunk, offset, words, wanted)) {
            notes_add(heap->notes, NOTE_WARNING,
                      "%s: damaged after byte %llu, so heap blocks are unknown; record again", heap->path,
                      (unsigned long long)offset);
            return false;
        }
        offset += chunk.size;
    }
    return true;
}

static void spread_allocations(struct probes *probes)
{
    for (size_t i = 1; i < probes->list.count; i++) {
        struct probe *probe = &probes->list.items[i];
        if (is_same_address(probe - 1, probe) && probe[-1].allocation.time > probe->allocation.time)
            probe->allocation = probe[-1].allocation;
    }
}

/* Keeps each query's probes up to the first that found a block, and aims them all at that block. */
static void aim_at_blocks(struct probes *probes)
{
    VEC_SORT(&probes->list, compare_queries);
    struct probe *items = probes->list.items;
    size_t kept = 0, answered = SIZE_MAX;
    for (size_t i = 0; i < probes->list.count; i++) {
        const struct probe finder = items[i];
        if (!finder.allocation.time || finder.query == answered)
            continue;
        answered = finder.query;
        for (size_t j = i - finder.generation; j <= i; j++) {
            struct probe *probe = &items[kept++];
            *probe = items[j];
            probe->allocation = finder.allocation;
            probe->addr = finder.allocation.start;
            probe->time = finder.allocation.time;
            probe->freed = HEAP_NEVER_FREED;
        }
    }
    probes->list.count = kept;
}

static void spread_frees(struct probes *probes)
{
    for (size_t i = probes->list.count; i > 1; i--) {
        struct probe *probe = &probes->list.items[i - 1];
        if (is_same_address(probe - 1, probe))
            probe[-1].freed = MIN(probe[-1].freed, probe->freed);
    }
}

struct known_callers {
    uint64_t key; /* their offset */
    uint64_t words[1 + HEAP_MAX_CALLERS];
};

static void fill_callers(const struct heap *heap, struct table *known, uint64_t offset,
                         struct heap_block *block)
{
    struct known_callers *callers = TABLE_GET(known, struct known_callers, &offset);
    if (!callers->words[0])
        file_read_at(heap->fd, callers->words, sizeof callers->words, offset);
    size_t words = event_words(callers->words[0]);
    if (callers->words[0] >> HEAP_KIND_SHIFT != HEAP_CALLERS || !words)
        return;
    block->caller_count = (uint32_t)words - 1;
    memcpy(block->callers, callers->words + 1, block->caller_count * sizeof *block->callers);
}

static struct heap_block block_of(const struct heap *heap, struct table *callers,
                                  const struct allocation *allocation, uint64_t freed)
{
    struct heap_block block = { allocation->start, allocation->size, allocation->time, freed,
                                allocation->pid,   allocation->tid };
    fill_callers(heap, callers, allocation->callers_offset, &block);
    return block;
}

static void answer_by_series(const struct heap *heap, const struct probes *probes, struct heap_query *queries)
{
    CLEANUP(table_free) struct table callers = { 0 };
    VEC_EACH(probe, &probes->list) {
        if (probe->generation == 0 && probe->series.time) {
            queries[probe->query].found = true;
            queries[probe->query].block = block_of(heap, &callers, &probe->series, probe->series_end);
        }
    }
}

/* The earliest that the probe's process can have freed the block. */
static uint64_t earliest_free(const struct heap *heap, const struct probe *probe)
{
    uint64_t unlogged = probe->lost;
    if (heap->freed_map) {
        uint8_t mark = heap->freed_map[heap_freed_index(probe->allocation.start)];
        unlogged =
            mark ? MAX(unlogged, heap->header.first_loss_time + heap_mark_time(mark)) : HEAP_NEVER_FREED;
    }
    return MIN(probe->freed, unlogged);
}

static void answer_by_blocks(const struct heap *heap, struct probes *probes, struct heap_query *queries)
{
    CLEANUP(table_free) struct table callers = { 0 };
    VEC_SORT(&probes->list, compare_queries);
    const struct probe *end = probes->list.items + probes->list.count;
    for (const struct probe *probe = probes->list.items; probe < end;) {
        const struct probe *first = probe;
        uint64_t freed = HEAP_NEVER_FREED;
        for (; probe < end && probe->query == first->query; probe++)
            if (earliest_free(heap, probe) <= probe->until)
                freed = MIN(freed, earliest_free(heap, probe));
        struct heap_query *query = &queries[first->query];
        if (query->time < freed) {
            query->found = true;
            query->block = block_of(heap, &callers, &first->allocation, freed);
        }
    }
}

void heap_find(const struct heap *heap, struct heap_query *queries, size_t count)
{
    struct probes probes = { 0 };
    for (size_t i = 0; i < count; i++) {
        queries[i].found = false;
        add_probes(heap, &probes, &queries[i], i);
    }
    if (read_log(heap, &probes, HEAP_ALLOCATE)) {
        answer_by_series(heap, &probes, queries);
        spread_allocations(&probes);
        aim_at_blocks(&probes);
        if (read_log(heap, &probes, HEAP_FREE)) {
            spread_frees(&probes);
            answer_by_blocks(heap, &probes, queries);
        }
    }
    VEC_FREE(&probes.list);
    bitset_free(&probes.filter);
}
