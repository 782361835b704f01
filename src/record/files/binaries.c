#include "record/files/binaries.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/table.h"
#include "record/files/cache.h"
#include "record/host/mapped_file.h"
#include "record/host/tasks.h"
#include "symbols/elf/file.h"
#include "symbols/elf/host.h"
#include "target/mapping.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    PAGE_SHIFT = 12,
    MAX_HELD_FILES = 4096, /* further ones are opened again at the end */
    BYTES_PER_SAMPLE = 1 << 20,
    ENOUGH_SAMPLES = 100,
    ENOUGH_ONE_IN = 1000,
    LARGE_COPY_BYTES = 50000000,
    MAX_GENERATIONS = 64,
    SPARE_FILES = 256,
};

struct known_file {
    struct inode_key key;
    char *path;
    struct mmap2_body mapping; /* the one through which it was last sought */
    struct file_identity identity;
    int fd, debug_fd;
    bool reached;
    bool id_in_records;  /* another file had its path first */
    uint32_t overwrites; /* in the entry of an inode's first build: each later one has an entry of its own */
    uint64_t size;       /* with its debug file */
    uint64_t code_samples, process_samples;
};

struct sampled_page {
    uint64_t key;
    uint64_t samples;
    const struct known_file *counted_for;
};

struct known_process {
    uint64_t key; /* the pid */
    uint64_t samples;
    int32_t parent;
    bool has_program; /* else it runs its parent's */
    const struct known_file *counted_for;
};

struct known_path {
    uint64_t key; /* the path's hash */
    struct build_id id;
};

struct file_range {
    uint64_t start, end;
    uint32_t file;
    int32_t pid;
};

/* A process with generated code. Its /tmp is held, since a container's goes away with it. */
struct perf_map_writer {
    uint64_t key;    /* the pid */
    int32_t own_pid; /* in its namespace */
    int directory;
};

struct binaries {
    struct writer *writer;
    struct notes *notes;
    bool keep, whole_machine;
    int64_t since;
    struct table files, paths, generators;
    struct table pages, processes;
    uint64_t samples, copied_bytes;
    VEC(struct file_range) ranges;
    size_t files_in_use; /* after they were last forgotten; 0 until that is known */
    bool kernel_sampled;
    struct build_id vdso_id, kernel_id;
};

static void list_host(const struct binaries *binaries)
{
    if (binaries->kernel_id.size)
        writer_build_id(binaries->writer, "[kernel.kallsyms]", &binaries->kernel_id, true);
    if (binaries->vdso_id.size)
        writer_build_id(binaries->writer, "[vdso]", &binaries->vdso_id, false);
}

struct binaries *binaries_new(struct writer *writer, bool keep, bool whole_machine, struct notes *notes)
{
    struct binaries *binaries = xmalloc(sizeof *binaries);
    *binaries =
        (struct binaries){ writer, notes, keep, whole_machine, time(NULL), .kernel_id = host_kernel_id() };
    size_t size;
    const void *vdso = host_vdso(&size);
    struct elf_file *file =
        vdso ? elf_file_from_memory("[vdso]", memcpy(xmalloc(size), vdso, size), size) : NULL;
    if (file)
        binaries->vdso_id = file->build_id;
    elf_file_close(file);
    list_host(binaries);
    return binaries;
}

static void forget_files(struct binaries *binaries)
{
    TABLE_EACH(struct known_file, file, &binaries->files) {
        file_close(&file->fd);
        file_close(&file->debug_fd);
        free(file->path);
    }
    table_free(&binaries->files);
    table_free(&binaries->paths);
}

void binaries_free(struct binaries *binaries)
{
    if (!binaries)
        return;
    forget_files(binaries);
    TABLE_EACH(struct perf_map_writer, generator, &binaries->generators)
        file_close(&generator->directory);
    table_free(&binaries->generators);
    table_free(&binaries->pages);
    table_free(&binaries->processes);
    VEC_FREE(&binaries->ranges);
    free(binaries);
}

