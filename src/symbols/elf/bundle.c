#include "symbols/elf/bundle.h"

#include "base/file.h"
#include "base/text.h"
#include "base/unpack.h"

#include <archive_entry.h>
#include <errno.h>
#include <fnmatch.h>

enum {
    READ_SIZE = 256 * 1024
};

#define HEX "[0-9a-f]"
/* The cache has NAME/ID/LEAF, or NAME/ID if it is old. The shortest ids have eight bytes. */
#define CACHED_NAME "*/" HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX "*"

static bool refuse(const char *path, const char *cause, struct error *error)
{
    error_set(error, "%s: not a directory, and not a whole bundle: %s", path, cause);
    return error_hint(
        error, "--symfs takes a directory that holds the recorded files under their own paths, or what "
               "`perf archive` wrote");
}

bool bundle_read(struct bundle *bundle, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    struct stat packed;
    if (fd < 0 || fstat(fd, &packed) != 0)
        return refuse(path, errno == EINVAL ? "not a regular file" : strerror(errno), error);
    AUTO_ARCHIVE struct archive *archive = unpack_new();
    archive_read_support_format_tar(archive);
    int status = archive_read_open_fd(archive, fd, READ_SIZE);
    uint64_t size = 0;
    struct archive_entry *entry;
    while (status >= ARCHIVE_WARN && (status = archive_read_next_header(archive, &entry)) >= ARCHIVE_WARN &&
           status != ARCHIVE_EOF) {
        size += MIN((uint64_t)archive_entry_size(entry), INT64_MAX);
        if (unpack_is_too_large(size, (uint64_t)packed.st_size))
            return refuse(path, "it expands more than the limit allows", error);
        const char *name = archive_entry_pathname(entry);
        if (archive_entry_filetype(entry) != AE_IFREG || !name || fnmatch(CACHED_NAME, name, 0) != 0)
            continue;
        int copy = file_temporary(error);
        if (copy < 0)
            return false;
        VEC_PUSH(&bundle->files, (struct bundled_file){ xstrdup(name), copy });
        status = archive_read_data_into_fd(archive, copy);
    }
    if (status != ARCHIVE_EOF)
        return refuse(path, unpack_failure(archive), error);
    return bundle->files.count || refuse(path, "it has no file under a build id", error);
}

void bundle_free(struct bundle *bundle)
{
    VEC_EACH(file, &bundle->files) {
        free(file->name);
        file_close(&file->fd);
    }
    VEC_FREE(&bundle->files);
}

char *bundle_find(const struct bundle *bundle, const char *id, const char *leaf)
{
    AUTO_FREE char *end = xasprintf("/%s%s", id, leaf);
    VEC_EACH(file, &bundle->files)
        if (text_ends_with(file->name, end))
            return file_descriptor_path(file->fd);
    return NULL;
}
