#include "preload/log.h"

#include "preload/log_file.h"
#include "preload/next.h"
#include "preload/objects.h"

#include <sys/mman.h>

enum {
    THREAD_PROBES = 256,
};

#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

struct process_log log_process;

/* Written only by log_start. */
static _Alignas(128) size_t page_size; /* 0 if nothing is logged */
/* pthread_getcpuclockid. Before glibc 2.34, only a program that loads libpthread has it. */
static int (*clock_of_thread)(pthread_t thread, clockid_t *clock);

static struct thread_log *new_log(void)
{
    long memory = SYSTEM_CALL(SYS_mmap, NULL, sizeof(struct thread_log), PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    if (memory < 0)
        return NULL;
    SYSTEM_CALL(SYS_madvise, memory, sizeof(struct thread_log), MADV_WIPEONFORK);
    struct thread_log *log = (struct thread_log *)memory;
    log->clock = log_file_tick();
    log->age = OUT_OF_REACH;
    return log;
}

static void stop(int reason)
{
    uint64_t time = log_file_time();
    if (!atomic_exchange(&log_process.stopped, true))
        log_file_report_loss(time, reason);
}

void log_start(int refusal)
{
    if (!log_file_open())
        return;
    int reason = refusal ?: (int)-SYSTEM_CALL(SYS_madvise, &log_process, sizeof log_process, MADV_WIPEONFORK);
    if (reason) {
        log_file_report_loss(log_file_time(), reason);
        return;
    }
    objects_start();
    clock_of_thread = next_definition("pthread_getcpuclockid");
    page_size = (size_t)getpagesize();
}

static bool has_stopped(void)
{
    return atomic_load_explicit(&log_process.stopped, memory_order_relaxed);
}

/* The id of a thread's clock is made from its tid, without a system call. */
static void check_owner(struct thread_log *log)
{
    clockid_t owner = 0;
    if (clock_of_thread)
        clock_of_thread(pthread_self(), &owner);
    else
        owner = (clockid_t)SYSTEM_CALL(SYS_gettid);
    if (owner == log->owner)
        return;
    log->owner = owner;
    log->introduced = log->churning = false;
    log->frees_in_tick = 0;
    log->age += OUT_OF_REACH;
}

/* Slots are never given up. A thread that gets the stack of an ended one gets its pthread_t, and its slot. */
struct thread_log *log_of_thread(void)
{
    if (!page_size || has_stopped())
        return NULL;
    uintptr_t thread = system_thread();
    for (size_t i = 0; i < THREAD_PROBES; i++) {
        struct thread_slot *slot = &log_process.threads[(log_first_slot() + i) % (1 << THREAD_BITS)];
        uintptr_t owner = atomic_load_explicit(&slot->thread, memory_order_relaxed);
        if (owner != thread && (owner || !atomic_compare_exchange_strong(&slot->thread, &owner, thread)))
            continue;
        if (!slot->log)
            slot->log = new_log();
        if (!slot->log)
            break;
        return slot->log;
    }
    stop(ENOMEM);
    return NULL;
}

/* Chunks grow, so that a thread that allocates little takes little. */
static bool begin_chunk(struct thread_log *log)
{
    size_t old_size = log->chunk ? (size_t)(log->end - log->chunk) * sizeof *log->chunk : 0;
    size_t size = old_size ? old_size * 4 : page_size;
    size = size < HEAP_MAX_CHUNK ? size : HEAP_MAX_CHUNK;
    if (log->chunk)
        SYSTEM_CALL(SYS_munmap, log->chunk, old_size);
    log->chunk = log->at = log->end = NULL;
    log->introduced = false;
    log->age += OUT_OF_REACH;
    struct heap_chunk *chunk;
    int reason = log_file_add_chunk(size, &chunk, &log->chunk_offset);
    if (reason) {
        stop(reason);
        return false;
    }
    log->chunk = (uint64_t *)chunk;
    log->at = (uint64_t *)(chunk + 1);
    log->end = log->chunk + size / sizeof *log->chunk;
    return true;
}

static uint64_t offset_of(const struct thread_log *log, const uint64_t *word)
{
    return log->chunk_offset + (uint64_t)(word - log->chunk) * sizeof *word;
}

/* Ends the event at log->at with its first word, and returns it. */
static uint64_t *commit(struct thread_log *log, enum heap_event kind, uint64_t value, size_t words)
{
    uint64_t *event = log->at;
    atomic_signal_fence(memory_order_release);
    log_store(event, log_event_head(kind, value));
    log->at += words;
    return event;
}

static bool reserve(struct thread_log *log, size_t words)
{
    if (has_stopped())
        return false;
    check_owner(log);
    if ((!log->chunk || (size_t)(log->end - log->at) <= words) && !begin_chunk(log))
        return false;
    if (!log->introduced)
        commit(log, HEAP_THREAD, (uint64_t)SYSTEM_CALL(SYS_gettid), 1);
    log->introduced = true;
    return true;
}

uint64_t log_time(struct thread_log *log)
{
    uint64_t time = log_file_time();
    log->last_time = time > log->last_time ? time : log->last_time + 1;
    return log->last_time;
}

/* Unwinds. The callers are written unless the thread has used them lately. */
static uint64_t unwind_anew(struct thread_log *log, const struct call_site *site, struct known_stack *stack)
{
    uint64_t callers[HEAP_MAX_CALLERS];
    size_t count = unwind_callers(site, callers, HEAP_MAX_CALLERS, &stack->trail);
    uint64_t hash = count + 1;
    for (size_t i = 0; i < count; i++)
        hash = ((hash << 23 | hash >> 41) ^ callers[i]) * HASH_FACTOR;
    __typeof__(&log->recent[0]) recent = &log->recent[(hash >> 32) % RECENT_CALLERS];
    if (recent->hash != hash) {
        if (!reserve(log, 1 + count))
            return stack->callers_offset = 0;
        for (size_t i = 0; i < count; i++)
            log->at[1 + i] = callers[i];
        recent->hash = hash;
        recent->offset = offset_of(log, commit(log, HEAP_CALLERS, count, 1 + count));
    }
    return stack->callers_offset = recent->offset;
}

uint64_t log_learn_stack(struct thread_log *log, uintptr_t return_address, uintptr_t stack_pointer,
                         const uintptr_t *frame_pointer)
{
    const struct call_site site = { return_address, stack_pointer, frame_pointer };
    struct known_stack *ways = log_stack_ways(log, &site);
    for (struct known_stack *way = ways; way < ways + KNOWN_STACK_WAYS; way++) {
        if (!way->callers_offset)
            return unwind_anew(log, &site, way);
        if (way > ways && unwind_trail_holds(&way->trail, &site))
            return way->callers_offset;
    }
    return unwind_anew(log, &site, &ways[log->next_way++ % KNOWN_STACK_WAYS]);
}

uint64_t *log_append_block(struct thread_log *log, enum heap_event kind, const void *block, size_t size,
                           uint64_t callers)
{
    size_t words = kind == HEAP_ALLOCATE ? HEAP_ALLOCATE_WORDS : HEAP_SERIES_WORDS;
    if (!reserve(log, words))
        return NULL;
    log->at[HEAP_WORD_TIME] = log_time(log);
    log->at[HEAP_WORD_SIZE] = size;
    log->at[HEAP_WORD_CALLERS] = callers;
    if (kind != HEAP_ALLOCATE)
        log->at[HEAP_WORD_SINCE] = log->last_time;
    return commit(log, kind, (uintptr_t)block, words);
}

void log_append_free(struct thread_log *log, const void *block, uint64_t time)
{
    if (!reserve(log, HEAP_FREE_WORDS)) {
        log_file_mark_freed(block);
        return;
    }
    log->at[HEAP_WORD_TIME] = time ?: log_time(log);
    commit(log, HEAP_FREE, (uintptr_t)block, HEAP_FREE_WORDS);
}

void log_missed_free(const void *block)
{
    if (has_stopped())
        log_file_mark_freed(block);
}
