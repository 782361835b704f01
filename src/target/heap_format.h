/* The heap log, as the tracker writes it. docs/heap.md describes it. */
#pragma once

#include <stdint.h>

#define HEAP_MAGIC UINT64_C(0x0a50414548433243)       /* "C2CHEAP\n", in the writer's byte order */
#define HEAP_CHUNK_MAGIC UINT64_C(0x0a4b4e4843433243) /* "C2CCHNK\n" */
#define HEAP_SUFFIX ".heap"
/* The name under which a recording lists its log's token among its build ids. */
#define HEAP_TOKEN_NAME "[c2c-heap]"
/* Holds the log's path, a dot and its token in 16 hex digits: the log's name until the recording starts. */
#define HEAP_VARIABLE "C2C_HEAP_LOG"
/* The recorder's descriptor for the log, as a path in /proc: for when the log was moved or removed. */
#define HEAP_HELD_VARIABLE "C2C_HEAP_HELD"

enum {
    HEAP_VERSION = 1,
    HEAP_ALIGNMENT = 4096, /* of chunks; the header fills the first */
    HEAP_MAX_CHUNK = 1 << 20,
    HEAP_MAX_CALLERS = 12,
    HEAP_MAX_LOSSES = 240,
    HEAP_TOKEN_DIGITS = 16,
};

/* A process logged nothing from `time` on. */
struct heap_loss {
    uint64_t time;
    int32_t pid, reason; /* an errno */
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
};

enum {
    HEAP_KIND_SHIFT = 56,
    HEAP_ALLOCATE_WORDS = 4,
    HEAP_FREE_WORDS = 2,
};

#define HEAP_VALUE_MASK ((UINT64_C(1) << HEAP_KIND_SHIFT) - 1)
