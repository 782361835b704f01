#include "record/files/synthesize.h"

#include "base/file.h"
#include "perfdata/pack.h"
#include "record/host/mapped_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

enum {
    MAX_KERNEL_BYTES = 1 << 30,
    MAX_MODULE_LIST_BYTES = 16 << 20,
};

static size_t begin_record(struct synthesis *synthesis, uint32_t type, uint16_t misc, int32_t first,
                           int32_t second)
{
    size_t start = pack_record(&synthesis->records, type, misc);
    pack_u32(&synthesis->records, (uint32_t)first);
    pack_u32(&synthesis->records, (uint32_t)second);
    return start;
}

/* Every event of a plan stamps with tid, time and CPU. */
static void end_stamped(struct synthesis *synthesis, size_t start, struct record_stamp stamp)
{
    struct text *out = &synthesis->records;
    pack_u32(out, (uint32_t)stamp.pid);
    pack_u32(out, (uint32_t)stamp.tid);
    pack_u64(out, stamp.time);
    pack_u32(out, (uint32_t)stamp.cpu);
    pack_u32(out, 0);
    if (synthesis->event_id)
        pack_u64(out, synthesis->event_id);
    pack_record_end(out, start);
}

static void end_record(struct synthesis *synthesis, size_t start, struct task task)
{
    end_stamped(synthesis, start, (struct record_stamp){ 0, task.pid, task.tid });
}

static void add_thread(struct synthesis *synthesis, struct task task)
{
    AUTO_FREE char *name = task_file(task.tid, "comm");
    if (!name)
        return;
    name[strcspn(name, "\n")] = '\0';
    int32_t parent = task.tid == task.pid ? task_status(task.tid, "PPid") : task.pid;
    size_t start = begin_record(synthesis, PERF_RECORD_FORK, PERF_RECORD_MISC_FORK_EXEC, task.pid, parent);
    pack_u32(&synthesis->records, (uint32_t)task.tid);
    pack_u32(&synthesis->records, (uint32_t)parent);
    pack_u64(&synthesis->records, 0);
    end_record(synthesis, start, task);

    start = begin_record(synthesis, PERF_RECORD_COMM, 0, task.pid, task.tid);
    pack_name(&synthesis->records, name, 8);
    end_record(synthesis, start, task);
}

/* A number, and the one character that follows it. */
static uint64_t take_number(char **at, int base)
{
    uint64_t value = strtoull(*at, at, base);
    *at += **at != '\0';
    return value;
}

/* "55d0c0a00000-55d0c0a21000 rw-p 00000000 fe:00 1234    /path" */
static void add_mapping(struct synthesis *synthesis, int32_t pid, char *line)
{
    uint64_t from = take_number(&line, 16), to = take_number(&line, 16);
    if (strlen(line) < 5 || strlen(line) > 2 * PATH_MAX)
        return;
    struct mmap2_body body = { pid, pid, from, to - from };
    body.protection = (line[0] == 'r' ? PROT_READ : 0) | (line[1] == 'w' ? PROT_WRITE : 0) |
                      (line[2] == 'x' ? PROT_EXEC : 0);
    body.flags = line[3] == 's' ? MAP_SHARED : MAP_PRIVATE;
    line += 5;
    body.offset = take_number(&line, 16);
    body.file.major = (uint32_t)take_number(&line, 16);
    body.file.minor = (uint32_t)take_number(&line, 16);
    body.file.inode = take_number(&line, 10);
    const char *path = line + strspn(line, " ");
    if (!*path || text_starts_with(path, "[anon:"))
        path = "//anon";

    struct text *out = &synthesis->records;
    uint16_t misc = PERF_RECORD_MISC_USER | (body.protection & PROT_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA);
    size_t start = pack_record(out, PERF_RECORD_MMAP2, misc);
    pack_bytes(out, &body, sizeof body);
    pack_name(out, path, 8);
    end_record(synthesis, start, (struct task){ pid, pid });
}

