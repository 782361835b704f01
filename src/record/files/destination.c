#include "record/files/destination.h"

#include "base/file.h"
#include "base/text.h"
#include "perfdata/recording.h"
#include "target/heap_format.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define OLD_SUFFIX ".old"
/* In the name of the temporary file that JMH records each fork into. */
#define JMH_MARK "perf-c2c-bin"

enum content {
    CONTENT_NONE, /* no file, or an empty one */
    CONTENT_OURS,
    CONTENT_FOREIGN,
    CONTENT_UNKNOWN, /* errno says why */
};

/* Here and below, `kind` is NULL for the recording itself. */
static enum content content_of(const char *path, const struct side_file_kind *kind)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT ? CONTENT_NONE : CONTENT_UNKNOWN;
    if (!S_ISREG(status.st_mode))
        return CONTENT_FOREIGN;
    if (!status.st_size)
        return CONTENT_NONE;
    uint64_t magic = 0;
    AUTO_CLOSE int fd = file_open_regular(path);
    if (fd < 0 || file_read(fd, &magic, sizeof magic) < 0)
        return errno == ENOENT ? CONTENT_NONE : CONTENT_UNKNOWN;
    bool is_ours = kind ? magic == kind->magic : recording_has_magic(&magic, sizeof magic);
    return is_ours ? CONTENT_OURS : CONTENT_FOREIGN;
}

static bool may_replace(const char *path, const struct side_file_kind *kind, struct error *error)
{
    enum content content = content_of(path, kind);
    if (content == CONTENT_NONE || content == CONTENT_OURS)
        return true;
    const char *noun = kind ? kind->noun : "recording";
    if (content == CONTENT_UNKNOWN)
        error_set(error, "%s: cannot tell whether this is a %s (%s), so it is not replaced", path, noun,
                  strerror(errno));
    else
        error_set(error, "%s: this is not a %s, so it is not replaced", path, noun);
    return error_hint(error, "move it away, or record elsewhere with -o");
}

/* A file that the command has removed meanwhile is no failure. */
static bool replace(const char *from, const char *to, struct error *error)
{
    AUTO_FREE char *target = file_resolve(to);
    if (target && (rename(from, target) == 0 || errno == ENOENT))
        return true;
    error_set(error, "%s: cannot be replaced: %s", to, strerror(errno));
    return error_hint(error, "remove it, or record elsewhere with -o");
}

static char *path_of(const char *recording, const char *age, const struct side_file_kind *kind)
{
    return xasprintf("%s%s%s", recording, age, kind ? kind->suffix : "");
}

static bool may_retire(const char *recording, const struct side_file_kind *kind, struct error *error)
{
    AUTO_FREE char *path = path_of(recording, "", kind);
    AUTO_FREE char *old = path_of(recording, OLD_SUFFIX, kind);
    return content_of(path, kind) != CONTENT_OURS || may_replace(old, kind, error);
}

/* Makes a file the old one. If there is none, the old one goes, as it belongs to a recording that is gone. */
static bool retire(const char *recording, const struct side_file_kind *kind, struct error *error)
{
    AUTO_FREE char *path = path_of(recording, "", kind);
    AUTO_FREE char *old = path_of(recording, OLD_SUFFIX, kind);
    AUTO_FREE char *target = file_resolve(path);
    if (target && content_of(target, kind) == CONTENT_OURS)
        return replace(target, old, error);
    if (kind && content_of(old, kind) == CONTENT_OURS)
        unlink(old);
    return true;
}

/* Does a step for an earlier recording and each kind of side file, if there is such a recording. */
static bool for_earlier_files(const char *recording,
                              bool (*step)(const char *, const struct side_file_kind *, struct error *),
                              struct error *error)
{
    if (content_of(recording, NULL) != CONTENT_OURS)
        return true;
    bool done = step(recording, NULL, error);
    for (size_t side = 0; done && side < SIDE_FILE_COUNT; side++)
        done = step(recording, &side_file_kinds[side], error);
    return done;
}

