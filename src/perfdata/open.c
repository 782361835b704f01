/* From a path to an indexed recording: finds its files, and tells its layout. */
#include "base/file.h"
#include "base/text.h"
#include "perfdata/reader.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOST_SAMPLES_MISC_FILTERED = 1 << 15, /* dropped on purpose, by a BPF filter */
};

/* Files that users pass by mistake. */
static const struct impostor {
    const char *start, *what, *next_step;
} impostors[] = {
    { "version https://git-lfs", "a Git LFS pointer, not the recording itself",
      "fetch it with `git lfs pull`" },
    { "\x7f"
      "ELF",
      "a program, not a recording", "record it with `c2c run -- PROGRAM`" },
    { "{\n  \"schema\"", "a file of saved findings, not a recording",
      "`c2c explain -i` and `c2c diff` read it, if it is not compressed" },
    { "C2CHEAP\n", "the allocation log of a recording", "name the recording beside it, without .heap" },
    { "PERFFILE", "in the perf.data format of before 2012", "record again with `c2c record`" },
    { "", "not a perf.data recording", "name a file that `c2c record` or `perf record` wrote" },
};

static bool check_magic(struct reader *reader, const char *start, size_t size)
{
    const char *name = reader->recording->name;
    if (size == 0) {
        error_set(reader->error, "%s: the file is empty", name);
        return error_hint(reader->error,
                          "its recorder may have failed to start: record again with `c2c record`");
    }
    if (reader_may_be_magic(start, size)) {
        reader->recording->swap = load_u64((const uint8_t *)start, false) != PERFDATA_MAGIC;
        return true;
    }
    const struct impostor *impostor = impostors;
    while (!text_starts_with(start, impostor->start))
        impostor++;
    error_set(reader->error, "%s: this is %s", name, impostor->what);
    return error_hint(reader->error, "%s", impostor->next_step);
}

static bool fail_to_open(struct reader *reader, const char *path)
{
    int cause = errno;
    error_set(reader->error, "%s: %s", path, cause == EINVAL ? "not a regular file" : strerror(cause));
    if (cause == EMFILE)
        return error_hint(reader->error, "raise the limit with `ulimit -Hn`");
    if (cause == EACCES)
        return error_hint(reader->error,
                          "a recording is private to whoever made it: use sudo, or change its owner");
    return error_hint(reader->error, "name a recording with -i FILE, or make one with `c2c record`");
}

static int open_member(struct reader *reader, const char *directory, const char *name, uint64_t *size)
{
    AUTO_FREE char *path = xasprintf("%s/%s", directory, name);
    int fd = file_open_regular(path);
    if (fd < 0) {
        fail_to_open(reader, path);
        return -1;
    }
    VEC_PUSH(&reader->recording->fds, fd);
    *size = (uint64_t)lseek(fd, 0, SEEK_END);
    return fd;
}

static int is_data_member(const struct dirent *entry)
{
    uint64_t number;
    return text_starts_with(entry->d_name, "data.") && text_to_u64(entry->d_name + 5, 0, UINT64_MAX, &number);
}

/* A directory can have a file for each CPU, which may be more than the usual soft limit. */
static void allow_more_open_files(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
}

static bool index_directory(struct reader *reader, const char *directory)
{
    allow_more_open_files();
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(directory, &entries, is_data_member, versionsort);
    bool ok = count >= 0 || fail_to_open(reader, directory);
    for (int i = 0; i < count; i++) {
        uint64_t size;
        int fd = ok ? open_member(reader, directory, entries[i]->d_name, &size) : -1;
        ok = fd >= 0 && index_records(reader, fd, 0, size);
        free(entries[i]);
    }
    return ok;
}

static bool index_file(struct reader *reader, int fd, uint64_t size, bool *in_directory)
{
    char start[PROBE_SIZE + 1] = { 0 };
    ssize_t got = file_read_at(fd, start, PROBE_SIZE, 0);
    if (got < 0)
        return reader_fail_to_read(reader->recording, reader->error);
    if (!check_magic(reader, start, (size_t)got))
        return false;
    if (size >= PERFDATA_PIPE_HEADER_SIZE &&
        load_u64((const uint8_t *)start + 8, reader->recording->swap) == PERFDATA_PIPE_HEADER_SIZE)
        return index_records(reader, fd, PERFDATA_PIPE_HEADER_SIZE, size - PERFDATA_PIPE_HEADER_SIZE);
    struct data_section data;
    if (!header_read(reader, fd, size, &data))
        return false;
    *in_directory = data.in_directory;
    return index_records(reader, fd, data.offset, data.size);
}

