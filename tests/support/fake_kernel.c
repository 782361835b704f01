/* Preloaded into c2c or perf, it stands in for PMUs that this machine lacks, and refuses as kernels do.
 *
 * An event of a PMU type opens as page-faults, or as a dummy if it is SPE's. FAKE_KERNEL holds words:
 *
 *   errno=N       every event fails with N
 *   pmu_errno=N   every event of a PMU does
 *   precise=N     more precision is EOPNOTSUPP
 *   paranoid      physical addresses and the kernel are EACCES
 *   old           the fields of Linux 5.12 and 6.0 are EINVAL
 *   cpu_only      an event of a PMU that follows a task is EINVAL
 *   no_exclude    so is one that leaves out a mode
 *   no_addresses  an event of a PMU opens as cpu-clock, whose samples have none
 *   no_samples    or as a dummy
 *   leader=N      config 0x1cd is ENODATA, unless its group's leader has config N
 *   spe=N         type N is SPE, whose AUX area is fed from the file FAKE_PACKETS
 *   no_latency    SPE's min_latency is EOPNOTSUPP
 *   no_types      so are its load and store filters
 *   config3=N     an event of a PMU is EINVAL unless it has this config3; config4=N likewise
 *   overflow      SPE's ring says that its AUX area was full
 *   locked=N      mapping more than N bytes of an event is EPERM
 *   watch_errno=N every watchpoint fails with N
 *   seccomp       the process seems to be under a seccomp filter
 *
 * The file FAKE_PARANOID stands in for kernel.perf_event_paranoid.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    MAX_FDS = 4096,
    SPE_PHYSICAL_ADDRESSES = 1 << 1,
    READ_FORMAT_LOST = 1 << 4,
    FEED_BYTES = 5000, /* no multiple of 8, and no divisor of a ring */
};

static struct {
    bool is_event;
    __u64 config;
    struct perf_event_mmap_page *page;
} events[MAX_FDS];

static struct {
    int fd, packets;
    char *bytes;
} aux = { -1, -1, NULL };

/* The number after a word: 1 if it has none, 0 if the word is absent. */
static long setting(const char *word)
{
    const char *all = getenv("FAKE_KERNEL");
    for (const char *at = all; at && (at = strstr(at, word)); at++)
        if (at == all || at[-1] == ' ')
            return at[strlen(word)] == '=' ? strtol(at + strlen(word) + 1, NULL, 0) : 1;
    return 0;
}

/* They follow the 128 bytes that every header declares. */
static __u64 later_config(const struct perf_event_attr *attr, size_t index)
{
    __u64 word = 0;
    if (attr->size >= 136 + 8 * index)
        memcpy(&word, (const char *)attr + 128 + 8 * index, sizeof word);
    return word;
}

static int pmu_refusal(const struct perf_event_attr *attr, int pid, int leader)
{
    if (setting("pmu_errno"))
        return (int)setting("pmu_errno");
    if (later_config(attr, 0) != (__u64)setting("config3") ||
        later_config(attr, 1) != (__u64)setting("config4"))
        return EINVAL;
    if (setting("precise") && attr->precise_ip > setting("precise"))
        return EOPNOTSUPP;
    if (setting("cpu_only") && pid != -1)
        return EINVAL;
    if (setting("no_exclude") && (attr->exclude_kernel || attr->exclude_user))
        return EINVAL;
    if (setting("leader") && attr->config == 0x1cd &&
        (leader < 0 || (long)events[leader].config != setting("leader")))
        return ENODATA;
    if (attr->type != setting("spe"))
        return 0;
    if (attr->freq)
        return EINVAL;
    if ((setting("no_latency") && attr->config2) || (setting("no_types") && attr->config >> 32))
        return EOPNOTSUPP;
    return setting("paranoid") && attr->config & SPE_PHYSICAL_ADDRESSES ? EACCES : 0;
}

