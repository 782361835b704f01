/* What keeps the log small, and the program fast, when it allocates all the time.
 *
 * A thread that frees at a great rate is *churning*, and its blocks are logged as series (heap_format.h).
 * When it frees a block of its own within a tick or two, the event is marked, and the next block at that
 * address takes it over. That needs neither a new event nor a clock. Any other block keeps its event, and
 * gets one for its free: so every block that lives longer, or goes to another thread, is in the log. */
#pragma once

#include "preload/log.h"

enum {
    CHURNING_FREES = 256,      /* in one tick. Logging fewer one by one takes about 1% of the thread's time */
    SERIES_GAP_TICKS = 16,     /* a series outlasts a preemption, but not a longer pause */
    KEPT_SERIES_NS = 20000000, /* a shorter series is overwritten by the next at its address */
};

/* Neighbouring blocks get neighbouring places, so that a thread uses few lines of a table. */
static INLINE size_t series_index(const void *block)
{
    return (uintptr_t)block >> 4 ^ (uintptr_t)block >> 16;
}

static INLINE _Atomic uint32_t *series_free_count(const void *block)
{
    return &log_process.free_counts[series_index(block) % FREE_COUNTS];
}

/* Puts the block into a spare event, unless that holds a series worth keeping. */
static INLINE bool series_restart(uint64_t *event, uint64_t time, size_t size, uint64_t callers)
{
    if (event[HEAP_WORD_TIME] - event[HEAP_WORD_SINCE] >= KEPT_SERIES_NS)
        return false;
    log_store(&event[HEAP_WORD_SINCE], time);
    log_store(&event[HEAP_WORD_SIZE], size);
    log_store(&event[HEAP_WORD_CALLERS], callers);
    return true;
}

static INLINE void series_revive(uint64_t *event, uint64_t time, const void *block)
{
    log_store(&event[HEAP_WORD_TIME], time);
    log_store(event, log_event_head(HEAP_SERIES_LIVE, (uintptr_t)block));
}

/* For a block that this thread did not free a moment ago, and that so needs the exact time. */
static OUT_OF_LINE void series_begin(struct thread_log *log, const void *block, size_t size, uint64_t callers)
{
    if (!log->churning) {
        log_append_block(log, HEAP_ALLOCATE, block, size, callers);
        return;
    }
    struct series_slot *slot = &log->series[series_index(block) % SERIES_SLOTS];
    slot->free_count = atomic_load_explicit(series_free_count(block), memory_order_relaxed);
    if (log->age - slot->age < OUT_OF_REACH && *slot->event >> HEAP_KIND_SHIFT == HEAP_SERIES_FREED &&
        series_restart(slot->event, log_time(log), size, callers))
        series_revive(slot->event, log->last_time, block);
    else
        slot->event = log_append_block(log, HEAP_SERIES_LIVE, block, size, callers);
    slot->age = slot->event ? log->age : 0;
}

/* Call it after the block was allocated. */
static INLINE void series_allocation(struct thread_log *log, const void *block, size_t size, uint64_t callers)
{
    log->last_block = block;
    struct series_slot *slot = &log->series[series_index(block) % SERIES_SLOTS];
    /* If this thread was the last to free here, its last time keeps the address's events in order. */
    if (__builtin_expect(log->churning && log->age - slot->age <= SERIES_GAP_TICKS, true)) {
        uint64_t *event = slot->event, time = ++log->last_time;
        if (*event == log_event_head(HEAP_SERIES_FREED, (uintptr_t)block) &&
            slot->free_count == atomic_load_explicit(series_free_count(block), memory_order_relaxed) &&
            ((event[HEAP_WORD_SIZE] == size && event[HEAP_WORD_CALLERS] == callers) ||
             series_restart(event, time, size, callers))) {
            series_revive(event, time, block);
            slot->age = log->age;
            return;
        }
    }
    series_begin(log, block, size, callers);
}

static OUT_OF_LINE void series_begin_tick(struct thread_log *log)
{
    uint32_t ticks = *log->clock - log->tick;
    log->churning = ticks <= SERIES_GAP_TICKS && log->frees_in_tick > CHURNING_FREES;
    log->tick += ticks;
    log->age += ticks;
    log->frees_in_tick = 0;
    log_time(log);
}

/* The block's event, if the thread allocated it a moment ago; else NULL. */
static INLINE uint64_t *series_of_young_block(const struct thread_log *log, const void *block)
{
    const struct series_slot *slot = &log->series[series_index(block) % SERIES_SLOTS];
    bool is_young = log->churning && *log->clock == log->tick && log->age - slot->age <= 1 &&
                    *slot->event == log_event_head(HEAP_SERIES_LIVE, (uintptr_t)block) &&
                    slot->free_count == atomic_load_explicit(series_free_count(block), memory_order_relaxed);
    return is_young ? slot->event : NULL;
}

static INLINE void series_end_block(struct thread_log *log, uint64_t *event, const void *block)
{
    log_store(event, log_event_head(HEAP_SERIES_FREED, (uintptr_t)block));
    log->frees_in_tick++;
}

/* `time` is as for log_append_free. */
static inline void series_free(struct thread_log *log, const void *block, uint64_t time)
{
    if (*log->clock != log->tick)
        series_begin_tick(log);
    uint64_t *event = series_of_young_block(log, block);
    if (event) {
        series_end_block(log, event, block);
        return;
    }
    atomic_fetch_add_explicit(series_free_count(block), 1, memory_order_relaxed);
    log_append_free(log, block, time);
    log->churning |= ++log->frees_in_tick > CHURNING_FREES;
}
