/* The code objects that a process was seen to run, and which line of source an address in their bytecode is.
 */
#pragma once

#include "record/jit/log.h"
#include "record/python/runtime.h"

/* What a function means for the thread that is in it. */
enum python_role {
    PY_OWN_CODE,
    PY_LIBRARY_CODE,
    PY_AWAITS_WORK,   /* it sleeps on a lock as on a signal */
    PY_STARTS_THREAD, /* its first local is the Thread */
};

struct python_code {
    uint64_t key;         /* its address */
    uint64_t identity[2]; /* another at that address has another name or table of lines */
    uint32_t name, file;  /* in the log */
    enum python_role role;
    uint32_t length; /* in units of two bytes */
    uint32_t *lines; /* of each unit */
    uint32_t caller; /* the frame from which it was last seen to be called */
};

/* Set the first two members, and zero the rest. */
struct python_codes {
    struct python_runtime *runtime;
    struct jit_log *log;
    struct table known;
    VEC(struct bytecode_copy) copies; /* by address */
    size_t units;
};

struct python_position {
    struct python_code *code; /* NULL if there is none; valid until the next python_codes_read */
    uint32_t line;
};

void python_codes_free(struct python_codes *codes);
/* Forgets all if they have become too many. */
void python_codes_trim(struct python_codes *codes);

/* Where a frame is that runs this instruction of the code object at `address`. */
struct python_position python_codes_read(struct python_codes *codes, uint64_t address, uint64_t instruction);
/* The same for any address, if it lies in bytecode that was read before. It reads nothing. */
struct python_position python_codes_find(const struct python_codes *codes, uint64_t address);