bool synthesize_process(struct synthesis *synthesis, const struct task *threads, size_t count)
{
    int32_t pid = threads[0].pid;
    add_thread(synthesis, (struct task){ pid, pid });
    for (size_t i = 0; i < count; i++)
        if (threads[i].tid != pid)
            add_thread(synthesis, threads[i]);

    /* A main thread that has ended shows no mappings, but the others do. */
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *maps = task_file(threads[i].tid, "maps");
        if (!maps && errno == EACCES)
            return false;
        if (!maps || !*maps)
            continue;
        for (char *rest = maps; rest;)
            add_mapping(synthesis, pid, strsep(&rest, "\n"));
        break;
    }
    return true;
}

static void add_kernel_mapping(struct synthesis *synthesis, const char *name, uint64_t from, uint64_t size,
                               uint64_t offset)
{
    size_t start = begin_record(synthesis, PERF_RECORD_MMAP, PERF_RECORD_MISC_KERNEL, -1, 0);
    pack_u64(&synthesis->records, from);
    pack_u64(&synthesis->records, size);
    pack_u64(&synthesis->records, offset);
    pack_name(&synthesis->records, name, 8);
    end_record(synthesis, start, (struct task){ -1, 0 });
}

/* Where `symbol` is, which is set to "_text" or, as most AArch64 kernels do not list that, to "_stext".
 * Reads only as far as it must: the whole of kallsyms takes a tenth of a second. */
static uint64_t find_kernel_start(const char **symbol)
{
    FILE *symbols = fopen("/proc/kallsyms", "re");
    if (!symbols)
        return 0;
    uint64_t start = 0;
    bool is_listed = false;
    for (char line[1024]; !is_listed && fgets(line, sizeof line, symbols);) {
        uint64_t address = strtoull(line, NULL, 16);
        if (start && address > start)
            break;
        is_listed = text_ends_with(line, " _text\n");
        if (is_listed || text_ends_with(line, " _stext\n"))
            start = address;
    }
    fclose(symbols);
    *symbol = is_listed ? "_text" : "_stext";
    return start;
}

bool synthesize_kernel(struct synthesis *synthesis)
{
    const char *symbol;
    uint64_t text = find_kernel_start(&symbol);
    if (!text)
        return false;
    uint64_t size = MIN((uint64_t)MAX_KERNEL_BYTES, ~text);
    struct synthesis modules = { .event_id = synthesis->event_id };
    AUTO_FREE char *list = file_read_all("/proc/modules", MAX_MODULE_LIST_BYTES, NULL);
    for (char *rest = list; rest;) {
        /* "ext4 974848 1 - Live 0xffffffffc0400000" */
        char *line = strsep(&rest, "\n");
        AUTO_FREE char *name = xasprintf("[%s]", strsep(&line, " "));
        const char *hex = line ? strstr(line, " 0x") : NULL;
        uint64_t address = hex ? strtoull(hex, NULL, 16) : 0;
        if (address)
            add_kernel_mapping(&modules, name, address, strtoull(line, NULL, 10), 0);
        if (address > text)
            size = MIN(size, address - text);
    }
    AUTO_FREE char *kernel = xasprintf("[kernel.kallsyms]%s", symbol);
    add_kernel_mapping(synthesis, kernel, text, size, text);
    pack_bytes(&synthesis->records, modules.records.chars, modules.records.length);
    text_free(&modules.records);
    return true;
}

void synthesize_switch(struct synthesis *synthesis, struct record_stamp stamp, uint16_t misc)
{
    end_stamped(synthesis, pack_record(&synthesis->records, PERF_RECORD_SWITCH, misc), stamp);
}

void synthesize_loss(struct synthesis *synthesis, uint64_t event_id, uint64_t count)
{
    size_t start = pack_record(&synthesis->records, PERF_RECORD_LOST, 0);
    pack_u64(&synthesis->records, event_id);
    pack_u64(&synthesis->records, count);
    end_record(synthesis, start, (struct task){ 0, 0 });
}
