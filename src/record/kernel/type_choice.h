/* The part of the running kernel's BTF that some of its functions need. The whole has megabytes. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "symbols/btf/btf.h"

/* A zeroed one is empty. */
struct type_choice {
    VEC(struct type_source *) sources; /* the kernel's first, then those of modules */
    struct table chosen;               /* in the order of their new ids */
};

void type_choice_free(struct type_choice *choice);

/* Void if there is none. `module` is NULL for the kernel itself. */
struct btf_entry type_choice_prototype(struct type_choice *choice, const char *module, const char *function);
struct btf_entry type_choice_task(struct type_choice *choice);
/* Returns the id that it will have, or 0 for void. */
uint32_t type_choice_add(struct type_choice *choice, struct btf_entry entry);
/* Appends them as BTF, with all that they contain, and what they point to within a few steps. */
void type_choice_write(struct type_choice *choice, struct text *out);
