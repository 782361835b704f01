#include "symbols/elf/running.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <limits.h>
#include <unistd.h>

#define DELETED " (deleted)"

/* Where one of /proc's links names the image, a path to its file. Only root may follow those of map_files. */
static char *follow(const char *link, const struct image *image)
{
    char name[PATH_MAX + sizeof DELETED] = { 0 };
    if (readlink(link, name, sizeof name - 1) < 0 || !text_starts_with(name, image->path))
        return NULL;
    const char *rest = name + strlen(image->path);
    if (*rest && strcmp(rest, DELETED) != 0)
        return NULL;
    return text_ends_with(name, DELETED) ? xstrdup(link) : xasprintf("/proc/%d/root%s", image->pid, name);
}

static char *search_mappings(const struct image *image)
{
    AUTO_FREE char *links = xasprintf("/proc/%d/map_files", image->pid);
    DIR *directory = opendir(links);
    if (!directory)
        return NULL;
    char *path = NULL;
    for (const struct dirent *entry; !path && (entry = readdir(directory));) {
        AUTO_FREE char *link = xasprintf("%s/%s", links, entry->d_name);
        path = follow(link, image);
    }
    closedir(directory);
    return path;
}

char *running_file_path(const struct image *image)
{
    if (image->kind != IMAGE_FILE)
        return NULL;
    AUTO_FREE char *program = xasprintf("/proc/%d/exe", image->pid);
    AUTO_FREE char *path = follow(program, image) ?: search_mappings(image);
    AUTO_CLOSE int fd = path ? file_open_regular(path) : -1;
    return !path ? NULL : xstrdup(fd >= 0 && file_has_name(fd, image->path) ? image->path : path);
}