bool binaries_make_room(struct binaries *binaries)
{
    table_free(&binaries->processes);
    binaries->files_in_use = binaries->files_in_use ?: binaries->files.count;
    if (binaries->files.count <= 2 * binaries->files_in_use + SPARE_FILES)
        return false;
    binaries->files_in_use = 0;
    binaries->since = time(NULL);
    forget_files(binaries);
    writer_feature(binaries->writer, FEATURE_BUILD_ID, &(struct text){ 0 });
    list_host(binaries);
    return true;
}

static char *listed_name(const char *path, const struct file_identity *identity)
{
    return xasprintf("%s%s", identity->has_build_id ? "" : SAVED_COPY_PREFIX, path);
}

static void list_file(struct binaries *binaries, struct known_file *file)
{
    uint64_t key = hash_bytes(file->path, strlen(file->path));
    struct known_path *path = TABLE_GET(&binaries->paths, struct known_path, &key);
    if (path->id.size) {
        file->id_in_records = !build_id_matches(&path->id, &file->identity.id);
        return;
    }
    path->id = file->identity.id;
    AUTO_FREE char *name = listed_name(file->path, &file->identity);
    writer_build_id(binaries->writer, name, &path->id, false);
}

static void reach_file(struct binaries *binaries, struct known_file *file, const struct mmap2_body *mapping)
{
    file->mapping = *mapping;
    file->fd = mapped_file_open(mapping, file->path, binaries->since);
    file->reached = file->fd >= 0;
    if (!file->reached)
        return;
    file->identity = mapped_file_identify(file->fd);
    file->size = file_size(file->fd);
    if (file->identity.is_elf)
        list_file(binaries, file);
    if (!file->identity.is_elf || !binaries->keep || binaries->files.count > MAX_HELD_FILES)
        file_close(&file->fd);
    else if (file->identity.has_build_id)
        file->debug_fd = mapped_file_open_debug(mapping->tid, &file->identity.id);
    if (file->debug_fd >= 0)
        file->size += file_size(file->debug_fd);
}

static void put_id_in_record(uint8_t *record, struct mmap2_body mapping, const struct build_id *id)
{
    struct perf_event_header header;
    memcpy(&header, record, sizeof header);
    header.misc |= PERF_RECORD_MISC_MMAP_BUILD_ID;
    memcpy(record, &header, sizeof header);
    mapping.file = (struct inode_key){ 0 };
    mapping.build_id.size = id->size;
    memcpy(mapping.build_id.bytes, id->bytes, id->size);
    memcpy(record + sizeof header, &mapping, sizeof mapping);
}

/* Whether the inode holds another build by now. One that is out of reach has not changed. */
static bool was_overwritten(const struct binaries *binaries, const struct known_file *file,
                            const struct mmap2_body *mapping)
{
    AUTO_CLOSE int reopened = file->fd < 0 ? mapped_file_open(mapping, file->path, binaries->since) : -1;
    if (file->fd < 0 && reopened < 0)
        return false;
    struct file_identity now = mapped_file_identify(MAX(file->fd, reopened));
    return (now.is_elf || file->identity.is_elf) && !build_id_matches(&now.id, &file->identity.id);
}

/* If a file without a build id was overwritten, only its made-up one keeps a reader from the new build. */
static void disown_path(struct binaries *binaries, const struct known_file *file)
{
    if (file->identity.is_elf && !file->identity.has_build_id && !file->id_in_records &&
        was_overwritten(binaries, file, &file->mapping))
        writer_build_id(binaries->writer, file->path, &file->identity.id, false);
}

