/* Getting hold of the very file that a process mapped, in whichever mount namespace, and telling what it is.
 */
#pragma once

#include "perfdata/features.h"

/* The body of an MMAP2 record, as this machine's kernel writes it. The path follows. */
struct mmap2_body {
    int32_t pid, tid;
    uint64_t start, size, offset;
    union {
        struct inode_key {
            uint32_t major, minor;
            uint64_t inode, generation;
        } file;
        struct {
            uint8_t size, reserved[3];
            uint8_t bytes[BUILD_ID_MAX];
        } build_id;
    };
    uint32_t protection, flags;
};

struct file_identity {
    bool is_elf;
    bool is_program;   /* not just a library */
    bool has_build_id; /* else `id` is made up, from the file's inode, size and time */
    struct build_id id;
    int64_t written; /* in ns since the epoch */
};

/* The file, or -1 if it is out of reach. `since` is when the recording began, in seconds since the epoch. */
int mapped_file_open(const struct mmap2_body *mapping, const char *path, int64_t since);
struct file_identity mapped_file_identify(int fd);
/* An id for what has none. */
struct build_id mapped_file_made_up_id(const void *bytes, size_t size);
/* A container's separate debug file for a build id, or -1. */
int mapped_file_open_debug(int32_t pid, const struct build_id *id);
