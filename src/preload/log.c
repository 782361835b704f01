#include "preload/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    THREAD_BITS = 16,
    THREAD_PROBES = 256,
    SPARE_DISK_BYTES = 64 << 20, /* left for the recording itself */
};

#define HASH_FACTOR UINT64_C(0x9e3779b97f4a7c15)

/* A forked child finds this zeroed, however it was forked. */
struct process {
    atomic_bool stopped;
    struct log_slot {
        _Atomic uintptr_t thread;
        struct thread_log *log;
    } slots[1 << THREAD_BITS];
};

/* Written only by log_start. Aligned, so as to share no line with anything that is written later. */
static _Alignas(128) struct {
    struct process *process;
    struct heap_header *header;
    __typeof__(((struct heap_header *)0)->ticks) ticks;
    uint64_t token;
    char draft[PATH_MAX], path[PATH_MAX], held[64];
} shared;

/* Files are reached by system calls: libc's functions are cancellation points, and others interpose them. */

static void close_log(int fd)
{
    int saved = errno;
    syscall(SYS_close, fd);
    errno = saved;
}

static int open_log_at(const char *path)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    uint64_t token;
    if (fd < 0 || (syscall(SYS_pread64, fd, &token, sizeof token, offsetof(struct heap_header, token)) ==
                       sizeof token &&
                   token == shared.token))
        return fd;
    close_log(fd);
    errno = ESTALE;
    return -1;
}

static int open_log(void)
{
    int fd = open_log_at(shared.draft);
    if (fd < 0)
        fd = open_log_at(shared.path);
    if (fd < 0 && (errno == ENOENT || errno == ESTALE))
        fd = open_log_at(shared.held);
    return fd;
}

static void *map(size_t size, int fd, uint64_t offset, int advice)
{
    int flags = fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE : MAP_SHARED;
    long memory = syscall(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, flags, fd, offset);
    if (memory == -1 || syscall(SYS_madvise, memory, size, advice) != 0)
        return NULL;
    return (void *)memory;
}

static uint64_t now(void)
{
#if defined(__aarch64__)
    if (shared.ticks.multiplier) {
        uint64_t ticks;
        __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
        ticks = shared.ticks.cycles + ((ticks - shared.ticks.cycles) & shared.ticks.mask);
        return shared.ticks.zero +
               (uint64_t)((unsigned __int128)ticks * shared.ticks.multiplier >> shared.ticks.shift);
    }
#endif
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

static void report_loss(int reason)
{
    uint64_t index = __atomic_fetch_add(&shared.header->loss_count, 1, __ATOMIC_RELAXED);
    if (index < HEAP_MAX_LOSSES)
        shared.header->losses[index] = (struct heap_loss){ now(), getpid(), reason };
}

static void stop(int reason)
{
    if (!atomic_exchange(&shared.process->stopped, true) && !shared.header->closed_size)
        report_loss(reason);
}

void log_start(void)
{
    const char *draft = getenv(HEAP_VARIABLE);
    size_t length = draft ? strlen(draft) : 0;
    if (length <= HEAP_TOKEN_DIGITS + 1 || length >= PATH_MAX)
        return;
    int saved = errno;
    memcpy(shared.draft, draft, length + 1);
    memcpy(shared.path, draft, length - HEAP_TOKEN_DIGITS - 1);
    shared.token = strtoull(draft + length - HEAP_TOKEN_DIGITS, NULL, 16);
    const char *held = getenv(HEAP_HELD_VARIABLE);
    if (held && strlen(held) < sizeof shared.held)
        memcpy(shared.held, held, strlen(held) + 1);
    int fd = open_log();
    if (fd >= 0) {
        shared.header = map(sizeof *shared.header, fd, 0, MADV_NORMAL);
        close_log(fd);
    }
    if (shared.header && shared.header->version == HEAP_VERSION) {
        shared.ticks = shared.header->ticks;
        shared.process = map(sizeof *shared.process, -1, 0, MADV_WIPEONFORK);
        if (!shared.process)
            report_loss(errno);
    }
    errno = saved;
}

/* Slots are never given up. A thread that gets the stack of an ended one gets its pthread_t, and its slot. */
static struct log_slot *find_slot(uintptr_t thread)
{
    size_t first = thread * HASH_FACTOR >> (64 - THREAD_BITS);
    for (size_t i = 0; i < THREAD_PROBES; i++) {
        struct log_slot *slot = &shared.process->slots[(first + i) % (1 << THREAD_BITS)];
        uintptr_t owner = atomic_load_explicit(&slot->thread, memory_order_relaxed);
        if (owner == thread || (!owner && atomic_compare_exchange_strong(&slot->thread, &owner, thread)))
            return slot;
    }
    return NULL;
}

struct thread_log *log_of_thread(void)
{
    if (!shared.process || atomic_load_explicit(&shared.process->stopped, memory_order_relaxed))
        return NULL;
    pthread_t self = pthread_self();
    struct log_slot *slot = find_slot((uintptr_t)self);
    if (slot && !slot->log) {
        int saved = errno;
        slot->log = map(sizeof *slot->log, -1, 0, MADV_WIPEONFORK);
        errno = saved;
    }
    if (!slot || !slot->log) {
        stop(ENOMEM);
        return NULL;
    }
    /* The id of a thread's clock is made from its tid, without a system call. */
    clockid_t owner = 0;
    pthread_getcpuclockid(self, &owner);
    if (owner != slot->log->owner) {
        slot->log->owner = owner;
        slot->log->introduced = slot->log->busy = false;
    }
    return slot->log;
}

/* The room must be certain: a mapped page that the disk cannot hold would kill the program. */
static bool make_room(int fd, uint64_t offset, size_t size)
{
    static char zeros[1 << 16];
    struct rlimit limit;
    struct statfs disk;
    errno = EFBIG;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && offset + size > limit.rlim_cur)
        return false;
    errno = ENOSPC;
    if (size == HEAP_MAX_CHUNK && fstatfs(fd, &disk) == 0 && disk.f_blocks &&
        disk.f_bavail * (uint64_t)disk.f_bsize < SPARE_DISK_BYTES)
        return false;
    for (size_t done = 0; done < size;) {
        long put = syscall(SYS_pwrite64, fd, zeros, size - done < sizeof zeros ? size - done : sizeof zeros,
                           offset + done);
        if (put <= 0)
            return false;
        done += (size_t)put;
    }
    return true;
}