static int refusal(const struct perf_event_attr *attr, int pid, int leader)
{
    if (setting("errno"))
        return (int)setting("errno");
    if (setting("old") &&
        (attr->sample_type & PERF_SAMPLE_WEIGHT_STRUCT || attr->read_format & READ_FORMAT_LOST))
        return EINVAL;
    if (setting("paranoid") && (!attr->exclude_kernel || attr->sample_type & PERF_SAMPLE_PHYS_ADDR))
        return EACCES;
    if (attr->type == PERF_TYPE_BREAKPOINT)
        return (int)setting("watch_errno");
    return attr->type == PERF_TYPE_SOFTWARE ? 0 : pmu_refusal(attr, pid, leader);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's names are reserved
long syscall(long number, ...)
{
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    long words[6];
    va_list args;
    va_start(args, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(args, long);
    va_end(args);
    if (number != SYS_perf_event_open)
        return real(number, words[0], words[1], words[2], words[3], words[4], words[5]);

    const struct perf_event_attr *asked = (const void *)words[0];
    errno = refusal(asked, (int)words[1], (int)words[3]);
    if (errno)
        return -1;
    struct perf_event_attr attr = *asked;
    attr.size = attr.size > 128 ? 128 : attr.size;
    if (attr.type != PERF_TYPE_SOFTWARE && attr.type != PERF_TYPE_BREAKPOINT) {
        attr.config = attr.type == setting("spe") || setting("no_samples") ? PERF_COUNT_SW_DUMMY
                      : setting("no_addresses")                            ? PERF_COUNT_SW_CPU_CLOCK
                                                                           : PERF_COUNT_SW_PAGE_FAULTS;
        attr.type = PERF_TYPE_SOFTWARE;
        attr.config1 = attr.config2 = attr.precise_ip = 0;
    }
    long fd = real(number, &attr, words[1], words[2], words[3], words[4]);
    if (fd >= 0 && fd < MAX_FDS) {
        events[fd].is_event = true;
        events[fd].config = asked->config;
    }
    return fd;
}

/* The kernel's ring cannot be written to, so this one takes its place. */
static struct perf_event_mmap_page *overflowed_ring(size_t size)
{
    struct {
        struct perf_event_header header;
        __u64 offset, size, flags, stamp[4];
    } record = { { PERF_RECORD_AUX, 0, sizeof record }, .flags = PERF_AUX_FLAG_TRUNCATED };
    struct perf_event_mmap_page *page =
        mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy((char *)page + sysconf(_SC_PAGESIZE), &record, sizeof record);
    page->data_head = sizeof record;
    return page;
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
void *mmap64(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    void *(*real)(void *, size_t, int, int, int, off64_t) = dlsym(RTLD_NEXT, "mmap64");
    if (fd < 0 || fd >= MAX_FDS || !events[fd].is_event)
        return real(address, size, protection, flags, fd, offset);
    if (setting("locked") && (long)size > setting("locked")) {
        errno = EPERM;
        return MAP_FAILED;
    }
    if (offset == 0) {
        void *ring = real(address, size, protection, flags, fd, offset);
        return events[fd].page = ring != MAP_FAILED && setting("overflow") ? overflowed_ring(size) : ring;
    }
    char *bytes = real(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const char *packets = getenv("FAKE_PACKETS");
    if (aux.fd < 0 && packets) {
        aux.fd = fd;
        aux.packets = open(packets, O_RDONLY | O_CLOEXEC);
        aux.bytes = bytes;
    }
    return bytes;
}

/* Like SPE after a full buffer, it writes more only when it is enabled again. Once all is read, the file
 * goes. */
static void feed(struct perf_event_mmap_page *page)
{
    __u64 head = page->aux_head;
    while (head - page->aux_head < FEED_BYTES && head - page->aux_tail < page->aux_size &&
           read(aux.packets, &aux.bytes[head % page->aux_size], 1) == 1)
        head++;
    const char *packets = getenv("FAKE_PACKETS");
    if (head == page->aux_tail && packets)
        unlink(packets);
    page->aux_head = head;
}

int ioctl(int fd, unsigned long request, ...)
{
    int (*real)(int, unsigned long, ...) = dlsym(RTLD_NEXT, "ioctl");
    va_list args;
    va_start(args, request);
    void *argument = va_arg(args, void *);
    va_end(args);
    if (fd >= 0 && fd == aux.fd && request == PERF_EVENT_IOC_ENABLE)
        feed(events[fd].page);
    return real(fd, request, argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int open64(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = va_arg(args, mode_t);
    va_end(args);
    const char *level = getenv("FAKE_PARANOID");
    bool is_level = level && strcmp(path, "/proc/sys/kernel/perf_event_paranoid") == 0;
    return openat(AT_FDCWD, is_level ? level : path, flags, mode);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
int prctl(int option, ...)
{
    if (option == PR_GET_SECCOMP)
        return setting("seccomp") ? 2 : 0;
    long words[4];
    va_list args;
    va_start(args, option);
    for (int i = 0; i < 4; i++)
        words[i] = va_arg(args, long);
    va_end(args);
    return (int)syscall(SYS_prctl, option, words[0], words[1], words[2], words[3]);
}
