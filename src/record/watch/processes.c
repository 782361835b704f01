#include "record/watch/processes.h"

#include "base/file.h"
#include "record/files/synthesize.h"
#include "record/host/mapped_file.h"
#include "record/jit/memory.h"
#include "target/jit.h"

#include <sys/mman.h>

enum {
    /* A window is what code/copied.c takes for one stretch. */
    WINDOW_LEAD = 128,
    WINDOW_ALIGNMENT = 256,
    WINDOW_BYTES = 1408,
    SMALLEST_PAGE = 4096,
};

struct process_mapping {
    struct mmap2_body body;
    const char *path;
};

struct process {
    uint64_t key; /* the pid */
    int32_t tid;  /* of a thread that ran lately: the main one may have ended */
    struct image *image;
    bool has_mappings;
    VEC(struct process_mapping) mappings; /* of files' code, and of shared memory; the oldest first */
    struct spans code;
};

struct window {
    struct {
        uint64_t pid, address;
    } key;
    const uint8_t *bytes;
    size_t size;
};

void processes_free(struct processes *processes)
{
    TABLE_EACH(struct process, process, &processes->known) {
        VEC_FREE(&process->mappings);
        spans_free(&process->code);
    }
    table_free(&processes->known);
    table_free(&processes->windows);
    arena_free(&processes->arena);
}

static struct process *find_process(const struct processes *processes, int32_t pid)
{
    return TABLE_FIND(&processes->known, struct process, &(uint64_t){ (uint32_t)pid });
}

bool processes_know(const struct processes *processes, int32_t pid)
{
    return find_process(processes, pid);
}

static void add_mapping(struct processes *processes, struct process *process, struct cursor body)
{
    struct process_mapping mapping;
    const uint8_t *fixed = cursor_take(&body, 1, sizeof mapping.body);
    if (!fixed)
        return;
    memcpy(&mapping.body, fixed, sizeof mapping.body);
    bool is_code = mapping.body.protection & PROT_EXEC && mapping.body.size;
    if (is_code)
        spans_add(&process->code,
                  (struct span){ mapping.body.start, mapping.body.start + mapping.body.size - 1 });
    if (!(mapping.body.flags & MAP_SHARED) && !(is_code && mapping.body.file.inode))
        return;
    mapping.path = arena_strndup(&processes->arena, (const char *)body.at, cursor_left(&body));
    VEC_PUSH(&process->mappings, mapping);
}

void processes_see_mapping(struct processes *processes, struct cursor body)
{
    struct process *process =
        find_process(processes, (int32_t)cursor_u32(&(struct cursor){ body.at, body.end }));
    if (process && process->has_mappings)
        add_mapping(processes, process, body);
}

struct place processes_place(struct processes *processes, int32_t pid, int32_t tid, uint64_t address)
{
    static const struct code_copy unbounded = { 0 };
    struct process *process = TABLE_GET(&processes->known, struct process, &(uint64_t){ (uint32_t)pid });
    process->tid = tid;
    if (!process->image) {
        process->image = ARENA_NEW(&processes->arena, struct image, 1);
        *process->image = (struct image){ (uint32_t)pid, IMAGE_GENERATED, .pid = pid, .copy = &unbounded };
    }
    return (struct place){ process->image, address };
}

static struct process *with_mappings(struct processes *processes, struct place place)
{
    struct process *process = find_process(processes, place.image->pid);
    if (process->has_mappings)
        return process;
    process->has_mappings = true;
    struct synthesis synthesis = { 0 };
    const int32_t pid = place.image->pid;
    synthesize_process(&synthesis, (const struct task[]){ { pid, pid }, { pid, process->tid } }, 2);
    struct cursor rest = cursor_over(text_string(&synthesis.records), synthesis.records.length, false);
    for (struct record record; record_next(&rest, &record);)
        if (record.type == PERF_RECORD_MMAP2)
            add_mapping(processes, process, record.body);
    text_free(&synthesis.records);
    return process;
}

const struct spans *processes_code(struct processes *processes, int32_t pid, int32_t tid)
{
    return &with_mappings(processes, processes_place(processes, pid, tid, 0))->code;
}

static const struct process_mapping *mapping_at(struct processes *processes, struct place place)
{
    const struct process *process = with_mappings(processes, place);
    for (size_t i = process->mappings.count; i-- > 0;)
        if (place.offset - process->mappings.items[i].body.start < process->mappings.items[i].body.size)
            return &process->mappings.items[i];
    return NULL;
}

static size_t read_from_file(struct processes *processes, struct place place, uint8_t *bytes)
{
    const struct process_mapping *mapping = mapping_at(processes, place);
    AUTO_CLOSE int fd = mapping && mapping->body.file.inode
                            ? mapped_file_open(&mapping->body, mapping->path, time(NULL))
                            : -1;
    ssize_t count = fd < 0 ? 0
                           : file_read_at(fd, bytes, WINDOW_BYTES,
                                          place.offset - mapping->body.start + mapping->body.offset);
    return (size_t)MAX(count, 0);
}

static const struct window *window_at(struct processes *processes, struct place place)
{
    uint64_t key[] = { (uint32_t)place.image->pid, place.offset };
    struct window *window = TABLE_GET(&processes->windows, struct window, key);
    if (window->bytes)
        return window;
    uint8_t *bytes = ARENA_NEW(&processes->arena, uint8_t, WINDOW_BYTES);
    struct process_memory memory = memory_of_process(place.image->pid);
    memory.tid = find_process(processes, place.image->pid)->tid;
    window->bytes = bytes;
    window->size = memory.read(&memory, place.offset, bytes, WINDOW_BYTES);
    if (memory.refused)
        window->size = read_from_file(processes, place, bytes);
    memory_free(&memory);
    return window;
}

bool processes_find_code(void *context, struct place place, struct code *code)
{
    const uint64_t starts[] = { (place.offset - WINDOW_LEAD) / WINDOW_ALIGNMENT * WINDOW_ALIGNMENT,
                                place.offset / SMALLEST_PAGE * SMALLEST_PAGE };
    for (size_t i = 0; i < ARRAY_SIZE(starts) && starts[i] >= starts[0]; i++) {
        const struct window *window = window_at(context, (struct place){ place.image, starts[i] });
        *code = (struct code){ window->bytes, window->size, place.offset - starts[i], starts[i] };
        if (code->at < code->size)
            return true;
    }
    return false;
}

static bool is_same_memory(const struct mmap2_body *a, const struct mmap2_body *b)
{
    return a->flags & b->flags & MAP_SHARED && a->file.inode == b->file.inode &&
           a->file.major == b->file.major && a->file.minor == b->file.minor;
}

uint64_t processes_translate(struct processes *processes, struct place place, int32_t other,
                             int32_t other_tid)
{
    if (other == place.image->pid)
        return place.offset;
    const struct process_mapping *own = mapping_at(processes, place);
    if (!own || !(own->body.flags & MAP_SHARED))
        return 0;
    uint64_t offset = place.offset - own->body.start + own->body.offset;
    const struct process *process = with_mappings(processes, processes_place(processes, other, other_tid, 0));
    VEC_EACH(mapping, &process->mappings)
        if (is_same_memory(&own->body, &mapping->body) && offset - mapping->body.offset < mapping->body.size)
            return mapping->body.start + (offset - mapping->body.offset);
    return 0;
}