static bool cannot_write(const char *name, struct error *error)
{
    error_set(error, "%s: cannot write a recording there: %s", name,
              errno == ESPIPE ? "not a regular file" : strerror(errno));
    return error_hint(error, "name a file in a directory that you can write to, with -o");
}

/* Like /dev/stdout. Where that leads to a regular file, the command writes there too. */
static bool is_link_to_stream(const char *path)
{
    struct stat link;
    if (lstat(path, &link) != 0 || !S_ISLNK(link.st_mode))
        return false;
    return file_has_name(STDIN_FILENO, path) || file_has_name(STDOUT_FILENO, path) ||
           file_has_name(STDERR_FILENO, path);
}

static bool open_device(struct destination *destination, mode_t mode, struct error *error)
{
    errno = S_ISDIR(mode) ? EISDIR : ESPIPE;
    int fd = S_ISCHR(mode) ? open(destination->name, O_WRONLY | O_CLOEXEC | O_NOCTTY) : -1;
    destination->recording = (struct output_file){ fd >= 0, fd };
    return (fd >= 0 && lseek(fd, 0, SEEK_SET) == 0) || cannot_write(destination->name, error);
}

static char *draft_name(const struct destination *destination, const char *path)
{
    return xasprintf("%s.%0*" PRIx64, path, HEAP_TOKEN_DIGITS, destination->token);
}

static int create(const char *path)
{
    return open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
}

static bool open_draft(const struct destination *destination, struct output_file *file, const char *path,
                       struct error *error)
{
    AUTO_FREE char *target = file_resolve(path);
    file->draft = target ? draft_name(destination, target) : NULL;
    file->fd = target ? create(file->draft) : -1;
    file->is_open = file->fd >= 0;
    return file->is_open || cannot_write(path, error);
}

bool destination_open(struct destination *destination, const char *name, struct error *error)
{
    destination->name = xstrdup(name);
    destination->is_scratch = strstr(text_basename(name), JMH_MARK);
    destination->holds_code_log |= destination->is_scratch;
    if (getrandom(&destination->token, sizeof destination->token, GRND_NONBLOCK) < 0)
        destination->token = (uint64_t)time(NULL) << 32 | (uint32_t)getpid();
    struct stat status;
    if (stat(name, &status) == 0 && (!S_ISREG(status.st_mode) || is_link_to_stream(name)))
        return open_device(destination, status.st_mode, error);
    destination->target = file_resolve(name);
    if (!destination->target)
        return cannot_write(name, error);
    return may_replace(name, NULL, error) && for_earlier_files(destination->target, may_retire, error) &&
           open_draft(destination, &destination->recording, name, error);
}

static bool open_temporary(struct output_file *file, struct error *error)
{
    file->fd = file_temporary(error);
    return file->is_open = file->fd >= 0;
}

bool destination_open_nameless(struct destination *destination, const char *name, struct error *error)
{
    *destination = (struct destination){ xstrdup(name), .token = 1, .is_nameless = true };
    return open_temporary(&destination->recording, error);
}

static bool publish_file(struct output_file *file, const char *recording, const struct side_file_kind *kind,
                         struct error *error)
{
    AUTO_FREE char *path = path_of(recording, "", kind);
    if (file->draft && !(may_replace(path, kind, error) && replace(file->draft, path, error)))
        return false;
    free(file->draft);
    file->draft = NULL;
    return true;
}

static bool is_temporary(const struct destination *destination, enum side_file side)
{
    return destination->is_nameless || (side == SIDE_FILE_JIT && destination->holds_code_log);
}

bool destination_add(struct destination *destination, enum side_file side, struct error *error)
{
    const struct side_file_kind *kind = &side_file_kinds[side];
    if (is_temporary(destination, side))
        return open_temporary(&destination->sides[side], error);
    if (!destination->target) {
        error_set(error, "%s: there can be no %s beside it", destination->name, kind->noun);
        return error_hint(error, "name a regular file with -o");
    }
    AUTO_FREE char *path = path_of(destination->target, "", kind);
    struct output_file *file = &destination->sides[side];
    if (!may_replace(path, kind, error) || !open_draft(destination, file, path, error))
        return false;
    if (destination->recording.draft)
        return true;
    /* The recording has its name already. If another has taken that, destination_finish finds a place. */
    if (file_has_name(destination->recording.fd, destination->target))
        return publish_file(file, destination->target, kind, error);
    unlink(file->draft);
    return true;
}