static struct known_file *file_at(struct binaries *binaries, struct inode_key key, uint32_t build,
                                  const char *path)
{
    /* One file can have several paths, by hard links or in several containers. */
    key.generation ^= hash_mix(hash_bytes(path, strlen(path)), build);
    struct known_file *file = TABLE_GET(&binaries->files, struct known_file, &key);
    if (!file->path) {
        file->path = xstrdup(path);
        file->fd = file->debug_fd = -1;
    }
    return file;
}

/* Loading a program or a library begins with a mapping of its start. */
static struct known_file *latest_build(struct binaries *binaries, const struct mmap2_body *mapping,
                                       const char *path)
{
    uint32_t build = file_at(binaries, mapping->file, 0, path)->overwrites;
    struct known_file *file = file_at(binaries, mapping->file, build, path);
    if (mapping->offset || !file->reached || !was_overwritten(binaries, file, mapping))
        return file;
    file_close(&file->fd);
    file_at(binaries, mapping->file, 0, path)->overwrites++;
    return file_at(binaries, mapping->file, build + 1, path);
}

/* A time in the future comes from another clock, and says nothing. */
static bool was_written_after(const struct known_file *file, int64_t time)
{
    return file->identity.written > time && file->identity.written <= clock_now_ns(CLOCK_REALTIME);
}

static void see_file(struct binaries *binaries, uint8_t *record, const struct mmap2_body *mapping,
                     const char *path, int64_t age)
{
    int64_t mapped_by = clock_now_ns(CLOCK_REALTIME) - age;
    struct known_file *file = latest_build(binaries, mapping, path);
    bool is_code = mapping->protection & PROT_EXEC;
    if (!file->reached && (is_code || file->mapping.pid != mapping->pid))
        reach_file(binaries, file, mapping);

    bool is_too_new = (is_code || file->identity.is_elf) && was_written_after(file, mapped_by);
    if (is_too_new || (!file->reached && is_code && access(path, R_OK) == 0)) {
        /* What is at that path now is another file, whose symbols would be wrong. */
        struct build_id unknown = mapped_file_made_up_id(&file->key, sizeof file->key);
        put_id_in_record(record, *mapping, &unknown);
    } else if (file->id_in_records) {
        put_id_in_record(record, *mapping, &file->identity.id);
    }
    if (binaries->keep && (file->identity.is_elf || (!file->reached && is_code)))
        VEC_PUSH(&binaries->ranges,
                 (struct file_range){ mapping->start, mapping->start + mapping->size,
                                      (uint32_t)TABLE_INDEX(&binaries->files, file), mapping->pid });
}

