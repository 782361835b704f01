#include "record/events/ring.h"

#include "base/vec.h"
#include "perfdata/recording.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 64 << 10 /* no record is larger */
};

/* Whole records. */
struct ring_piece {
    struct ring_piece *next;
    uint64_t start, size;
    char bytes[];
};

static size_t page_size(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

/* A writable mapping tells the kernel not to overwrite what has not been read. */
static void *map_shared(int fd, size_t size, size_t offset)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    return memory == MAP_FAILED ? NULL : memory;
}

bool ring_map(struct ring *ring, int fd, size_t data_size, size_t aux_size)
{
    *ring = (struct ring){ map_shared(fd, page_size() + data_size, 0), .data_size = data_size };
    if (!ring->page)
        return false;
    ring->data = (const uint8_t *)ring->page + page_size();
    if (!aux_size)
        return true;
    ring->page->aux_offset = page_size() + data_size;
    ring->page->aux_size = ring->aux_size = aux_size;
    ring->aux = map_shared(fd, aux_size, page_size() + data_size);
    if (!ring->aux)
        ring_unmap(ring);
    return ring->aux != NULL;
}

void ring_unmap(struct ring *ring)
{
    int saved = errno;
    if (ring->aux)
        munmap((void *)ring->aux, ring->aux_size);
    if (ring->page)
        munmap(ring->page, page_size() + ring->data_size);
    for (struct ring_piece *next; ring->backlog; ring->backlog = next) {
        next = ring->backlog->next;
        free(ring->backlog);
    }
    *ring = (struct ring){ 0 };
    errno = saved;
}

struct tick_clock ring_clock(const struct ring *ring)
{
    const volatile struct perf_event_mmap_page *page = ring->page;
    for (;;) {
        uint32_t version = __atomic_load_n(&page->lock, __ATOMIC_ACQUIRE);
        struct tick_clock clock = { page->time_shift,         page->time_mult, page->time_zero,
                                    page->time_cycles,        page->time_mask, page->cap_user_time_zero,
                                    page->cap_user_time_short };
        __atomic_thread_fence(__ATOMIC_ACQUIRE);
        if (page->lock == version && version % 2 == 0)
            return clock;
    }
}

static uint64_t load(const __u64 *word)
{
    return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void add_to_backlog(struct ring *ring, struct ring_piece *piece)
{
    piece->next = __atomic_load_n(&ring->backlog, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(&ring->backlog, &piece->next, piece, true, __ATOMIC_RELEASE,
                                        __ATOMIC_RELAXED))
        continue;
}

/* The copy counts only if no other thread has moved the tail meanwhile: the kernel may then have written over
 * it. False if there was no record. */
static bool move_piece(struct ring *ring)
{
    __u64 tail = load(&ring->page->data_tail);
    size_t size = MIN(load(&ring->page->data_head) - tail, MIN(ring->data_size, (size_t)PIECE_BYTES));
    size_t offset = tail & (ring->data_size - 1), before_wrap = MIN(size, ring->data_size - offset);
    struct ring_piece *piece = xmalloc(sizeof *piece + size);
    *piece = (struct ring_piece){ .start = tail };
    memcpy(piece->bytes, ring->data + offset, before_wrap);
    memcpy(piece->bytes + before_wrap, ring->data, size - before_wrap);
    struct cursor rest = cursor_over(piece->bytes, size, false);
    for (struct record record; record_next(&rest, &record);)
        piece->size = size - cursor_left(&rest);
    bool is_ours = __atomic_compare_exchange_n(&ring->page->data_tail, &tail, tail + piece->size, false,
                                               __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE);
    bool is_empty = is_ours && !piece->size;
    if (is_ours && !is_empty)
        add_to_backlog(ring, piece);
    else
        free(piece);
    return !is_empty;
}

void ring_make_room(struct ring *ring, size_t most)
{
    for (;;) {
        uint64_t taken = __atomic_load_n(&ring->taken, __ATOMIC_ACQUIRE), tail = load(&ring->page->data_tail);
        if (load(&ring->page->data_head) - tail < ring->data_size / 4 || tail - taken >= most ||
            !move_piece(ring))
            return;
    }
}

static int compare_pieces(const void *left, const void *right)
{
    return COMPARE((*(struct ring_piece *const *)left)->start, (*(struct ring_piece *const *)right)->start);
}

void ring_take_records(struct ring *ring, struct text *out)
{
    uint64_t head = load(&ring->page->data_head);
    while (load(&ring->page->data_tail) < head && move_piece(ring))
        continue;
    VEC(struct ring_piece *) pieces = { 0 };
    for (struct ring_piece *piece = __atomic_exchange_n(&ring->backlog, NULL, __ATOMIC_ACQUIRE); piece;
         piece = piece->next)
        VEC_PUSH(&pieces, piece);
    VEC_SORT(&pieces, compare_pieces);
    out->length = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        struct ring_piece *piece = pieces.items[i];
        if (piece->start != ring->taken) {
            add_to_backlog(ring, piece); /* another thread still holds an earlier one */
            continue;
        }
        text_append(out, piece->bytes, piece->size);
        __atomic_store_n(&ring->taken, piece->start + piece->size, __ATOMIC_RELEASE);
        free(piece);
    }
    VEC_FREE(&pieces);
}

uint64_t ring_take_aux(struct ring *ring, struct text *out)
{
    uint64_t head = load(&ring->page->aux_head);
    uint64_t tail = head - MIN(head - ring->page->aux_tail, ring->aux_size);
    out->length = 0;
    for (uint64_t at = tail; at != head;) {
        size_t offset = at & (ring->aux_size - 1);
        size_t length = MIN(head - at, ring->aux_size - offset);
        text_append(out, (const char *)ring->aux + offset, length);
        at += length;
    }
    __atomic_store_n(&ring->page->aux_tail, head, __ATOMIC_RELEASE);
    return tail;
}
