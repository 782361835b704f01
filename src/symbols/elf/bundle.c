#include "symbols/elf/bundle.h"

#include "base/file.h"
#include "base/text.h"
#include "base/unpack.h"

#include <archive_entry.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/sendfile.h>
#include <unistd.h>

enum {
    READ_SIZE = 256 * 1024
};

#define HEX "[0-9a-f]"
/* The cache has NAME/ID/LEAF, or NAME/ID if it is old. The shortest ids have eight bytes. */
#define CACHED_NAME "*/" HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX HEX "*"

struct bundled_file {
    uint64_t key; /* the hash of the end of its name: "/ID/LEAF" or "/ID" */
    off_t start, end;
};

static bool refuse(const char *path, const char *cause, struct error *error)
{
    error_set(error, "%s: not a directory, and not a whole bundle: %s", path, cause);
    return error_hint(
        error, "--symfs takes a directory that holds the recorded files under their own paths, or what "
               "`perf archive` wrote");
}

static void add_file(struct bundle *bundle, const char *name, off_t start, off_t end)
{
    const char *last = strrchr(name, '/'), *before = memrchr(name, '/', (size_t)(last - name));
    uint64_t key = hash_text(0, !before || fnmatch(CACHED_NAME, last, 0) == 0 ? last : before);
    if (!TABLE_FIND(&bundle->files, struct bundled_file, &key))
        *TABLE_GET(&bundle->files, struct bundled_file, &key) = (struct bundled_file){ key, start, end };
}

bool bundle_read(struct bundle *bundle, const char *path, struct error *error)
{
    AUTO_CLOSE int fd = file_open_regular(path);
    struct stat packed;
    if (fd < 0 || fstat(fd, &packed) != 0)
        return refuse(path, errno == EINVAL ? "not a regular file" : strerror(errno), error);
    bundle->is_open = true;
    bundle->contents = file_temporary(error);
    bundle->found = file_temporary(error);
    if (bundle->contents < 0 || bundle->found < 0)
        return false;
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
        off_t start = lseek(bundle->contents, 0, SEEK_END);
        status = archive_read_data_into_fd(archive, bundle->contents);
        add_file(bundle, name, start, lseek(bundle->contents, 0, SEEK_END));
    }
    if (status != ARCHIVE_EOF)
        return refuse(path, unpack_failure(archive), error);
    return bundle->files.count || refuse(path, "it has no file under a build id", error);
}

void bundle_free(struct bundle *bundle)
{
    table_free(&bundle->files);
    if (!bundle->is_open)
        return;
    file_close(&bundle->contents);
    file_close(&bundle->found);
}

/* Into a new file, since an earlier one may be mapped. */
static bool take_out(const struct bundle *bundle, const struct bundled_file *file, struct error *error)
{
    AUTO_CLOSE int copy = file_temporary(error);
    if (copy < 0)
        return false;
    off_t at = file->start;
    while (at < file->end && sendfile(copy, bundle->contents, &at, (size_t)(file->end - at)) > 0)
        continue;
    return (at == file->end && dup3(copy, bundle->found, O_CLOEXEC) >= 0) ||
           error_set(error, "%s", strerror(errno));
}

char *bundle_find(const struct bundle *bundle, const char *id, const char *leaf, struct notes *notes)
{
    AUTO_FREE char *end = xasprintf("/%s%s", id, leaf);
    const struct bundled_file *file =
        TABLE_FIND(&bundle->files, struct bundled_file, &(uint64_t){ hash_text(0, end) });
    struct error error;
    if (file && take_out(bundle, file, &error))
        return file_descriptor_path(bundle->found);
    if (file)
        notes_add(notes, NOTE_WARNING,
                  "a file of the --symfs bundle cannot be unpacked (%s): make room in $TMPDIR", error.cause);
    return NULL;
}
