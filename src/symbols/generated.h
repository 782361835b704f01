/* What the code log says about a copy of generated code. Internal to symbols/. */
#pragma once

#include "isa/isa.h"
#include "symbols/unwind.h"
#include "target/jit.h"

/* The copy that a place lies in, or NULL. */
const struct code_copy *generated_copy_at(struct place place);

/* The rest answer as their namesakes in symbols.h and unwind.h, for a place in a copy. */
bool generated_function(const struct code_copy *copy, uint64_t address, struct symbol *symbol);
size_t generated_frames(const struct code_copy *copy, uint64_t address,
                        struct frame frames[JIT_MAX_INLINING]);
/* `known` is the function that a perf map has there, or NULL. */
struct code generated_code(const struct code_copy *copy, uint64_t address, const struct symbol *known);
bool generated_unwind_rule(const struct code_copy *copy, const struct isa *isa, uint64_t address,
                           struct unwind_rule *rule);
