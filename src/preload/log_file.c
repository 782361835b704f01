#include "preload/log_file.h"

#include "preload/system.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/vfs.h>
#include <time.h>

/* Written only by log_file_open. Aligned, so as to share no line with anything that is written later. */
static _Alignas(128) struct {
    struct heap_header *header;
    uint8_t *freed_map;
    __typeof__(((struct heap_header *)0)->ticks) ticks;
    uint64_t token;
    char draft[PATH_MAX], path[PATH_MAX], held[64];
} file;

static long open_log_at(const char *path)
{
    long fd = SYSTEM_CALL(SYS_openat, AT_FDCWD, path, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    if (fd < 0)
        return fd;
    uint64_t token = ~file.token;
    SYSTEM_CALL(SYS_pread64, fd, &token, sizeof token, offsetof(struct heap_header, token));
    if (token == file.token)
        return fd;
    SYSTEM_CALL(SYS_close, fd);
    return -ESTALE;
}

static long open_log(void)
{
    long fd = open_log_at(file.draft);
    if (fd < 0)
        fd = open_log_at(file.path);
    return fd == -ENOENT || fd == -ESTALE ? open_log_at(file.held) : fd;
}

static long map(long fd, uint64_t offset, size_t size)
{
    return SYSTEM_CALL(SYS_mmap, NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, offset);
}

bool log_file_open(void)
{
    const char *draft = getenv(HEAP_VARIABLE);
    size_t length = draft ? strlen(draft) : 0;
    if (length <= HEAP_TOKEN_DIGITS + 1 || length >= PATH_MAX)
        return false;
    memcpy(file.draft, draft, length + 1);
    memcpy(file.path, draft, length - HEAP_TOKEN_DIGITS - 1);
    const char *held = getenv(HEAP_HELD_VARIABLE);
    if (held && strlen(held) < sizeof file.held)
        memcpy(file.held, held, strlen(held) + 1);
    /* Not by strtoull, whose symbol would tie the library to the glibc that it was built with, from 2.38. */
    for (const char *digit = draft + length - HEAP_TOKEN_DIGITS; *digit; digit++)
        file.token = file.token << 4 | (uint64_t)(*digit <= '9' ? *digit - '0' : *digit - 'a' + 10);
    long fd = open_log();
    if (fd < 0)
        return false;
    long memory = map(fd, 0, HEAP_FIRST_CHUNK);
    SYSTEM_CALL(SYS_close, fd);
    if (memory < 0)
        return false;
    file.header = (struct heap_header *)memory;
    file.freed_map = (uint8_t *)memory + HEAP_ALIGNMENT;
    file.ticks = file.header->ticks;
    return file.header->version == HEAP_VERSION;
}

uint64_t log_file_time(void)
{
#if defined(__aarch64__)
    if (file.ticks.multiplier) {
        uint64_t ticks;
        __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
        ticks = file.ticks.cycles + ((ticks - file.ticks.cycles) & file.ticks.mask);
        return file.ticks.zero +
               (uint64_t)((unsigned __int128)ticks * file.ticks.multiplier >> file.ticks.shift);
    }
#endif
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

const uint32_t *log_file_tick(void)
{
    return &file.header->tick;
}

/* 0 if the log may be this long. */
static int check_size(long fd, uint64_t size)
{
    struct rlimit limit = { RLIM_INFINITY, RLIM_INFINITY };
    struct statfs disk = { 0 };
    SYSTEM_CALL(SYS_prlimit64, 0, RLIMIT_FSIZE, NULL, &limit);
    SYSTEM_CALL(SYS_fstatfs, fd, &disk);
    if (size > limit.rlim_cur)
        return EFBIG;
    if (disk.f_blocks && size > disk.f_bavail * (uint64_t)disk.f_bsize / HEAP_DISK_DIVISOR)
        return HEAP_LOSS_DISK_SHARE;
    return size > HEAP_MAX_SIZE ? HEAP_LOSS_MAX_SIZE : 0;
}

/* The room must be certain: a mapped page that the disk cannot hold would kill the program. */
static int make_room(long fd, uint64_t offset, size_t size)
{
    static char zeros[1 << 16];
    for (size_t done = 0; done < size;) {
        long put = SYSTEM_CALL(SYS_pwrite64, fd, zeros,
                               size - done < sizeof zeros ? size - done : sizeof zeros, offset + done);
        if (put <= 0)
            return put ? (int)-put : ENOSPC;
        done += (size_t)put;
    }
    return 0;
}

int log_file_add_chunk(size_t size, struct heap_chunk **chunk, uint64_t *offset)
{
    long fd = file.header->closed_size ? -ESTALE : open_log();
    if (fd < 0)
        return (int)-fd;
    *offset = __atomic_fetch_add(&file.header->end, size, __ATOMIC_RELAXED);
    int reason = check_size(fd, *offset + size) ?: make_room(fd, *offset, size);
    long memory = reason ? 0 : map(fd, *offset, size);
    SYSTEM_CALL(SYS_close, fd);
    if (reason || memory < 0)
        return reason ?: (int)-memory;
    SYSTEM_CALL(SYS_madvise, memory, size, MADV_DONTFORK);
    *chunk = (struct heap_chunk *)memory;
    **chunk = (struct heap_chunk){ 0, (uint32_t)size, (int32_t)SYSTEM_CALL(SYS_getpid), log_file_time() };
    __atomic_store_n(&(*chunk)->magic, HEAP_CHUNK_MAGIC, __ATOMIC_RELEASE);
    return 0;
}

void log_file_report_loss(uint64_t time, int reason)
{
    if (file.header->closed_size)
        return;
    uint64_t none = 0;
    __atomic_compare_exchange_n(&file.header->first_loss_time, &none, time, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    uint64_t index = __atomic_fetch_add(&file.header->loss_count, 1, __ATOMIC_RELAXED);
    if (index < HEAP_MAX_LOSSES)
        file.header->losses[index] = (struct heap_loss){ time, (int32_t)SYSTEM_CALL(SYS_getpid), reason };
}

void log_file_mark_freed(const void *block)
{
    uint8_t *mark = &file.freed_map[heap_freed_index((uintptr_t)block & HEAP_VALUE_MASK)], none = 0;
    if (__atomic_load_n(mark, __ATOMIC_RELAXED) || file.header->closed_size)
        return;
    uint64_t since = __atomic_load_n(&file.header->first_loss_time, __ATOMIC_ACQUIRE);
    __atomic_compare_exchange_n(mark, &none, heap_mark_of(since ? log_file_time() - since : 0), false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
}
