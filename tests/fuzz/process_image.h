/* The input as the memory of a process, and the check of what the recorder made of it. */
#pragma once

#include "fuzz.h"

#include "record/jit/log.h"
#include "record/jit/memory.h"
#include "target/jit.h"

enum {
    BASE = 0x10000 /* as in tests/support/fake_jvm.py */
};

struct image_memory {
    struct process_memory memory;
    const uint8_t *bytes;
    size_t size;
};

static inline size_t read_image(struct process_memory *memory, uint64_t address, void *buffer, size_t size)
{
    const struct image_memory *image = (const struct image_memory *)memory;
    if (address - BASE >= image->size)
        return 0;
    size_t count = MIN(size, image->size - (address - BASE));
    memcpy(buffer, image->bytes + (address - BASE), count);
    return count;
}

static inline void require_sound(struct jit_log *log)
{
    jit_log_add(log, JIT_END, NULL, 0, NULL, 0);
    struct recording recording = { "fuzzed" };
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct target *target = target_build(&recording, &notes);
    size_t length = log->pending.length;
    REQUIRE(jit_load_records(target, text_take(&log->pending), length));
    target_free(target);
}
