/* Builds the records of a code log (target/jit_format.h) in memory. */
#pragma once

#include "base/table.h"
#include "base/text.h"
#include "base/vec.h"
#include "target/jit_format.h"

/* A zeroed one is empty. */
struct jit_log {
    struct text pending; /* whole records, for the owner to write and cut */
    struct table names;
    uint32_t class_count, bytecode_count;
};

/* Code on its way into the log. A zeroed one is empty. */
struct code_draft {
    struct jit_code head; /* without its counts */
    uint8_t *bytes;
    VEC(struct jit_scope) scopes;
    VEC(struct jit_position) positions;
};

void jit_log_free(struct jit_log *log);
void code_draft_free(struct code_draft *draft);

/* A record whose body is a head and a tail, either of which may be empty. */
void jit_log_add(struct jit_log *log, enum jit_record_type type, const void *head, size_t head_size,
                 const void *tail, size_t tail_size);
/* Each returns the number by which later records refer to it. A name is added once, and NULL is 0. */
uint32_t jit_log_name(struct jit_log *log, const char *name);
uint32_t jit_log_class(struct jit_log *log, const struct jit_class *class, const struct jit_field *fields);
void jit_log_code(struct jit_log *log, const struct code_draft *draft);
