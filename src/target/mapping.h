/* What was mapped where, and which memory is the same memory. */
#pragma once

#include "perfdata/features.h"

enum image_kind {
    IMAGE_FILE,
    IMAGE_KERNEL,
    IMAGE_MODULE,
    IMAGE_VDSO,
    IMAGE_GENERATED, /* executable anonymous memory of one process; its path is /tmp/perf-PID.map */
    IMAGE_ANONYMOUS, /* "//anon", "[heap]", "[stack]", shared memory without a file, and the like */
};

/* What mappings show. Those of one file share one image, in whichever process. */
struct image {
    uint32_t index; /* dense, from 0 */
    enum image_kind kind;
    const char *path; /* as recorded; not safe to print */
    const char *name; /* short and printable, as perf has it: "libc.so.6", "[kernel.kallsyms]", "[ext4]" */
    struct build_id build_id;
    int32_t pid; /* the first process that mapped it */
    /* IMAGE_KERNEL: the symbol ("_text") that was at `anchor_address` in the run, or NULL.
     * IMAGE_MODULE: it began at that address. */
    const char *anchor_symbol;
    uint64_t anchor_address;
    const struct code_copy *copy; /* IMAGE_GENERATED: it is this copy of some code (target/jit.h); or NULL */
    bool is_script;               /* that copy stands for an interpreter's frames: see target/scripts.h */
};

/* Whether it is the kernel or a module. It may be NULL. */
static inline bool image_is_kernels(const struct image *image)
{
    return image && (image->kind == IMAGE_KERNEL || image->kind == IMAGE_MODULE);
}

/* Whether executable memory under this name was filled by the process, and not from a file. A runtime that
 * never makes code writable maps a memfd twice. */
bool mapping_holds_generated_code(const char *path, bool shared);

struct mapping {
    uint64_t start, end;
    uint64_t file_offset; /* of `start`: see struct place */
    uint64_t time;        /* when it was made; 0 if before the recording */
    const struct image *image;
    uint64_t shared_memory; /* the memory_key owner if other processes see the same bytes, else 0 */
    uint32_t order;         /* among those of its address space, oldest first */
    bool writable, executable;
    bool shared; /* MAP_SHARED */
};

/* A look-up's answer, and the addresses and times, ends included, for which it is the same. */
struct region {
    uint64_t first, last;
    uint64_t from, until;
    struct mapping *mapping; /* may be NULL */
};

/* A byte of an image, the same in every process and run. The offset is within the file for IMAGE_FILE and
 * IMAGE_VDSO, from the module's start for IMAGE_MODULE, and the address itself for IMAGE_KERNEL and
 * IMAGE_GENERATED. Without a mapping, `image` is NULL and the offset is the address. */
struct place {
    const struct image *image;
    uint64_t offset;
};

static inline struct place mapping_place(const struct mapping *mapping, uint64_t addr)
{
    if (!mapping)
        return (struct place){ NULL, addr };
    return (struct place){ mapping->image, addr - mapping->start + mapping->file_offset };
}

/* The identity of a byte of memory: equal keys are the same byte, by whatever address it was reached.
 * Clearing low bits of `offset` gives the identity of its line. */
struct memory_key {
    /* The high half is the kernel (0), one address space, or one shared file. The low half tells apart the
     * files that an address space had at one address in turn. */
    uint64_t owner;
    uint64_t offset; /* the address, or the offset in that file */
};

static inline int memory_key_compare(struct memory_key a, struct memory_key b)
{
    return COMPARE(a.owner >> 32, b.owner >> 32) ?: COMPARE(a.offset, b.offset) ?: COMPARE(a.owner, b.owner);
}
