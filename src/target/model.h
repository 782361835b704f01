/* The insides of a target. Private to target/. */
#pragma once

#include "target/space.h"
#include "target/target.h"

/* What a number meant from `time` on, until the next era of that number. */
struct era {
    uint64_t time;
    struct space *space; /* of a pid: a fork or an exec begins a new one */
    const char *name;    /* of a tid, like the rest */
    int32_t pid;
};

struct history {
    uint64_t key; /* the pid or tid */
    VEC(struct era) eras;
};

struct target {
    enum arch arch;
    uint64_t kernel_start; /* the lowest address that is not a process's */
    struct space kernel;
    struct kernel_copy kernel_copy;
    struct table processes, threads; /* of struct history */
    struct table programs;           /* of numbers: program_key of each that was executed */
    VEC(struct space *) spaces;      /* of processes, each followed by its `files` */
    struct space_lineage *lineages;
    bool has_large_space;
    VEC(struct image *) images;
    struct jit *jit;         /* NULL without a code log */
    struct scripts *scripts; /* NULL unless that shows an interpreter */

    const struct features *features;
    VEC(int) cpu_nodes;
    VEC(struct memory_range) memory; /* by start */
    struct arena arena;
};

/* The era of a pid or tid at `time`, or NULL if the number is unknown. A time before the first era belongs to
 * it: a task's first samples can be stamped before its first record. Also gives the times that it spans. */
const struct era *history_find(const struct table *histories, int32_t number, uint64_t time, uint64_t *from,
                               uint64_t *until);

/* The kernel keeps 15 bytes of a program's name. */
static inline uint64_t program_key(const char *name)
{
    return hash_bytes(name, strnlen(name, 15));
}

/* replay.c: fills in tasks and mappings from the recording's side records. */
void target_replay(struct target *target, const struct recording *recording, struct notes *notes);

/* jit.c: where the log has a copy of the generated code that `region` maps, puts the copy's mapping in its
 * place. Either way it narrows the region to where that holds. */
void jit_find_copy(const struct jit *jit, int32_t pid, uint64_t addr, uint64_t time, struct region *region);
void jit_free(struct jit *jit);

/* images.c: one image for each thing that is mapped. A zeroed one is empty. */
struct image_index {
    struct table images, build_ids;
};

/* What an MMAP or MMAP2 record says about the thing that it maps. */
struct mapped_file {
    const char *path;
    int32_t pid;
    uint64_t device, inode;
    struct build_id build_id;
    bool kernel, executable, shared;
};

void image_index_init(struct image_index *index, const struct features *features);
struct image *image_index_get(struct image_index *index, struct target *target,
                              const struct mapped_file *file);
void image_index_free(struct image_index *index);
