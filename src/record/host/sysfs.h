/* Reading /sys, or the tree that SYSFS_PATH names. Paths are printf formats, relative to its root. */
#pragma once

#include "base/bitset.h"
#include "base/vec.h"

struct names {
    VEC(char *) list;
};

/* A file's text without its last newline, or NULL. The caller frees it. */
char *sysfs_text(const char *format, ...) PRINTF_LIKE(1, 2);
/* A file's decimal or 0x number, or `fallback`. */
int64_t sysfs_number(int64_t fallback, const char *format, ...) PRINTF_LIKE(2, 3);
/* Adds the members of a file's list, such as "0-3,8". False if there is no such list. */
bool sysfs_list(struct bitset *set, const char *format, ...) PRINTF_LIKE(2, 3);
/* The entries of a directory that begin with `prefix`, in natural order. */
struct names sysfs_names(const char *prefix, const char *format, ...) PRINTF_LIKE(2, 3);
void names_free(struct names *names);

void sysfs_online_cpus(struct bitset *cpus);

/* A number in /proc/sys/kernel, or `fallback`. */
int64_t sysctl_number(const char *name, int64_t fallback);
/* The rest of the first line of `text` that begins with `key`, after blanks and a colon, or NULL. For files
 * such as /proc/cpuinfo; `text` may be NULL. The caller frees it. */
char *keyed_value(const char *text, const char *key);
