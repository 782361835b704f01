/* Running threads and processes, from /proc. */
#pragma once

#include "base/error.h"
#include "record/options.h"

struct task {
    int32_t pid, tid;
    bool is_descendant; /* of a process that was named */
};

/* In the order of pid and tid, each once. A zeroed one is empty. */
struct tasks {
    VEC(struct task) list;
};

/* The threads that -p and -t name, and those of the descendants of -p. Fails if a named one does not exist.
 */
bool tasks_named(struct tasks *tasks, const struct record_options *options, struct error *error);
/* Adds the threads of every process that descends from one of `pids`, except those of c2c. */
void tasks_add_descendants(struct tasks *tasks, const int32_t *pids, size_t count);
/* Whether `now` has a task that `before` has not. */
bool tasks_were_born(const struct tasks *before, const struct tasks *now);
/* Adds those of one process, in no order. */
void tasks_add_threads(struct tasks *tasks, int32_t pid);
void tasks_all(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

/* A file in /proc/TID, or NULL. The caller frees it. */
char *task_file(int32_t tid, const char *name);
/* The last number on a line of /proc/TID/status, such as "Tgid" or "NSpid", or -1. */
int32_t task_status(int32_t tid, const char *key);
