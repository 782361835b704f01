/* Tells code from the data beside it, in executable memory whose functions nobody has described. Code is what
 * a sampled instruction can lead to, and the instructions that run straight into it. */
#pragma once

#include "base/spans.h"
#include "isa/isa.h"

/* A piece of a process's memory. */
struct reach {
    const struct isa *isa;
    const struct spans *executable; /* the process's generated code */
    uint64_t address;
    size_t size;
    const uint8_t *bytes;
    uint8_t *marks; /* one for each byte, zeroed at first */
};

/* Marks the code around an instruction that ran. False if there was none to add. */
bool reach_mark(const struct reach *reach, uint64_t pc);

bool reach_is_code(const struct reach *reach, size_t at);
/* Copies the bytes, with a trap in place of each that is not marked. */
void reach_copy_code(const struct reach *reach, uint8_t *out);
