#include "record/python/objects.h"

#include "base/clock.h"
#include "record/python/members.h"
#include "record/python/paths.h"

enum {
    MOST_CANDIDATES = 1 << 15,
    MOST_LOGGED = 1 << 14,
    PROBES = 48, /* in a round */
    LEAST_SAMPLES = 4,
    MOST_SAMPLES_APART = 128,
    /* A search takes a few ms. The pause doubles, and an object is given up after some. */
    FIRST_SEARCH_PAUSE_MS = 25,
    MOST_DOUBLINGS = 6,
    MOST_SEARCHES = 3,
    MOST_WANTED = 256,
    SEMAPHORE_BYTES = 32,
};

struct object_candidate {
    uint64_t key;
    uint64_t samples, due_samples;
    int32_t tid;
    uint16_t reach;
    bool is_shared, is_due;
};

struct logged_object {
    uint64_t key;
    struct jit_script_object record;
    uint64_t semaphore;
    uint64_t seen; /* the latest time */
    unsigned searches_left;
    bool is_shared, is_semaphore;
};

void python_objects_free(struct python_objects *objects)
{
    table_free(&objects->candidates);
    table_free(&objects->logged);
    VEC_FREE(&objects->due[0]);
    VEC_FREE(&objects->due[1]);
}

/* Memory is used again, so an address is read again each time its samples have doubled, or sooner. */
void python_objects_suggest(struct python_objects *objects, uint64_t address, unsigned reach, int32_t tid)
{
    if (objects->candidates.count == MOST_CANDIDATES &&
        !TABLE_FIND(&objects->candidates, struct object_candidate, &address))
        return;
    struct object_candidate *candidate = TABLE_GET(&objects->candidates, struct object_candidate, &address);
    bool is_news = candidate->samples++ && candidate->tid != tid && !candidate->is_shared;
    candidate->tid = tid;
    candidate->reach = (uint16_t)MAX(candidate->reach, reach);
    candidate->is_shared |= is_news;
    if (is_news || (!candidate->is_due && candidate->samples >= MAX(candidate->due_samples, LEAST_SAMPLES))) {
        candidate->is_due = true;
        VEC_PUSH(&objects->due[candidate->is_shared], (uint32_t)TABLE_INDEX(&objects->candidates, candidate));
    }
}

static uint32_t log_text(struct python_objects *objects, const char *text)
{
    return *text ? jit_log_name(objects->log, text) : 0;
}

/* What a class, a function or a module calls itself. */
static char *own_name(struct python_runtime *runtime, const struct python_object *object,
                      char name[PY_TEXT_SIZE])
{
    uint64_t address = object->address;
    switch (object->type.form) {
    case PY_CLASS:
        return memory_string(runtime->memory, python_field(runtime, address, PY_TYPE_NAME), name);
    case PY_MODULE:
        return python_string(runtime, python_attribute(runtime, address, "__name__"), name);
    case PY_FUNCTION:
        return python_string(runtime, python_slot(runtime, address, 3), name);
    case PY_DESCRIPTOR:
        return python_string(runtime, python_slot(runtime, address, 1), name);
    case PY_BUILT_IN:
        return memory_string(runtime->memory, memory_word(runtime->memory, python_slot(runtime, address, 0)),
                             name);
    case PY_OTHER: /* a wrapper takes its function's */
        return python_string(runtime, python_attribute(runtime, address, "__qualname__"), name);
    default:
        *name = '\0';
        return name;
    }
}

static void write_record(struct python_objects *objects, const struct logged_object *logged)
{
    struct jit_script_object record = logged->record;
    jit_log_add(objects->log, JIT_SCRIPT_OBJECT, &record, sizeof record, NULL, 0);
    record.address = logged->semaphore;
    record.size = SEMAPHORE_BYTES;
    if (logged->semaphore)
        jit_log_add(objects->log, JIT_SCRIPT_OBJECT, &record, sizeof record, NULL, 0);
}

static void add_record(struct python_objects *objects, struct jit_script_object record, bool is_shared,
                       uint64_t semaphore)
{
    if (objects->logged.count >= MOST_LOGGED)
        table_free(&objects->logged);
    if (semaphore)
        TABLE_GET(&objects->logged, struct logged_object, &semaphore)->is_semaphore = true;
    record.pid = objects->runtime->memory->pid;
    record.version = objects->runtime->version;
    record.flags |= objects->runtime->is_free_threaded ? JIT_SCRIPT_FREE_THREADED : 0;
    struct logged_object *logged = TABLE_GET(&objects->logged, struct logged_object, &record.address);
    if (logged->record.type != record.type || logged->record.name != record.name) {
        *logged = (struct logged_object){ record.address, record, semaphore };
        write_record(objects, logged);
    }
    if (is_shared && !logged->is_shared) {
        logged->is_shared = objects->lacks_paths = true;
        logged->searches_left = MOST_SEARCHES;
    } else if (is_shared && logged->record.path) { /* it may be another of the same type by now */
        objects->lacks_paths = true;
        logged->searches_left = 1;
    }
    logged->seen = record.time;
}

