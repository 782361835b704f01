/* Reads the running kernel's code, which takes root. It differs from the file's, since the kernel patches it.
 */
#pragma once

#include "base/table.h"

#include <gelf.h>

struct kernel_text {
    int core; /* /proc/kcore; or -1, and then there may be a BPF program that copies a page into a map */
    Elf *segments;
    int program, map;
    struct table pages;
};

/* False if the kernel allows neither way. Close it all the same. */
bool kernel_text_open(struct kernel_text *text);
void kernel_text_close(struct kernel_text *text);
/* The addresses must be those of code. */
bool kernel_text_read(struct kernel_text *text, uint64_t address, uint8_t *bytes, size_t size);
