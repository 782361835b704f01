#include "base/file.h"

#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

void file_close(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static bool is_regular(const struct stat *status)
{
    if (!S_ISREG(status->st_mode))
        errno = S_ISDIR(status->st_mode) ? EISDIR : EINVAL;
    return S_ISREG(status->st_mode);
}

int file_open_regular(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0 || !is_regular(&status))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    if (fd >= 0 && (fstat(fd, &status) != 0 || !is_regular(&status)))
        file_close(&fd);
    return fd;
}

char *file_read_all(const char *path, size_t limit, size_t *size)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    return fd < 0 ? NULL : file_read_rest(fd, limit, size);
}

char *file_read_rest(int fd, size_t limit, size_t *size)
{
    CLEANUP(text_free) struct text contents = { 0 };
    char piece[16384];
    ssize_t got;
    while ((got = file_read(fd, piece, sizeof piece)) > 0) {
        if ((size_t)got > limit - contents.length) {
            errno = EFBIG;
            return NULL;
        }
        text_append(&contents, piece, (size_t)got);
    }
    if (size)
        *size = contents.length;
    return got < 0 ? NULL : text_take(&contents);
}

static ssize_t read_fully(int fd, char *buffer, size_t size, const uint64_t *offset)
{
    size_t done = 0;
    while (done < size) {
        ssize_t got = offset ? pread(fd, buffer + done, size - done, (off_t)(*offset + done))
                             : read(fd, buffer + done, size - done);
        if (got == 0)
            break;
        if (got < 0 && errno != EINTR)
            return -1;
        done += got < 0 ? 0 : (size_t)got;
    }
    return (ssize_t)done;
}

ssize_t file_read(int fd, void *buffer, size_t size)
{
    return read_fully(fd, buffer, size, NULL);
}

ssize_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset)
{
    return read_fully(fd, buffer, size, &offset);
}

bool file_write(int fd, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t put = write(fd, (const char *)bytes + done, size - done);
        if (put < 0 && errno != EINTR)
            return false;
        done += put < 0 ? 0 : (size_t)put;
    }
    return true;
}

uint64_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool file_copy(int from, int to)
{
    char piece[1 << 16];
    ssize_t got;
    for (uint64_t at = 0; (got = file_read_at(from, piece, sizeof piece, at)) > 0; at += (uint64_t)got)
        if (!file_write(to, piece, (size_t)got))
            return false;
    return got == 0;
}

char *file_directory(const char *path)
{
    AUTO_FREE char *copy = xstrdup(path);
    return xstrdup(dirname(copy));
}

char *file_repository(const char *directory)
{
    char *top = realpath(directory, NULL);
    for (char *slash; top && (slash = strrchr(top, '/')); *slash = '\0') {
        AUTO_FREE char *mark = xasprintf("%s/.git", top);
        if (access(mark, F_OK) == 0)
            return top;
    }
    free(top);
    return NULL;
}

char *file_resolve(const char *path)
{
    AUTO_FREE char *name = xstrdup(path);
    for (int links = 0; links < MAX_LINKS; links++) {
        AUTO_FREE char *given = file_directory(name);
        AUTO_FREE char *directory = realpath(given, NULL);
        if (!directory)
            return NULL;
        char link[PATH_MAX] = { 0 };
        if (readlink(name, link, sizeof link - 1) < 0)
            return xasprintf("%s/%s", directory, text_basename(name));
        free(name);
        name = link[0] == '/' ? xstrdup(link) : xasprintf("%s/%s", directory, link);
    }
    errno = ELOOP;
    return NULL;
}

bool file_has_name(int fd, const char *path)
{
    struct stat held, named;
    return fstat(fd, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
           held.st_ino == named.st_ino;
}

char *file_descriptor_path(int fd)
{
    return xasprintf("/proc/self/fd/%d", fd);
}

int file_temporary(struct error *error)
{
    const char *directory = getenv("TMPDIR");
    if (!directory || !*directory)
        directory = "/tmp";
    AUTO_FREE char *path = xasprintf("%s/c2c-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        error_set(error, "%s: cannot make a temporary file: %s", directory, strerror(errno));
        error_hint(error, "set TMPDIR to a directory that you can write to");
        return -1;
    }
    unlink(path);
    return fd;
}
