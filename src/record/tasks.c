#include "record/tasks.h"

#include "base/file.h"
#include "base/text.h"
#include "record/sysfs.h"

#include <dirent.h>

enum {
    MAX_TASK_FILE_BYTES = 1 << 30
};

char *task_file(int32_t tid, const char *name)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/%s", tid, name);
    return file_read_all(path, MAX_TASK_FILE_BYTES, NULL);
}

int32_t task_status(int32_t tid, const char *key)
{
    AUTO_FREE char *status = task_file(tid, "status");
    AUTO_FREE char *value = keyed_value(status, key);
    if (!value)
        return -1;
    const char *last = strrchr(value, '\t');
    return (int32_t)strtol(last ? last : value, NULL, 10);
}

/* Adds the threads of a process, or those of every process if `pid` is 0. */
static void add_threads(struct tasks *tasks, int32_t pid)
{
    AUTO_FREE char *path = pid ? xasprintf("/proc/%d/task", pid) : xstrdup("/proc");
    DIR *directory = opendir(path);
    if (!directory)
        return;
    for (const struct dirent *entry; (entry = readdir(directory));) {
        uint64_t number;
        if (!text_to_u64(entry->d_name, 1, INT32_MAX, &number))
            continue;
        if (pid)
            VEC_PUSH(&tasks->list, (struct task){ pid, (int32_t)number });
        else
            add_threads(tasks, (int32_t)number);
    }
    closedir(directory);
}

static int compare_tasks(const void *a, const void *b)
{
    const struct task *left = a, *right = b;
    return left->pid != right->pid ? COMPARE(left->pid, right->pid) : COMPARE(left->tid, right->tid);
}

static void put_in_order(struct tasks *tasks)
{
    VEC_SORT(&tasks->list, compare_tasks);
    size_t kept = 0;
    VEC_EACH(task, &tasks->list)
        if (!kept || task->tid != tasks->list.items[kept - 1].tid)
            tasks->list.items[kept++] = *task;
    tasks->list.count = kept;
}

static bool add_named(struct tasks *tasks, int32_t id, bool whole_process, struct error *error)
{
    int32_t pid = task_status(id, "Tgid");
    if (pid <= 0) {
        error_set(error, "there is no %s %d", whole_process ? "process" : "thread", id);
        return error_hint(error, "`ps -eL` lists them; a container's have other numbers on the host");
    }
    if (whole_process)
        add_threads(tasks, pid);
    else
        VEC_PUSH(&tasks->list, (struct task){ pid, id });
    return true;
}

bool tasks_named(struct tasks *tasks, const struct record_options *options, struct error *error)
{
    VEC_EACH(pid, &options->pids)
        if (!add_named(tasks, *pid, true, error))
            return false;
    VEC_EACH(tid, &options->tids)
        if (!add_named(tasks, *tid, false, error))
            return false;
    put_in_order(tasks);
    return true;
}

void tasks_all(struct tasks *tasks)
{
    add_threads(tasks, 0);
    put_in_order(tasks);
}

void tasks_free(struct tasks *tasks)
{
    VEC_FREE(&tasks->list);
}
