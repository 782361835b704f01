/* What went wrong, on its way up to cli/, which prints it.
 *
 * A function that can fail takes a `struct error *` last, and returns false or NULL after filling it. */
#pragma once

#include "base/alloc.h"

#include <stdbool.h>

struct error {
    char cause[1024];    /* where and what: "perf.data: the samples have no data addresses" */
    char next_step[512]; /* what the user can do about it, or empty */
};

/* Both are false, for `return error_set(...)`. error_hint comes second, and adds the next step. */
#define error_set(...) (error_write_cause(__VA_ARGS__), (bool)false)
#define error_hint(...) (error_write_next_step(__VA_ARGS__), (bool)false)

void error_write_cause(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
void error_write_next_step(struct error *error, const char *format, ...) PRINTF_LIKE(2, 3);
