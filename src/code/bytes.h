/* The machine code at a place, from a file or from a copy of generated code. A place in a copy stands for one
 * version of it (target/jit.h), so what is worked out from code can be cached by place.
 *
 * Any thread may ask, and the bytes are valid until the store and its symbols are freed. */
#pragma once

#include "symbols/symbols.h"

/* Where code is read from: a recording's symbols, or else whatever `find` reads, which has no constants. */
struct code_store {
    struct symbols *symbols;
    bool (*find)(void *context, struct place place, struct code *code);
    void *context;
};

/* False if the code is not at hand. */
bool code_at(const struct code_store *store, struct place place, struct code *code);

/* The bytes from an address as linked to the end of what holds it, if the program cannot change them; or
 * NULL. */
const uint8_t *code_constants(const struct code_store *store, const struct image *image, uint64_t address,
                              size_t *size);