/* Chunks grow, so that a thread that allocates little takes little. */
static bool begin_chunk(struct thread_log *log)
{
    size_t old_size = log->chunk ? (size_t)(log->end - log->chunk) * sizeof *log->chunk : 0;
    size_t size = old_size ? old_size * 4 : (size_t)sysconf(_SC_PAGESIZE);
    size = size < HEAP_MAX_CHUNK ? size : HEAP_MAX_CHUNK;
    if (log->chunk)
        syscall(SYS_munmap, log->chunk, old_size);
    log->chunk = log->at = log->end = NULL;
    int fd = shared.header->closed_size ? -1 : open_log();
    if (fd < 0)
        return false;
    log->chunk_offset = __atomic_fetch_add(&shared.header->end, size, __ATOMIC_RELAXED);
    struct heap_chunk *chunk =
        make_room(fd, log->chunk_offset, size) ? map(size, fd, log->chunk_offset, MADV_DONTFORK) : NULL;
    close_log(fd);
    if (!chunk)
        return false;
    *chunk = (struct heap_chunk){ 0, (uint32_t)size, getpid(), now() };
    __atomic_store_n(&chunk->magic, HEAP_CHUNK_MAGIC, __ATOMIC_RELEASE);
    log->chunk = (uint64_t *)chunk;
    log->at = (uint64_t *)(chunk + 1);
    log->end = log->chunk + size / sizeof *log->chunk;
    log->introduced = false;
    return true;
}

/* The first word goes last, so that an event is whole or absent whenever the program is killed. */
static void commit(struct thread_log *log, enum heap_event kind, uint64_t value, size_t words)
{
    __atomic_store_n(log->at, (uint64_t)kind << HEAP_KIND_SHIFT | (value & HEAP_VALUE_MASK),
                     __ATOMIC_RELEASE);
    log->at += words;
}

static bool reserve(struct thread_log *log, size_t words)
{
    if (!log->chunk || (size_t)(log->end - log->at) <= words) {
        int saved = errno;
        if (!begin_chunk(log))
            stop(errno);
        errno = saved;
        if (!log->chunk)
            return false;
    }
    if (!log->introduced)
        commit(log, HEAP_THREAD, (uint64_t)syscall(SYS_gettid), 1);
    log->introduced = true;
    return true;
}

uint64_t log_time(struct thread_log *log)
{
    uint64_t time = now();
    log->last_time = time > log->last_time ? time : log->last_time + 1;
    return log->last_time;
}

/* Where the log has these callers. They are written unless the thread has used them lately. */
static uint64_t place_callers(struct thread_log *log, const uint64_t *callers, size_t count)
{
    uint64_t hash = count + 1;
    for (size_t i = 0; i < count; i++)
        hash = ((hash << 23 | hash >> 41) ^ callers[i]) * HASH_FACTOR;
    __typeof__(&log->recent[0]) recent = &log->recent[(hash >> 32) % RECENT_CALLERS];
    if (recent->hash != hash) {
        recent->hash = hash;
        recent->offset = log->chunk_offset + (uint64_t)(log->at - log->chunk) * sizeof *log->at;
        memcpy(log->at + 1, callers, count * sizeof *callers);
        commit(log, HEAP_CALLERS, count, 1 + count);
    }
    return recent->offset;
}

void log_allocation(struct thread_log *log, const void *block, size_t size, const struct call_site *site)
{
    uint64_t callers[HEAP_MAX_CALLERS];
    size_t count = unwind_callers(site, callers, HEAP_MAX_CALLERS);
    log->allocations++;
    log->last_block = block;
    if (!reserve(log, 1 + count + HEAP_ALLOCATE_WORDS))
        return;
    uint64_t offset = place_callers(log, callers, count);
    log->at[1] = log_time(log);
    log->at[2] = size;
    log->at[3] = offset;
    commit(log, HEAP_ALLOCATE, (uintptr_t)block, HEAP_ALLOCATE_WORDS);
}

void log_free(struct thread_log *log, const void *block, uint64_t time)
{
    if (!reserve(log, HEAP_FREE_WORDS))
        return;
    log->at[1] = time;
    commit(log, HEAP_FREE, (uintptr_t)block, HEAP_FREE_WORDS);
}
