/* The heap log's events, written from inside the recorded program.
 *
 * Each thread writes to a mapped chunk of its own, so a killed program loses nothing. Nothing here allocates
 * or changes errno. Nor is there thread-local storage: that would enlarge a block that pthread_create
 * allocates, and so move the program's blocks. */
#pragma once

#include "preload/system.h"
#include "preload/unwind.h"
#include "target/heap_format.h"

/* An allocator takes some 15 ns for a block, so what runs for each is inline, and the rest kept out of its
 * way. */
#define INLINE inline __attribute__((always_inline))
#define OUT_OF_LINE __attribute__((noinline))

#if defined(__x86_64__)
#define LARGEST_PAGE 4096
#else
#define LARGEST_PAGE 65536
#endif

enum {
    THREAD_BITS = 16,
    FREE_COUNTS = 1 << 16,
    RECENT_CALLERS = 4096,
    KNOWN_STACK_BITS = 8,
    KNOWN_STACK_WAYS = 4,
    SERIES_SLOTS = 1 << 14,
    OUT_OF_REACH = 1 << 30, /* an age */
};

struct thread_log {
    bool busy;              /* in the allocator or in here, whose own calls are not logged */
    const void *last_block; /* that was logged */
    uint64_t last_time;

    /* For preload/series.h. `age` counts ticks, and leaps by OUT_OF_REACH when the events written so far may
     * no longer be changed: they are unmapped, or another thread's. */
    bool churning;
    const volatile uint32_t *clock; /* the header's tick */
    uint32_t tick, frees_in_tick;
    uint64_t age;

    clockid_t owner; /* tells the threads apart that had this pthread_t */
    bool introduced; /* the chunk names the thread */
    uint64_t *chunk, *at, *end;
    uint64_t chunk_offset;

    uint32_t next_way;
    struct known_stack {
        uint64_t callers_offset;
        struct unwind_trail trail;
    } stacks[1 << KNOWN_STACK_BITS][KNOWN_STACK_WAYS];
    struct {
        uint64_t hash, offset;
    } recent[RECENT_CALLERS];
    struct series_slot {
        uint64_t *event;
        uint64_t age;        /* the thread's, at the last allocation */
        uint32_t free_count; /* the process's for the address, then */
    } series[SERIES_SLOTS];  /* by address */
};

/* A forked child finds this zeroed, however it was forked. So it fills whole pages. */
extern struct process_log {
    _Alignas(LARGEST_PAGE) struct thread_slot {
        _Atomic uintptr_t thread;
        struct thread_log *log;
    } threads[1 << THREAD_BITS];
    /* By address, how many frees were logged. While that stays the same, no other thread has freed there. */
    _Atomic uint32_t free_counts[FREE_COUNTS];
    atomic_bool stopped;
} log_process __attribute__((visibility("hidden")));

/* Finds the log. Call it once, before there are threads. With a `refusal`, the reason for a heap_loss, that
 * is all that this process logs. */
void log_start(int refusal);

/* Later than the thread's last. */
uint64_t log_time(struct thread_log *log);

/* Writes a HEAP_ALLOCATE or a HEAP_SERIES_LIVE, after the block was allocated. NULL if the log is full. */
uint64_t *log_append_block(struct thread_log *log, enum heap_event kind, const void *block, size_t size,
                           uint64_t callers);
/* Call it before the block is freed, with a `time` of 0; or afterwards, with a log_time from before. */
void log_append_free(struct thread_log *log, const void *block, uint64_t time);
/* For a free by a thread that has no log. */
void log_missed_free(const void *block);

/* The calling thread's log, or NULL if nothing is to be logged. */
struct thread_log *log_of_thread(void);

static INLINE size_t log_first_slot(void)
{
    return (uint32_t)(system_thread() >> 12) * 0x9e3779b1U >> (32 - THREAD_BITS);
}

/* The same, at once or not at all. It still gives a log that has become full. */
static INLINE struct thread_log *log_at_hand(void)
{
    const struct thread_slot *slot = &log_process.threads[log_first_slot()];
    return atomic_load_explicit(&slot->thread, memory_order_relaxed) == system_thread() ? slot->log : NULL;
}

/* Serves log_callers. */
uint64_t log_learn_stack(struct thread_log *log, uintptr_t return_address, uintptr_t stack_pointer,
                         const uintptr_t *frame_pointer);

static INLINE struct known_stack *log_stack_ways(struct thread_log *log, const struct call_site *site)
{
    return log->stacks[(uint32_t)(site->return_address ^ site->stack_pointer) * 0x9e3779b1U >>
                       (32 - KNOWN_STACK_BITS)];
}

/* The offset of the event with the site's callers; 0 if the log is full. */
static INLINE uint64_t log_callers(struct thread_log *log, const struct call_site *site)
{
    const struct known_stack *ways = log_stack_ways(log, site);
    if (__builtin_expect(unwind_trail_holds(&ways->trail, site), true))
        return ways->callers_offset;
    return log_learn_stack(log, site->return_address, site->stack_pointer, site->frame_pointer);
}

static INLINE uint64_t log_event_head(enum heap_event kind, uint64_t value)
{
#if defined(__aarch64__)
    value &= HEAP_VALUE_MASK; /* a pointer's tag */
#endif
    return (uint64_t)kind << HEAP_KIND_SHIFT | value;
}

/* Words are stored in an order that leaves the log true whenever the program is killed. */
static INLINE void log_store(volatile uint64_t *word, uint64_t value)
{
    *word = value;
}
