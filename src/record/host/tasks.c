#include "record/host/tasks.h"

#include "base/file.h"
#include "base/table.h"
#include "base/text.h"
#include "record/host/sysfs.h"

#include <dirent.h>
#include <unistd.h>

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

/* The next entry that is a number, or 0. */
static int32_t next_id(DIR *directory)
{
    uint64_t number;
    for (const struct dirent *entry; directory && (entry = readdir(directory));)
        if (text_to_u64(entry->d_name, 1, INT32_MAX, &number))
            return (int32_t)number;
    return 0;
}

static void close_directory(DIR **directory)
{
    if (*directory)
        closedir(*directory);
}

static void add_threads(struct tasks *tasks, int32_t pid, bool is_descendant)
{
    AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);
    CLEANUP(close_directory) DIR *directory = opendir(path);
    for (int32_t tid; (tid = next_id(directory));)
        VEC_PUSH(&tasks->list, (struct task){ pid, tid, is_descendant });
}

void tasks_add_threads(struct tasks *tasks, int32_t pid)
{
    add_threads(tasks, pid, false);
}

static int compare_tasks(const void *a, const void *b)
{
    const struct task *left = a, *right = b;
    return COMPARE(left->pid, right->pid) ?: COMPARE(left->tid, right->tid) ?: COMPARE(left->is_descendant, right->is_descendant);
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

void tasks_add_descendants(struct tasks *tasks, const int32_t *pids, size_t count)
{
    struct task_lineage {
        int32_t pid, parent;
    };
    VEC(struct task_lineage) processes = { 0 };
    CLEANUP(close_directory) DIR *directory = count ? opendir("/proc") : NULL;
    for (int32_t pid; (pid = next_id(directory));)
        if (pid != getpid())
            VEC_PUSH(&processes, (struct task_lineage){ pid, task_status(pid, "PPid") });
    CLEANUP(table_free) struct table tree = { 0 };
    for (size_t i = 0; i < count; i++) {
        int32_t pid = task_status(pids[i], "Tgid");
        if (pid > 0)
            table_add_word(&tree, (uint32_t)pid);
    }
    size_t roots = tree.count;
    /* Ids wrap around, so a child can come before its parent. */
    for (size_t known = 0; known < tree.count;) {
        known = tree.count;
        VEC_EACH(process, &processes)
            if (TABLE_FIND(&tree, struct table_word, &(uint64_t){ (uint32_t)process->parent }))
                table_add_word(&tree, (uint32_t)process->pid);
    }
    for (size_t i = roots; i < tree.count; i++)
        add_threads(tasks, (int32_t)TABLE_AT(&tree, struct table_word, i)->key, true);
    VEC_FREE(&processes);
    put_in_order(tasks);
}

static bool add_named(struct tasks *tasks, int32_t id, bool whole_process, struct error *error)
{
    int32_t pid = task_status(id, "Tgid");
    if (pid <= 0) {
        error_set(error, "there is no %s %d", whole_process ? "process" : "thread", id);
        return error_hint(error, "`ps -eL` lists them; a container's have other numbers on the host");
    }
    if (whole_process)
        add_threads(tasks, pid, false);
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
    if (!options->no_children)
        tasks_add_descendants(tasks, options->pids.items, options->pids.count);
    put_in_order(tasks);
    return true;
}

bool tasks_were_born(const struct tasks *before, const struct tasks *now)
{
    CLEANUP(bitset_free) struct bitset known = { 0 };
    VEC_EACH(task, &before->list)
        bitset_add(&known, (size_t)task->tid);
    VEC_EACH(task, &now->list)
        if (!bitset_has(&known, (size_t)task->tid))
            return true;
    return false;
}

void tasks_all(struct tasks *tasks)
{
    CLEANUP(close_directory) DIR *directory = opendir("/proc");
    for (int32_t pid; (pid = next_id(directory));)
        add_threads(tasks, pid, false);
    put_in_order(tasks);
}

void tasks_free(struct tasks *tasks)
{
    VEC_FREE(&tasks->list);
}
