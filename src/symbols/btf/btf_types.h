/* Types from BTF, in the form that DWARF's have. They are read on first need. */
#pragma once

#include "symbols/btf/btf.h"
#include "symbols/dwarf/types.h"

struct btf_types;

/* The bytes must outlive the result. */
struct btf_types *btf_types_new(struct cursor bytes);
void btf_types_free(struct btf_types *types);

const struct btf *btf_types_entries(const struct btf_types *types);
/* NULL for void, and for what is damaged. */
const struct type *btf_types_get(struct btf_types *types, uint32_t id);
