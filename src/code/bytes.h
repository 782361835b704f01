/* The machine code at a place and a time. A file's is the same at all times; generated code changes.
 *
 * Any thread may ask, and the bytes are valid until the store and its symbols are freed. */
#pragma once

#include "symbols/symbols.h"

/* Where code is read from. */
struct code_store {
    struct symbols *symbols;
};

/* False if the code is not at hand. */
bool code_at(const struct code_store *store, struct place place, uint64_t time, struct code *code);

/* The bytes from an address as linked to the end of what holds it, if the program cannot change them; or
 * NULL. */
const uint8_t *code_constants(const struct code_store *store, const struct image *image, uint64_t address,
                              uint64_t time, size_t *size);

/* A time at which the code around a place was as it is at `time`, and the same one for as long as that code
 * stays: 0 for a file. What is worked out from code is cached by it. Quick enough to ask for each sample. */
uint64_t code_version(const struct code_store *store, struct place place, uint64_t time);
