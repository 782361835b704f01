/* Where the threads of one Python process are in their Python code.
 *
 * A poll reads a thread's whole stack, but a while after its samples. A sample itself shows the innermost
 * frame exactly if a register still holds the interpreter's pointer into the bytecode. Its callers are then
 * taken from the polls. */
#pragma once

#include "record/python/code.h"

enum {
    PY_KEPT_FRAMES = 32 /* of a stack: the innermost */
};

struct python_thread {
    uint64_t key;   /* its id, as the recorder knows it */
    int32_t own_id; /* as it does itself, in a container */
    uint64_t state; /* its PyThreadState, or 0 */
    uint32_t name;
    /* The latest poll, innermost first. */
    uint32_t frame; /* in the log; 0 if it runs no Python */
    enum python_role role;
    size_t depth;
    struct polled_frame {
        uint64_t address, code;
        uint32_t caller;
        bool is_own;
    } frames[PY_KEPT_FRAMES];
};

/* Set `codes` and `frames`, and zero the rest. */
struct python_threads {
    struct python_codes codes;
    struct table *frames; /* that the log has, of all processes */
    struct table known;
    struct table states; /* by the threads' own ids */
    bool are_listed;     /* since the process was last looked at */
};

void python_threads_free(struct python_threads *threads);

/* How many threads run Python. */
size_t python_threads_count(struct python_threads *threads);
/* Reads a thread's stack, and logs its name. The result is valid until the next call. */
struct python_thread *python_threads_poll(struct python_threads *threads, int32_t tid, uint64_t time);
/* The id of the thread that has this PyThreadState, if it was ever polled; else 0. */
int32_t python_threads_id(const struct python_threads *threads, uint64_t state);

/* The frame of a sample whose thread was about to run the instruction at an address; or 0. */
uint32_t python_threads_frame_at(struct python_threads *threads, int32_t tid, uint64_t next_instruction);