static void see_generated_code(struct binaries *binaries, int32_t pid)
{
    uint64_t key = (uint32_t)pid;
    if (!binaries->keep || binaries->generators.count > MAX_HELD_FILES ||
        TABLE_FIND(&binaries->generators, struct perf_map_writer, &key))
        return;
    AUTO_FREE char *directory = xasprintf("/proc/%d/root/tmp", pid);
    struct perf_map_writer *generator = TABLE_GET(&binaries->generators, struct perf_map_writer, &key);
    generator->own_pid = task_status(pid, "NSpid");
    generator->directory = open(directory, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

void binaries_see_mapping(struct binaries *binaries, uint8_t *record, size_t size, int64_t age)
{
    struct mmap2_body mapping;
    const size_t path_offset = RECORD_HEADER_SIZE + sizeof mapping;
    if (size <= path_offset || !memchr(record + path_offset, '\0', size - path_offset))
        return;
    memcpy(&mapping, record + RECORD_HEADER_SIZE, sizeof mapping);
    const char *path = (const char *)record + path_offset;
    bool is_code = mapping.protection & PROT_EXEC;
    bool is_anonymous = !mapping.file.inode || text_starts_with(path, "/dev/zero") ||
                        text_starts_with(path, "/anon_hugepage");
    if (is_code && mapping_holds_generated_code(path, mapping.flags & MAP_SHARED))
        see_generated_code(binaries, mapping.pid);
    else if (!is_anonymous && path[0] == '/' && !(mapping.flags & MAP_SHARED))
        see_file(binaries, record, &mapping, path, age);
}

void binaries_see_address(struct binaries *binaries, uint64_t address)
{
    if ((int64_t)address < 0)
        binaries->kernel_sampled |= address < PERF_CONTEXT_MAX;
    else if (binaries->keep)
        TABLE_GET(&binaries->pages, struct sampled_page, &(uint64_t){ address >> PAGE_SHIFT })->samples++;
}

static struct known_process *process_of(struct binaries *binaries, int32_t pid)
{
    return TABLE_GET(&binaries->processes, struct known_process, &(uint64_t){ (uint32_t)pid });
}

void binaries_see_sample(struct binaries *binaries, int32_t pid)
{
    binaries->samples++;
    process_of(binaries, pid)->samples++;
}

void binaries_see_fork(struct binaries *binaries, int32_t pid, int32_t parent)
{
    if (pid != parent)
        process_of(binaries, pid)->parent = parent;
}

static bool is_of_interest(struct binaries *binaries, int32_t pid)
{
    return !binaries->whole_machine || process_of(binaries, pid)->samples ||
           process_of(binaries, -1)->samples;
}

static struct known_file *file_of(const struct binaries *binaries, const struct file_range *range)
{
    return TABLE_AT(&binaries->files, struct known_file, range->file);
}

/* Which process an address was in is ignored: at worst, a file too many is kept. */
static void count_code_samples(struct binaries *binaries)
{
    struct sampled_page *pages = TABLE_AT(&binaries->pages, struct sampled_page, 0);
    size_t count = binaries->pages.count;
    sort(pages, count, sizeof *pages, compare_words);
    VEC_EACH(range, &binaries->ranges) {
        size_t at = 0;
        for (size_t end = count; at < end;) {
            size_t middle = at + (end - at) / 2;
            if (pages[middle].key << PAGE_SHIFT < range->start)
                at = middle + 1;
            else
                end = middle;
        }
        struct known_file *file = file_of(binaries, range);
        for (; at < count && pages[at].key << PAGE_SHIFT < range->end; at++) {
            file->code_samples += pages[at].counted_for == file ? 0 : pages[at].samples;
            pages[at].counted_for = file;
        }
    }
    table_free(&binaries->pages);
}

/* A program names the data that its libraries touch, so it counts the samples of all that runs it. */
static void count_process_samples(struct binaries *binaries)
{
    VEC_EACH(range, &binaries->ranges)
        process_of(binaries, range->pid)->has_program |= file_of(binaries, range)->identity.is_program;
    TABLE_EACH(struct known_process, process, &binaries->processes) {
        struct known_process *owner = process;
        for (int i = 0; owner && !owner->has_program && i < MAX_GENERATIONS; i++)
            owner = TABLE_FIND(&binaries->processes, struct known_process,
                               &(uint64_t){ (uint32_t)owner->parent });
        if (owner && owner != process && owner->has_program)
            owner->samples += process->samples;
    }
    uint64_t of_any_process = binaries->whole_machine ? 0 : process_of(binaries, -1)->samples;
    VEC_EACH(range, &binaries->ranges) {
        struct known_file *file = file_of(binaries, range);
        struct known_process *process = process_of(binaries, range->pid);
        if (!file->identity.is_program || process->counted_for == file)
            continue;
        file->process_samples = MAX(file->process_samples + process->samples, of_any_process);
        process->counted_for = file;
    }
}

static int compare_ranges_by_file(const void *left, const void *right)
{
    return COMPARE(((const struct file_range *)left)->file, ((const struct file_range *)right)->file);
}

/* A small file is worth a copy for a sample or two. A large one must have enough to make a finding. */
static bool is_worth_copying(const struct binaries *binaries, const struct known_file *file)
{
    uint64_t enough = MAX((uint64_t)ENOUGH_SAMPLES, binaries->samples / ENOUGH_ONE_IN);
    return MAX(file->code_samples, file->process_samples) >= MIN(1 + file->size / BYTES_PER_SAMPLE, enough);
}

static bool is_unchanged(struct binaries *binaries, struct known_file *file)
{
    if (file->reached && file->fd < 0)
        file->fd = mapped_file_open(&file->mapping, file->path, binaries->since);
    if (file->fd < 0)
        return false;
    struct file_identity now = mapped_file_identify(file->fd);
    return build_id_matches(&now.id, &file->identity.id);
}

static void save_file(struct binaries *binaries, struct known_file *file)
{
    if (!is_unchanged(binaries, file)) {
        notes_add(binaries->notes, NOTE_WARNING, "%s was gone or changed before it could be kept",
                  file->path);
        return;
    }
    AUTO_FREE char *name = listed_name(file->path, &file->identity);
    binaries->copied_bytes +=
        cache_add_file(&(struct cache_entry){ name, file->identity.id, "elf" }, file->fd, binaries->notes);
    if (file->debug_fd >= 0)
        binaries->copied_bytes += cache_add_file(&(struct cache_entry){ name, file->identity.id, "debug" },
                                                 file->debug_fd, binaries->notes);
    file_close(&file->fd);
}

static void save_perf_map(struct binaries *binaries, const struct perf_map_writer *generator)
{
    int32_t pid = (int32_t)generator->key;
    AUTO_FREE char *own_name = xasprintf("perf-%d.map", generator->own_pid > 0 ? generator->own_pid : pid);
    /* A link in a container's /tmp would be followed in the host's tree. */
    struct stat status;
    if (fstatat(generator->directory, own_name, &status, AT_SYMLINK_NOFOLLOW) != 0 ||
        !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int fd =
        openat(generator->directory, own_name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return;
    AUTO_FREE char *name = xasprintf(SAVED_COPY_PREFIX "/tmp/perf-%d.map", pid);
    struct cache_entry entry = { name, mapped_file_identify(fd).id, "elf" };
    writer_build_id(binaries->writer, name, &entry.id, false);
    binaries->copied_bytes += cache_add_file(&entry, fd, binaries->notes);
}

void binaries_save(struct binaries *binaries)
{
    TABLE_EACH(struct known_file, file, &binaries->files)
        disown_path(binaries, file);
    if (!binaries->keep)
        return;
    VEC_SORT(&binaries->ranges, compare_ranges_by_file);
    count_code_samples(binaries);
    count_process_samples(binaries);
    TABLE_EACH(struct known_file, file, &binaries->files)
        if (is_worth_copying(binaries, file))
            save_file(binaries, file);
    TABLE_EACH(struct perf_map_writer, generator, &binaries->generators)
        if (is_of_interest(binaries, (int32_t)generator->key))
            save_perf_map(binaries, generator);
    if (binaries->copied_bytes >= LARGE_COPY_BYTES) {
        AUTO_FREE char *cache = host_cache_directory();
        notes_add(binaries->notes, NOTE_INFO,
                  "copied %.0f MB of binaries into %s, so that a rebuild keeps their symbols; -N copies none",
                  (double)binaries->copied_bytes / 1e6, cache);
    }

    size_t size;
    const void *vdso = host_vdso(&size);
    if (vdso)
        cache_add_bytes(&(struct cache_entry){ "[vdso]", binaries->vdso_id, "vdso" }, vdso, size,
                        binaries->notes);
}

void binaries_save_kernel(struct binaries *binaries)
{
    AUTO_CLOSE int fd = binaries->keep && binaries->kernel_sampled ? file_open_regular("/proc/kallsyms") : -1;
    if (fd >= 0)
        cache_add_file(&(struct cache_entry){ "[kernel.kallsyms]", binaries->kernel_id, "kallsyms" }, fd,
                       binaries->notes);
}
