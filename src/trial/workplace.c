#include "trial/workplace.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/file.h"
#include "trial/git.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

/* It holds the summary. Beside it are N.path, N.before and N.after for each file, from 0. */
#define PENDING "pending"
#define DRAFT_SUFFIX ".c2c-new"

enum {
    CLOCK_STEP_US = 2000,
    MOST_CLOCK_STEPS = 1100, /* the coarsest file systems count in two seconds */
};

char *workplace_path(const struct workplace *workplace, const char *name)
{
    return xasprintf("%s/%s", workplace->directory, name);
}

static char *note_path(const struct workplace *workplace, size_t number, const char *kind)
{
    return xasprintf("%s/%zu.%s", workplace->directory, number, kind);
}

static void empty_directory(const struct workplace *workplace, bool only_notes)
{
    DIR *directory = opendir(workplace->directory);
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (!only_notes || (*entry->d_name >= '0' && *entry->d_name <= '9'))
            unlinkat(dirfd(directory), entry->d_name, 0);
    if (directory)
        closedir(directory);
}

bool workplace_open(struct workplace *workplace, const char *directory, struct error *error)
{
    AUTO_FREE char *own = NULL;
    if (!git_find(directory, &workplace->top, &own, error))
        return false;
    AUTO_FREE char *path = xasprintf("%s/c2c-fix", own);
    mkdir(path, 0700);
    int lock = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) != 0) {
        bool is_taken = errno == EWOULDBLOCK;
        error_set(error, "%s: %s", path, is_taken ? "another `c2c fix` is working here" : strerror(errno));
        file_close(&lock);
        return error_hint(error,
                          is_taken ? "wait for it to end" : "run it in a checkout that you can write to");
    }
    workplace->lock = lock;
    workplace->directory = xstrdup(path);
    return true;
}

void workplace_close(struct workplace *workplace)
{
    if (workplace->directory) {
        AUTO_FREE char *pending = workplace_pending(workplace);
        if (!pending) {
            empty_directory(workplace, false);
            rmdir(workplace->directory);
        }
        file_close(&workplace->lock);
    }
    free(workplace->top);
    free(workplace->directory);
    table_free(&workplace->kept);
}

