/* The recorded processes that run CPython 3.13 or later. One is known by the name of its interpreter's file.
 */
#pragma once

#include "base/notes.h"
#include "record/host/mapped_file.h"
#include "record/python/process.h"

/* Set `log`, and zero the rest. */
struct pythons {
    struct jit_log *log;
    struct table processes, frames;
    uint64_t turns, rounds;   /* all, and those in which one was sampled */
    uint32_t unknown_version; /* of one whose tables are not known */
    int32_t refused;          /* one that may not be read */
};

void pythons_free(struct pythons *pythons);

/* Takes each mapping of code. `since` is as in mapped_file_open. */
void pythons_see_mapping(struct pythons *pythons, const struct mmap2_body *mapping, const char *path,
                         int64_t since);
void pythons_see_fork(struct pythons *pythons, int32_t pid, int32_t parent_pid);
void pythons_see_exec(struct pythons *pythons, int32_t pid);
void pythons_see_exit(struct pythons *pythons, int32_t pid);
void pythons_see_sample(struct pythons *pythons, const struct sample *sample, uint64_t register_mask);
/* After each emptying of the rings. Returns how many ms may pass until the next. */
int pythons_end_round(struct pythons *pythons);

/* NULL unless the process is one of them. The result may go with the next record. */
struct python_process *pythons_find(struct pythons *pythons, int32_t pid);

/* Warns of a Python that could not be read. `remedy` is for one that may not be. */
void pythons_report(const struct pythons *pythons, const char *remedy, struct notes *notes);
