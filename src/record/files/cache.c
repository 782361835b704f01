#include "record/files/cache.h"

#include "base/file.h"
#include "base/text.h"
#include "symbols/elf/file.h"
#include "symbols/elf/host.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct cache_source {
    int fd; /* or -1, for the bytes */
    const void *bytes;
    size_t size; /* 0 for a file in /proc */
    bool stored;
};

/* Makes the directories that lead to `path`. A failure shows when the path is used. */
static void make_parents(char *path)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0755);
        *slash = '/';
    }
}

static bool copy(const struct cache_source *source, int to)
{
    if (source->fd < 0)
        return file_write(to, source->bytes, source->size);
    return ioctl(to, FICLONE, source->fd) == 0 || file_copy(source->fd, to);
}

/* perf caches by hard link, which follows a change of the original; such an entry does not count. */
static bool holds_copy(const char *path, const struct cache_source *source)
{
    struct stat status;
    return stat(path, &status) == 0 && status.st_nlink == 1 &&
           (!source->size || (size_t)status.st_size == source->size);
}

static bool store(char *path, struct cache_source *source)
{
    make_parents(path);
    AUTO_FREE char *draft = xasprintf("%s.XXXXXX", path);
    AUTO_CLOSE int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return false;
    source->stored = copy(source, fd) && rename(draft, path) == 0;
    if (source->stored)
        return true;
    int saved = errno;
    unlink(draft);
    errno = saved;
    return false;
}

static bool add(const char *cache, const struct cache_entry *entry, struct cache_source *source)
{
    struct build_id_text id = build_id_text(&entry->id);
    AUTO_FREE char *link = xasprintf("%s/.build-id/%.2s/%s", cache, id.digits, id.digits + 2);
    AUTO_FREE char *linked = xasprintf("%s/%s", link, entry->leaf);
    if (holds_copy(linked, source))
        return true;
    struct stat status;
    if (stat(link, &status) == 0 && S_ISDIR(status.st_mode)) {
        /* A stripped file has the id of the whole one, which is worth more. */
        bool is_whole =
            stat(linked, &status) == 0 && status.st_nlink == 1 && (size_t)status.st_size > source->size;
        return is_whole || store(linked, source);
    }
    AUTO_FREE char *directory = xasprintf("%s/%s", entry->name + (entry->name[0] == '/'), id.digits);
    AUTO_FREE char *path = xasprintf("%s/%s/%s", cache, directory, entry->leaf);
    AUTO_FREE char *target = xasprintf("../../%s", directory);
    if (!store(path, source))
        return false;
    make_parents(link);
    unlink(link);
    return symlink(target, link) == 0 || errno == EEXIST;
}

static void add_or_note(const struct cache_entry *entry, struct cache_source *source, struct notes *notes)
{
    AUTO_FREE char *cache = host_cache_directory();
    if (!cache)
        notes_add(notes, NOTE_WARNING,
                  "there is no home to keep the binaries in, so a rebuild loses their symbols; "
                  "set HOME or PERF_BUILDID_DIR, or use -N");
    else if (entry->id.size > 1 && !strstr(entry->name, "/../") && !add(cache, entry, source))
        notes_add(notes, NOTE_WARNING,
                  "%s: cannot keep the binaries there (%s), so a rebuild loses their symbols; "
                  "set PERF_BUILDID_DIR, or use -N",
                  cache, strerror(errno));
}

uint64_t cache_add_file(const struct cache_entry *entry, int fd, struct notes *notes)
{
    struct cache_source source = { .fd = fd, .size = file_size(fd) };
    add_or_note(entry, &source, notes);
    return source.stored ? source.size : 0;
}

void cache_add_bytes(const struct cache_entry *entry, const void *bytes, size_t size, struct notes *notes)
{
    add_or_note(entry, &(struct cache_source){ -1, bytes, size }, notes);
}
