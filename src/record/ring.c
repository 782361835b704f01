#include "record/ring.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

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

static uint64_t take(const uint8_t *buffer, size_t size, const __u64 *head_word, __u64 *tail_word,
                     struct text *out)
{
    uint64_t head = __atomic_load_n(head_word, __ATOMIC_ACQUIRE);
    uint64_t tail = head - MIN(head - *tail_word, size);
    out->length = 0;
    for (uint64_t at = tail; at != head;) {
        size_t offset = at & (size - 1);
        size_t length = MIN(head - at, size - offset);
        text_append(out, (const char *)buffer + offset, length);
        at += length;
    }
    __atomic_store_n(tail_word, head, __ATOMIC_RELEASE);
    return tail;
}

void ring_take_records(struct ring *ring, struct text *out)
{
    take(ring->data, ring->data_size, &ring->page->data_head, &ring->page->data_tail, out);
}

uint64_t ring_take_aux(struct ring *ring, struct text *out)
{
    return take(ring->aux, ring->aux_size, &ring->page->aux_head, &ring->page->aux_tail, out);
}
