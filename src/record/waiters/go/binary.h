/* What the recorder needs of a Go program's file. It all comes from the runtime's table of functions and from
 * their code, which a stripped program has too. Addresses are the process's. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>

enum go_function_kind {
    GO_OTHER,
    GO_AWAITS_LOCK,   /* the way from a mutex into the runtime's semaphore */
    GO_MUTEX_LOCK,    /* sync.Mutex's slow path */
    GO_RW_MUTEX_LOCK, /* a writer's */
};

struct go_function {
    uint64_t start;
    enum go_function_kind kind;
};

struct go_binary {
    VEC(struct go_function) functions;    /* by address; the last is only an end */
    uint64_t semaphores;                  /* runtime.semtable */
    uint64_t goroutine_count, goroutines; /* runtime.allglen and allgptr; or 0 */
};

/* Fills a zeroed one. False unless the process runs a program of Go 1.18 or later. */
bool go_binary_read(struct go_binary *binary, int32_t pid);
void go_binary_free(struct go_binary *binary);

/* The function that a return address is in, or NULL. */
const struct go_function *go_binary_caller(const struct go_binary *binary, uint64_t return_address);
