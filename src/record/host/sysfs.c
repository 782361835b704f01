#include "record/host/sysfs.h"

#include "base/bounds.h"
#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <unistd.h>

enum {
    MAX_ATTRIBUTE_BYTES = 1 << 20
};

static char *full_path(const char *format, va_list args)
{
    const char *root = getenv("SYSFS_PATH");
    AUTO_FREE char *relative = xvasprintf(format, args);
    return xasprintf("%s/%s", root && *root ? root : "/sys", relative);
}

/* Declares `path`, from the arguments that follow `format`. */
#define PATH_FROM_ARGUMENTS(path, format)           \
    va_list args;                                   \
    va_start(args, format);                         \
    AUTO_FREE char *path = full_path(format, args); \
    va_end(args)

static char *read_text(const char *path)
{
    size_t size;
    char *text = file_read_all(path, MAX_ATTRIBUTE_BYTES, &size);
    if (text && size && text[size - 1] == '\n')
        text[size - 1] = '\0';
    return text;
}

static int64_t read_number(const char *path, int64_t fallback)
{
    AUTO_FREE char *text = read_text(path);
    char *end = NULL;
    int64_t value = text ? strtoll(text, &end, text_starts_with(text, "0x") ? 16 : 10) : 0;
    return end == text ? fallback : value;
}

char *sysfs_text(const char *format, ...)
{
    PATH_FROM_ARGUMENTS(path, format);
    return read_text(path);
}

int64_t sysfs_number(int64_t fallback, const char *format, ...)
{
    PATH_FROM_ARGUMENTS(path, format);
    return read_number(path, fallback);
}

bool sysfs_list(struct bitset *set, const char *format, ...)
{
    PATH_FROM_ARGUMENTS(path, format);
    AUTO_FREE char *text = read_text(path);
    return text && (!*text || bitset_parse(set, text, MAX_CPUS));
}

static int compare_names(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

struct names sysfs_names(const char *prefix, const char *format, ...)
{
    PATH_FROM_ARGUMENTS(path, format);
    struct names names = { 0 };
    DIR *directory = opendir(path);
    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (entry->d_name[0] != '.' && text_starts_with(entry->d_name, prefix))
            VEC_PUSH(&names.list, xstrdup(entry->d_name));
    closedir(directory);
    VEC_SORT(&names.list, compare_names);
    return names;
}

void names_free(struct names *names)
{
    VEC_EACH(name, &names->list)
        free(*name);
    VEC_FREE(&names->list);
}

void sysfs_online_cpus(struct bitset *cpus)
{
    if (sysfs_list(cpus, "devices/system/cpu/online") && bitset_count(cpus))
        return;
    for (long cpu = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1); cpu-- > 0;)
        bitset_add(cpus, (size_t)cpu);
}

int64_t sysctl_number(const char *name, int64_t fallback)
{
    AUTO_FREE char *path = xasprintf("/proc/sys/kernel/%s", name);
    return read_number(path, fallback);
}

char *keyed_value(const char *text, const char *key)
{
    for (const char *line = text; line; line = strchr(line, '\n')) {
        line += *line == '\n';
        if (!text_starts_with(line, key))
            continue;
        const char *value = line + strlen(key);
        value += strspn(value, " \t");
        if (*value++ != ':')
            continue;
        value += strspn(value, " \t");
        return xasprintf("%.*s", (int)strcspn(value, "\n"), value);
    }
    return NULL;
}
