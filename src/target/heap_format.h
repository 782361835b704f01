/* The heap log, as the preloaded library writes it. docs/formats/heap-log.md describes it. */
#pragma once

#include <stdint.h>

#define HEAP_MAGIC UINT64_C(0x0a50414548433243)       /* "C2CHEAP\n", in the writer's byte order */
#define HEAP_CHUNK_MAGIC UINT64_C(0x0a4b4e4843433243) /* "C2CCHNK\n" */
#define HEAP_LIBRARY_NAME "libc2c-heap.so"
#define HEAP_SUFFIX ".heap"
/* The name under which a recording lists its log's token among its build ids. */
#define HEAP_TOKEN_NAME "[c2c-heap]"
/* Holds the log's path, a dot and its token in 16 hex digits: the log's name until the recording starts. */
#define HEAP_VARIABLE "C2C_HEAP_LOG"
/* The recorder's descriptor for the log, as a path in /proc: for when the log was moved or removed. */
#define HEAP_HELD_VARIABLE "C2C_HEAP_HELD"
/* Without this, AddressSanitizer ends a program that has any library loaded before it. */
#define HEAP_ASAN_OPTION "verify_asan_link_order=0"

enum {
    HEAP_VERSION = 2,      /* version 1 has no series and no map of frees */
    HEAP_ALIGNMENT = 4096, /* of chunks; the header fills the first */
    HEAP_MAX_CHUNK = 1 << 20,
    HEAP_MAX_CALLERS = 12,
    HEAP_MAX_LOSSES = 240,
    HEAP_TOKEN_DIGITS = 16,
    HEAP_TICK_MS = 4,
    HEAP_FIRST_CHUNK = 1 << 20, /* its offset. Between the header and it lies the map of frees */
    HEAP_FREED_MAP_SIZE = HEAP_FIRST_CHUNK - HEAP_ALIGNMENT,
    /* The log grows no further than this, nor than the disk's free space divided by that. */
    HEAP_MAX_SIZE = 256 << 20,
    HEAP_DISK_DIVISOR = 10,
};

/* After a loss, a process still tells roughly when it frees blocks, so that those logged before keep their
 * names. The byte of the map for a block's address is 0, or the mark of the first such free. */
static inline uint32_t heap_freed_index(uint64_t address)
{
    return (uint32_t)(address / 16 % (HEAP_FREED_MAP_SIZE - 1));
}

/* A mark is the time since the first loss, rounded down to a small floating-point number, plus one. */
static inline uint8_t heap_mark_of(uint64_t nanoseconds)
{
    uint64_t units = nanoseconds >> 24;
    unsigned exponent = units < 32 ? 0 : 59 - (unsigned)__builtin_clzll(units);
    return exponent > 13 ? UINT8_MAX : (uint8_t)(1 + 16 * exponent + (units >> exponent));
}

static inline uint64_t heap_mark_time(uint8_t mark)
{
    unsigned code = mark - 1U, exponent = code < 32 ? 0 : code / 16 - 1;
    return (uint64_t)(code - 16 * exponent) << exponent << 24;
}

enum heap_loss_reason {
    HEAP_LOSS_MAX_SIZE = -1,
    HEAP_LOSS_DISK_SHARE = -2,
    HEAP_LOSS_SANITIZER = -3,
};

/* A process logged no events from `time` on. */
struct heap_loss {
    uint64_t time;
    int32_t pid, reason; /* an errno, or an enum heap_loss_reason */
};

struct heap_header {
    uint64_t magic;
    uint64_t version;
    uint64_t token;
    uint64_t end;         /* of the chunks that have been handed out */
    uint64_t closed_size; /* the file's when the recording ended; 0 until then */
    /* With a multiplier of 0, times are CLOCK_MONOTONIC. Else they come from the CPU's counter, as SPE's do.
     */
    struct {
        uint64_t shift, multiplier, zero, cycles, mask;
    } ticks;
    uint64_t loss_count; /* beyond HEAP_MAX_LOSSES, the last one stands for every process */
    struct heap_loss losses[HEAP_MAX_LOSSES];
    uint64_t first_loss_time;
    uint32_t tick; /* the recorder counts it up, as a clock that costs the program one load */
};

_Static_assert(sizeof(struct heap_header) <= HEAP_ALIGNMENT, "the header fits before the first chunk");

/* Written by one thread at a time. Events follow, until a word of 0 or the chunk's end. */
struct heap_chunk {
    uint64_t magic;
    uint32_t size;
    int32_t pid;
    uint64_t time;
};

/* An event is 64-bit words. The first has the kind in its top byte, and a value below. */
enum heap_event {
    HEAP_THREAD = 1, /* value: the tid of what follows */
    HEAP_CALLERS,    /* value: how many return addresses follow */
    HEAP_ALLOCATE,   /* value: the address; then time, size, and the file offset of its HEAP_CALLERS */
    HEAP_FREE,       /* value: the address; then time */
    /* A series is a run of short-lived blocks with one address, size and list of callers. The event is a
     * HEAP_ALLOCATE for the last of them, and then the time of the first. */
    HEAP_SERIES_LIVE,  /* the last block lives until a HEAP_FREE */
    HEAP_SERIES_FREED, /* the last block was short-lived too */
};

/* Where events have their further words. */
enum {
    HEAP_WORD_TIME = 1,
    HEAP_WORD_SIZE,
    HEAP_WORD_CALLERS,
    HEAP_WORD_SINCE,
};

enum {
    HEAP_KIND_SHIFT = 56,
    HEAP_ALLOCATE_WORDS = 4,
    HEAP_FREE_WORDS = 2,
    HEAP_SERIES_WORDS = 5,
};

#define HEAP_VALUE_MASK ((UINT64_C(1) << HEAP_KIND_SHIFT) - 1)
