/* The index that an instruction added to a pointer, from the registers of timer samples. It names an element
 * where no type does. */
#pragma once

#include "decode/trace.h"

struct index_query {
    int32_t pid;
    struct place code; /* of an instruction that uses [base + index] */
    uint64_t address;  /* that it was seen to use */

    bool found;
    uint64_t offset; /* of the address from the base, in bytes */
};

/* Reads the recording until all are answered. One that cannot be read answers none. */
void indexes_find(const struct trace *trace, struct index_query *queries, size_t count);