/* The command may have made files since destination_open looked. */
static bool publish(struct destination *destination, struct error *error)
{
    const char *target = destination->target;
    bool done = (destination->is_scratch || (for_earlier_files(target, may_retire, error) &&
                                             for_earlier_files(target, retire, error))) &&
                publish_file(&destination->recording, target, NULL, error);
    for (size_t side = 0; done && side < SIDE_FILE_COUNT; side++)
        done = publish_file(&destination->sides[side], target, &side_file_kinds[side], error);
    return done;
}

void destination_publish(struct destination *destination)
{
    destination->started = true;
    if (destination->target)
        publish(destination, &(struct error){ 0 });
}

/* The name that an open file has now, or NULL if it has none. */
static char *present_name(int fd)
{
    AUTO_FREE char *link = file_descriptor_path(fd);
    char *name = realpath(link, NULL);
    if (name && file_has_name(fd, name))
        return name;
    free(name);
    return NULL;
}

/* A file that has lost its last name cannot be linked again, so it is copied. Replaces nothing. */
static bool write_anew(int from, const char *path)
{
    AUTO_CLOSE int to = create(path);
    return to >= 0 && file_copy(from, to);
}

static char *find_or_restore(const struct destination *destination, struct notes *notes)
{
    int fd = destination->recording.fd;
    if (file_has_name(fd, destination->name))
        return xstrdup(destination->name);
    char *name = present_name(fd);
    if (!name && write_anew(fd, destination->target)) {
        notes_add(notes, NOTE_INFO, "%s was removed during the recording, and is written again",
                  destination->name);
        return xstrdup(destination->name);
    }
    if (!name && errno == EEXIST) {
        name = draft_name(destination, destination->target);
        if (!write_anew(fd, name)) {
            free(name);
            return NULL;
        }
    }
    if (name)
        notes_add(notes, NOTE_WARNING, "%s was moved or replaced meanwhile, so this recording is %s",
                  destination->name, name);
    return name;
}

static void keep_beside(const char *name, const struct output_file *file, const struct side_file_kind *kind,
                        struct notes *notes)
{
    AUTO_FREE char *recording = file_resolve(name);
    AUTO_FREE char *path = path_of(recording ? recording : name, "", kind);
    if (!file_has_name(file->fd, path) && !write_anew(file->fd, path))
        notes_add(notes, NOTE_WARNING, "%s: cannot put the %s there: %s", path, kind->noun, strerror(errno));
}

bool destination_finish(struct destination *destination, struct notes *notes, struct error *error)
{
    if (!destination->target)
        return true;
    const struct output_file *recording = &destination->recording;
    if (recording->draft && !publish(destination, error) && recording->draft &&
        file_has_name(recording->fd, recording->draft))
        return error_hint(error, "the new recording is %s", recording->draft);
    char *name = find_or_restore(destination, notes);
    if (!name) {
        error_set(error, "%s was removed during the recording, and cannot be written again: %s",
                  destination->name, strerror(errno));
        return error_hint(error, "record with -o into a directory that the command leaves alone");
    }
    free(destination->name);
    destination->name = name;
    for (size_t side = 0; side < SIDE_FILE_COUNT; side++)
        if (destination->sides[side].is_open && !is_temporary(destination, side))
            keep_beside(name, &destination->sides[side], &side_file_kinds[side], notes);
    return true;
}

static void close_file(struct output_file *file, bool keep)
{
    if (file->is_open && file->draft && !keep)
        unlink(file->draft);
    if (file->is_open)
        file_close(&file->fd);
    free(file->draft);
}

void destination_free(struct destination *destination)
{
    close_file(&destination->recording, destination->started);
    for (size_t side = 0; side < SIDE_FILE_COUNT; side++)
        close_file(&destination->sides[side], destination->started);
    free(destination->name);
    free(destination->target);
    *destination = (struct destination){ 0 };
}
