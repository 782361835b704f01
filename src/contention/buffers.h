/* Lines that one user fills and another reads, as in a queue. They move because the program moves its data.
 *
 * The reader stalls at the first field that it reads, and the writer is sampled at all of them, so by their
 * visits alone a buffer can look like false sharing. */
#pragma once

#include "contention/evidence.h"

/* What the visits that follow each other on a line show, counted from both ends. */
struct handovers {
    double all;
    double same_bytes, both_write;
};

/* The greatest number that divides the distances between each instruction's addresses; 0 if each has one. */
uint64_t buffers_stride(const struct evidence *evidence, const struct visit *visits, size_t count);

/* Whether the visits are to the elements of an array, and no field that is read is also written. */
bool buffers_fields_are_apart(const struct evidence *evidence, const struct visit *visits, size_t count);

/* Whether writes cover most of a line, reads are mostly of those bytes, and writers do not meet. */
bool buffers_match(const struct evidence *evidence, const struct visit *visits, size_t count,
                   struct handovers handovers);
