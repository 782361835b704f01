/* Finds the objects that the samples of one Python process point to, and logs their types and names. Those of
 * which several threads have the address come first, and only for those is a path looked for. */
#pragma once

#include "record/jit/log.h"
#include "record/python/runtime.h"

/* Set the first two members, and zero the rest. */
struct python_objects {
    struct python_runtime *runtime;
    struct jit_log *log;
    struct table candidates, logged;
    VEC(uint32_t) due[2]; /* candidates: of one thread, and of several */
    uint64_t searches;
    int64_t next_search_ms;
    bool lacks_paths;
};

void python_objects_free(struct python_objects *objects);

/* An address that a thread's sample used or held. `reach` is as in python_object_around. */
void python_objects_suggest(struct python_objects *objects, uint64_t address, unsigned reach, int32_t tid);
/* Reads some of those. */
void python_objects_probe(struct python_objects *objects, uint64_t time);

/* Logs an object that threads wait for. */
void python_objects_add(struct python_objects *objects, const struct python_object *object, uint64_t time);
void python_objects_add_gil(struct python_objects *objects, uint64_t address, uint32_t size, uint64_t time);
/* Whether a logged lock has its semaphore at this address. */
bool python_objects_is_semaphore(const struct python_objects *objects, uint64_t address);

/* Whether it is time to look for paths; and that search, from the frames of the program's own code. */
bool python_objects_want_paths(const struct python_objects *objects);
void python_objects_find_paths(struct python_objects *objects, const uint64_t *frames, size_t frame_count);