/* Until 3.14, an RLock points to a semaphore of the C library's. */
static void add_object(struct python_objects *objects, const struct python_object *object, uint64_t time,
                       bool is_shared)
{
    struct python_runtime *runtime = objects->runtime;
    char name[PY_TEXT_SIZE];
    struct jit_script_object record = {
        .time = time,
        .address = object->address,
        .size = (uint32_t)object->size,
        .type = log_text(objects, object->type.name),
        .name = log_text(objects, own_name(runtime, object, name)),
        .flags = (object->type.form == PY_LOCK ? JIT_SCRIPT_LOCK : 0) |
                 (object->type.form == PY_CLASS ? JIT_SCRIPT_CLASS : 0),
    };
    bool has_semaphore = runtime->version < 0x030e0000 && strcmp(object->type.name, "_thread.RLock") == 0;
    add_record(objects, record, is_shared, has_semaphore ? python_slot(runtime, object->address, 0) : 0);
}

void python_objects_add(struct python_objects *objects, const struct python_object *object, uint64_t time)
{
    add_object(objects, object, time, true);
}

void python_objects_add_gil(struct python_objects *objects, uint64_t address, uint32_t size, uint64_t time)
{
    struct jit_script_object record = { .time = time,
                                        .address = address,
                                        .size = size,
                                        .type = log_text(objects, "GIL"),
                                        .flags = JIT_SCRIPT_GIL };
    add_record(objects, record, false, 0);
}

bool python_objects_is_semaphore(const struct python_objects *objects, uint64_t address)
{
    const struct logged_object *logged = TABLE_FIND(&objects->logged, struct logged_object, &address);
    return logged && logged->is_semaphore;
}

void python_objects_probe(struct python_objects *objects, uint64_t time)
{
    for (unsigned probes = 0; probes < PROBES && objects->due[0].count + objects->due[1].count; probes++) {
        size_t list = objects->due[1].count > 0;
        struct object_candidate *candidate = TABLE_AT(&objects->candidates, struct object_candidate,
                                                      objects->due[list].items[--objects->due[list].count]);
        candidate->is_due = false;
        candidate->due_samples = candidate->samples + MIN(candidate->samples, MOST_SAMPLES_APART);
        struct python_object object =
            python_object_around(objects->runtime, candidate->key, candidate->reach);
        if (object.address)
            add_object(objects, &object, time, candidate->is_shared);
    }
    if (objects->candidates.count == MOST_CANDIDATES) {
        table_free(&objects->candidates);
        objects->due[0].count = objects->due[1].count = 0;
    }
}

bool python_objects_want_paths(const struct python_objects *objects)
{
    return objects->lacks_paths && clock_now_ms() >= objects->next_search_ms;
}

/* A local variable comes and goes, but an object that a global has let go of may have ended. */
static void take_path(struct python_objects *objects, struct logged_object *logged,
                      const struct python_path *path)
{
    struct jit_script_object *record = &logged->record;
    uint32_t text = log_text(objects, path->text);
    if (text == record->path || (!text && record->flags & JIT_SCRIPT_LOCAL))
        return;
    record->time = record->path ? logged->seen : record->time;
    record->path = text;
    record->owner = log_text(objects, path->owner);
    record->flags &= ~(uint32_t)(JIT_SCRIPT_LOCAL | JIT_SCRIPT_IMPORTED);
    record->flags |= (path->is_local ? JIT_SCRIPT_LOCAL : 0) | (path->is_imported ? JIT_SCRIPT_IMPORTED : 0);
    write_record(objects, logged);
}

void python_objects_find_paths(struct python_objects *objects, const uint64_t *frames, size_t frame_count)
{
    CLEANUP(table_free) struct table wanted = { 0 };
    TABLE_EACH(struct logged_object, logged, &objects->logged)
        if (logged->searches_left && wanted.count < MOST_WANTED)
            TABLE_GET(&wanted, struct python_path, &logged->key);
    python_paths_find(objects->runtime, frames, frame_count, &wanted);
    objects->lacks_paths = wanted.count == MOST_WANTED;
    TABLE_EACH(struct python_path, path, &wanted) {
        struct logged_object *logged = TABLE_GET(&objects->logged, struct logged_object, &path->key);
        logged->searches_left = *path->text ? 0 : logged->searches_left - 1;
        objects->lacks_paths |= logged->searches_left > 0;
        take_path(objects, logged, path);
    }
    objects->next_search_ms =
        clock_now_ms() + (FIRST_SEARCH_PAUSE_MS << MIN(objects->searches, MOST_DOUBLINGS));
    objects->searches++;
}