static bool index_path(struct reader *reader, const char *path)
{
    bool from_stdin = strcmp(path, "-") == 0;
    int fd = from_stdin ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd >= 0)
        VEC_PUSH(&reader->recording->fds, fd);
    if (fd < 0 || fstat(fd, &status) != 0)
        return fail_to_open(reader, reader->recording->name);
    if (isatty(fd)) {
        error_set(reader->error, "%s: this is a terminal, not a recording", reader->recording->name);
        return error_hint(reader->error, "pipe a recording in, or name one with -i FILE");
    }

    uint64_t size = (uint64_t)status.st_size;
    if (S_ISDIR(status.st_mode)) {
        fd = open_member(reader, path, "data", &size);
    } else if (!S_ISREG(status.st_mode) || !reader_has_magic(fd)) {
        fd = spool_file(reader, fd, &size);
    }
    bool in_directory = false;
    if (fd < 0 || !index_file(reader, fd, size, &in_directory))
        return false;
    if (S_ISDIR(status.st_mode))
        return index_directory(reader, path);
    if (in_directory && !from_stdin && strcmp(text_basename(path), "data") == 0) {
        AUTO_FREE char *copy = xstrdup(path);
        return index_directory(reader, dirname(copy));
    }
    if (in_directory)
        notes_add(reader->notes, NOTE_WARNING,
                  "%s: this is one file of a recording's directory; name the directory",
                  reader->recording->name);
    return true;
}

static const struct event *stamp_event(const struct recording *recording, struct cursor body)
{
    const struct event *first = recording->events.items;
    int position = event_stamp_id_position(first);
    if (position < 0 || cursor_left(&body) < (size_t)position * 8)
        return first;
    const struct event *event = reader_find_event(recording, load_u64(body.end - position * 8, body.swap));
    return event ? event : first;
}

bool recording_read_stamp(const struct recording *recording, struct record *record,
                          struct record_stamp *stamp)
{
    return event_read_stamp(stamp_event(recording, record->body), &record->body, stamp);
}

double recording_lost_share(const struct recording *recording)
{
    const uint64_t *counts = recording->record_counts;
    uint64_t kept =
        counts[PERF_RECORD_SAMPLE] + counts[PERF_RECORD_SWITCH] + counts[PERF_RECORD_SWITCH_CPU_WIDE];
    double lost = (double)recording->lost_samples;
    return recording->lost_samples ? lost / (lost + (double)kept) : 0;
}

static void read_stamps(struct recording *recording)
{
    VEC_EACH(side, &recording->side_records)
        if (side->record.type < RECORD_ATTR)
            recording_read_stamp(recording, &side->record, &side->stamp);
}

/* perf ends a recording with LOST_SAMPLES totals that have no time and repeat the rings' LOST records. Those
 * with a time come from the hardware, and are further losses. */
static void count_losses(struct reader *reader)
{
    struct recording *recording = reader->recording;
    uint64_t totals = 0;
    VEC_EACH(side, &recording->side_records) {
        struct record record = side->record;
        if (record.type == PERF_RECORD_LOST_SAMPLES && !(record.misc & LOST_SAMPLES_MISC_FILTERED))
            *(side->stamp.time ? &recording->lost_samples : &totals) += cursor_u64(&record.body);
    }
    recording->lost_samples += MAX(totals, reader->ring_losses);
    if (recording->lost_samples)
        notes_add(reader->notes, NOTE_WARNING,
                  "%s: %" PRIu64
                  " sample%s lost while recording (%.1f%%); a larger -m or a lower rate avoids that",
                  recording->name, recording->lost_samples, recording->lost_samples == 1 ? " was" : "s were",
                  100 * recording_lost_share(recording));
}

static bool finish(struct reader *reader)
{
    struct recording *recording = reader->recording;
    if (!recording->events.count)
        return reader_reject(reader, "it describes no events");
    VEC_EACH(event, &recording->events)
        if (!event->name)
            event->name = event_default_name(event, &recording->arena);
    read_stamps(recording);
    count_losses(reader);
    return true;
}

struct recording *recording_open(const char *path, const char *name, unsigned jobs, struct notes *notes,
                                 const struct progress *progress, struct sample_observer *observer,
                                 struct error *error)
{
    struct recording *recording = xcalloc(1, sizeof *recording);
    recording->name = arena_strdup(&recording->arena, strcmp(path, "-") == 0 ? "standard input" : name);
    struct reader reader = { recording, notes, progress, error, jobs, observer, .spool = -1 };
    if (index_path(&reader, path) && finish(&reader))
        return recording;
    recording_close(recording);
    return NULL;
}
