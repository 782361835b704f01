#include "cli/output.h"

#include "base/file.h"
#include "base/text.h"
#include "cli/report_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

bool output_is_standard(const char *path)
{
    return !path || strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

static bool is_written_in_place(const char *path)
{
    struct stat status;
    return strcmp(path, "/dev/stderr") == 0 || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/proc/") || (stat(path, &status) == 0 && !S_ISREG(status.st_mode));
}

static bool cannot_write(const char *path, struct error *error)
{
    error_set(error, "%s: cannot write the report: %s", path, strerror(errno));
    return error_hint(error, "give --output-report a file in a directory that you can write to");
}

bool output_check(const char *path, struct error *error)
{
    if (output_is_standard(path))
        return true;
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!*path || text_ends_with(path, "/") || (exists && S_ISDIR(status.st_mode))) {
        errno = exists ? EISDIR : ENOENT;
        return cannot_write(path, error);
    }
    if (exists && access(path, W_OK) != 0)
        return cannot_write(path, error);
    if (is_written_in_place(path))
        return true;
    if (exists && !report_file_may_replace(path, error))
        return false;
    AUTO_FREE char *target = file_resolve(path);
    AUTO_FREE char *directory = target ? file_directory(target) : NULL;
    return (directory && access(directory, W_OK | X_OK) == 0) || cannot_write(path, error);
}

bool output_would_replace(const char *path, const char *other)
{
    if (output_is_standard(path) || is_written_in_place(path))
        return false;
    AUTO_FREE char *target = file_resolve(path);
    AUTO_FREE char *other_target = file_resolve(other);
    return target && other_target && strcmp(target, other_target) == 0;
}

/* Those of the old file, or those that a new one would get. */
static mode_t permissions_for(const char *target)
{
    struct stat status;
    if (stat(target, &status) == 0)
        return status.st_mode & ACCESSPERMS;
    mode_t mask = umask(0);
    umask(mask);
    return DEFFILEMODE & ~mask;
}

static void forget_draft(struct output *output)
{
    free(output->target);
    free(output->draft);
    output->target = output->draft = NULL;
}

static FILE *open_draft(struct output *output)
{
    output->target = file_resolve(output->path);
    if (!output->target)
        return NULL;
    AUTO_FREE char *directory = file_directory(output->target);
    output->draft = xasprintf("%s/.c2c-XXXXXX", directory);
    int fd = mkostemp(output->draft, O_CLOEXEC);
    if (fd < 0)
        return NULL;
    fchmod(fd, permissions_for(output->target));
    return fdopen(fd, "w");
}

bool output_open(struct output *output, const char *path, struct error *error)
{
    output->path = path;
    /* The command of `run` may have made the file since it was last checked. */
    if (!output_check(path, error))
        return false;
    if (output_is_standard(path))
        output->stream = stdout;
    else
        output->stream = is_written_in_place(path) ? fopen(path, "ae") : open_draft(output);
    if (output->stream)
        return true;
    cannot_write(path, error);
    forget_draft(output);
    return false;
}

bool output_close(struct output *output, struct error *error)
{
    FILE *stream = output->stream;
    bool whole = fflush(stream) == 0 && !ferror(stream);
    if (stream == stdout)
        return true;
    whole = whole && (!output->draft || fsync(fileno(stream)) == 0);
    int cause = errno;
    if (fclose(stream) != 0 || (whole && output->draft && rename(output->draft, output->target) != 0)) {
        cause = whole ? errno : cause;
        whole = false;
    }
    if (!whole) {
        error_set(error, "%s: cannot write the report: %s", output->path, strerror(cause));
        error_hint(error, "%s: make room, or write it elsewhere",
                   output->draft ? "nothing was replaced" : "the output is incomplete");
    }
    if (!whole && output->draft)
        unlink(output->draft);
    forget_draft(output);
    return whole;
}
