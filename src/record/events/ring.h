/* One CPU's buffers, shared with the kernel: records, and for SPE the AUX area. */
#pragma once

#include "base/text.h"

#include <linux/perf_event.h>

struct ring {
    struct perf_event_mmap_page *page; /* NULL until it is mapped */
    const uint8_t *data, *aux;
    size_t data_size, aux_size; /* powers of two */
    struct ring_piece *backlog; /* out of the ring but not yet taken, in any order */
    uint64_t taken;             /* where the next piece to take begins in the endless stream */
};

/* How the CPU's counter becomes the time of records. This is the body of a TIME_CONV record. */
struct tick_clock {
    uint64_t shift, multiplier, zero, cycles, mask;
    uint8_t is_known, is_short, reserved[6];
};

/* Maps the buffers of an event. `aux_size` may be 0. False with errno set. */
bool ring_map(struct ring *ring, int fd, size_t data_size, size_t aux_size);
void ring_unmap(struct ring *ring);
struct tick_clock ring_clock(const struct ring *ring);

/* Moves records into the backlog if they pile up, until that has `most` bytes. Any thread may call it at any
 * time; it takes no lock, so a thread that loses its CPU there holds up no other. */
void ring_make_room(struct ring *ring, size_t most);

/* Each replaces `out` with what the kernel has written since the last call, in one piece, and gives the room
 * back. */
void ring_take_records(struct ring *ring, struct text *out);
/* Returns where the bytes begin in the endless stream. */
uint64_t ring_take_aux(struct ring *ring, struct text *out);