const char *workplace_name(const struct workplace *workplace, const char *path)
{
    size_t length = strlen(workplace->top);
    return strncmp(path, workplace->top, length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

static bool read_text(const char *path, struct text *text)
{
    size_t size = 0;
    AUTO_FREE char *bytes = file_read_all(path, 2 * (size_t)MAX_SOURCE_BYTES, &size);
    if (bytes)
        text_append(text, bytes, size);
    return bytes;
}

static bool holds(const char *path, const struct text *text)
{
    CLEANUP(text_free) struct text now = { 0 };
    return read_text(path, &now) && now.length == text->length &&
           memcmp(text_string(&now), text_string(text), now.length) == 0;
}

static uint64_t hash_of(const char *path, const struct text *text)
{
    return hash_text(hash_bytes(text_string(text), text->length), path);
}

char *workplace_objection(const struct workplace *workplace, const struct source_change *change)
{
    VEC_EACH(file, &change->files) {
        const char *name = workplace_name(workplace, file->path);
        bool is_ours = TABLE_FIND(&workplace->kept, struct table_word,
                                  &(uint64_t){ hash_of(file->path, &file->before) });
        const char *fault = name == file->path                  ? "is outside this checkout"
                            : !holds(file->path, &file->before) ? "has changed since it was recorded"
                            : access(file->path, W_OK) != 0     ? "may not be written"
                            : is_ours                           ? NULL
                                                                : git_objection(file->path);
        if (fault)
            return xasprintf("%s %s", name, fault);
    }
    return NULL;
}

static int64_t written_at(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? clock_ns_of(status.st_mtim) : 0;
}

/* make skips a source that is no newer than its object, and a file system's clock moves in steps. */
static void make_newest(int fd)
{
    int64_t first = written_at(fd);
    for (int step = 0; step < MOST_CLOCK_STEPS && written_at(fd) == first; step++) {
        usleep(CLOCK_STEP_US);
        futimens(fd, NULL);
    }
}

/* Whole or not at all. An existing file keeps its mode and its owner. */
static bool write_whole(const char *path, const char *bytes, size_t size, struct error *error)
{
    AUTO_FREE char *draft = xasprintf("%s" DRAFT_SUFFIX, path);
    struct stat old;
    bool exists = stat(path, &old) == 0;
    unlink(draft);
    AUTO_CLOSE int fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool written = fd >= 0 && file_write(fd, bytes, size);
    if (written && exists) {
        written = (fchown(fd, old.st_uid, old.st_gid) == 0 || errno == EPERM) &&
                  fchmod(fd, old.st_mode & ALLPERMS) == 0;
        make_newest(fd);
    }
    if (written && fsync(fd) == 0 && rename(draft, path) == 0)
        return true;
    error_set(error, "%s: cannot write: %s", path, strerror(errno));
    unlink(draft);
    return error_hint(error, "make room, or make its directory writable; then run `c2c fix` again");
}

static bool write_note(const struct workplace *workplace, size_t number, const char *kind, const char *bytes,
                       size_t size, struct error *error)
{
    AUTO_FREE char *path = note_path(workplace, number, kind);
    return write_whole(path, bytes, size, error);
}

static bool write_down(const struct workplace *workplace, const struct source_change *change,
                       const char *summary, struct error *error)
{
    for (size_t i = 0; i < change->files.count; i++) {
        const struct changed_file *file = &change->files.items[i];
        const char *name = workplace_name(workplace, file->path);
        if (!write_note(workplace, i, "before", text_string(&file->before), file->before.length, error) ||
            !write_note(workplace, i, "after", text_string(&file->after), file->after.length, error) ||
            !write_note(workplace, i, "path", name, strlen(name), error))
            return false;
    }
    AUTO_FREE char *path = workplace_path(workplace, PENDING);
    return write_whole(path, summary, strlen(summary), error);
}

static bool was_written_to(const struct workplace *workplace, const char *path, size_t number,
                           struct error *error)
{
    AUTO_FREE char *before = note_path(workplace, number, "before");
    error_set(error, "%s was changed by something else while an edit was tried in it, so it is left as it is",
              path);
    return error_hint(error,
                      "its text from before the edit is in %s; put it right, remove %s, and build again",
                      before, workplace->directory);
}

bool workplace_apply(struct workplace *workplace, const struct source_change *change, const char *summary,
                     struct error *error)
{
    VEC_EACH(file, &change->files) {
        if (holds(file->path, &file->before))
            continue;
        error_set(error, "%s was changed by something else, so it is left as it is", file->path);
        return error_hint(error, "let nothing else write to the sources, and run `c2c fix` again");
    }
    empty_directory(workplace, true);
    if (!write_down(workplace, change, summary, error))
        return false;
    VEC_EACH(file, &change->files)
        if (!write_whole(file->path, text_string(&file->after), file->after.length, error))
            return false;
    return true;
}

char *workplace_pending(const struct workplace *workplace)
{
    AUTO_FREE char *path = workplace_path(workplace, PENDING);
    return file_read_all(path, MAX_SOURCE_BYTES, NULL);
}

static bool read_note(const struct workplace *workplace, size_t number, const char *kind, struct text *text)
{
    AUTO_FREE char *path = note_path(workplace, number, kind);
    return read_text(path, text);
}

bool workplace_revert(struct workplace *workplace, struct error *error)
{
    bool done = true;
    for (size_t number = 0;; number++) {
        CLEANUP(text_free) struct text name = { 0 };
        CLEANUP(text_free) struct text before = { 0 };
        CLEANUP(text_free) struct text after = { 0 };
        if (!read_note(workplace, number, "path", &name) ||
            !read_note(workplace, number, "before", &before) ||
            !read_note(workplace, number, "after", &after))
            return done;
        AUTO_FREE char *path = xasprintf("%s/%s", workplace->top, text_string(&name));
        AUTO_FREE char *draft = xasprintf("%s" DRAFT_SUFFIX, path);
        unlink(draft);
        if (holds(path, &after))
            done &= write_whole(path, text_string(&before), before.length, error);
        else if (!holds(path, &before))
            done = was_written_to(workplace, path, number, error);
    }
}

void workplace_settle(struct workplace *workplace, const struct source_change *kept)
{
    AUTO_FREE char *path = workplace_path(workplace, PENDING);
    unlink(path);
    for (size_t i = 0; kept && i < kept->files.count; i++)
        table_add_word(&workplace->kept, hash_of(kept->files.items[i].path, &kept->files.items[i].after));
}
