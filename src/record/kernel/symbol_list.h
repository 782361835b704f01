/* The running kernel's functions, from /proc/kallsyms. */
#pragma once

#include "base/vec.h"

#include <stdbool.h>
#include <stdint.h>

struct listed_function {
    uint64_t address, size;
    const char *name;
    const char *module; /* NULL for the kernel itself */
    bool is_code;
};

/* A zeroed one is empty. */
struct symbol_list {
    char *text;
    VEC(struct listed_function) entries; /* by address */
};

void symbol_list_read(struct symbol_list *list);
void symbol_list_free(struct symbol_list *list);

/* Each gives NULL if there is no such function. */
const struct listed_function *symbol_list_at(const struct symbol_list *list, uint64_t address);
const struct listed_function *symbol_list_named(const struct symbol_list *list, const char *name);
