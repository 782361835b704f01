/* The code and the shared memory of running processes. What has been read is kept until it is forgotten. */
#pragma once

#include "base/spans.h"
#include "base/table.h"
#include "code/bytes.h"

/* A zeroed one is empty. */
struct processes {
    struct table known, windows;
    struct arena arena;
};

void processes_free(struct processes *processes);
bool processes_know(const struct processes *processes, int32_t pid);
/* Takes the body of an MMAP2 record. */
void processes_see_mapping(struct processes *processes, struct cursor body);
/* Where a process has code. Valid until another process is asked about. */
const struct spans *processes_code(struct processes *processes, int32_t pid, int32_t tid);

/* A place that stands for an address in a process, as one in generated code does. */
struct place processes_place(struct processes *processes, int32_t pid, int32_t tid, uint64_t address);
/* For a code_store whose context is a `struct processes`: some of the code around such a place. It comes from
 * the process, or from the mapped file where the kernel does not allow that. */
bool processes_find_code(void *context, struct place place, struct code *code);

/* Where process `other` has the byte that the process of `place` has there, or 0. */
uint64_t processes_translate(struct processes *processes, struct place place, int32_t other,
                             int32_t other_tid);
