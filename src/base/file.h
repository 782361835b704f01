/* Files: opening those that a recording names, and reading and writing them whole. */
#pragma once

#include "base/alloc.h"
#include "base/error.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define AUTO_CLOSE CLEANUP(file_close)

/* Closes `*fd` unless it is negative, and makes it -1. errno is kept. */
void file_close(int *fd);

/* Opens a regular file to read, or gives -1 and sets errno. A FIFO or a device is never opened, so a path
 * from a recording cannot block or set anything off. */
int file_open_regular(const char *path);

/* A regular file's contents with a NUL after them, or NULL with errno set (EFBIG beyond `limit` bytes).
 * Works in /proc and /sys. `size` may be NULL. */
char *file_read_all(const char *path, size_t limit, size_t *size);
/* The same from an open file of any kind. */
char *file_read_rest(int fd, size_t limit, size_t *size);

/* Reads until `size` bytes or the end of the file. Returns how many, or -1. */
ssize_t file_read(int fd, void *buffer, size_t size);
ssize_t file_read_at(int fd, void *buffer, size_t size, uint64_t offset);
/* False, with errno set, unless all was written. */
bool file_write(int fd, const void *bytes, size_t size);
/* 0 if it is not known. */
uint64_t file_size(int fd);
/* Writes all of `from`, whatever its position. False with errno set. */
bool file_copy(int from, int to);

/* The caller frees each path that these return. */
char *file_directory(const char *path);
/* The nearest directory with a .git, from `directory` upwards; or NULL. */
char *file_repository(const char *directory);
/* The absolute name of the file behind any symbolic links, even if it is not there yet; or NULL and errno. */
char *file_resolve(const char *path);
/* A path that opens an open file again, even after it was renamed or removed. */
char *file_descriptor_path(int fd);
/* Whether `path` leads to the open file. */
bool file_has_name(int fd, const char *path);

/* A nameless file in $TMPDIR, or -1. */
int file_temporary(struct error *error);
