#include "record/jit/log.h"

#include "perfdata/pack.h"

void jit_log_free(struct jit_log *log)
{
    text_free(&log->pending);
    table_free(&log->names);
}

void code_draft_free(struct code_draft *draft)
{
    free(draft->bytes);
    VEC_FREE(&draft->scopes);
    VEC_FREE(&draft->positions);
}

void jit_log_add(struct jit_log *log, enum jit_record_type type, const void *head, size_t head_size,
                 const void *tail, size_t tail_size)
{
    size_t padding = -(head_size + tail_size) % 8;
    pack_u32(&log->pending, type);
    pack_u32(&log->pending, (uint32_t)(head_size + tail_size + padding));
    pack_bytes(&log->pending, head, head_size);
    pack_bytes(&log->pending, tail, tail_size);
    pack_bytes(&log->pending, &(uint64_t){ 0 }, padding);
}

uint32_t jit_log_name(struct jit_log *log, const char *name)
{
    if (!name)
        return 0;
    size_t count = log->names.count, index = table_add_word(&log->names, hash_text(0, name));
    if (index == count)
        jit_log_add(log, JIT_NAME, name, strlen(name) + 1, NULL, 0);
    return (uint32_t)index + 1;
}

uint32_t jit_log_class(struct jit_log *log, const struct jit_class *class, const struct jit_field *fields)
{
    jit_log_add(log, JIT_CLASS, class, sizeof *class, fields, class->field_count * sizeof *fields);
    return ++log->class_count;
}

void jit_log_code(struct jit_log *log, const struct code_draft *draft)
{
    struct jit_code head = draft->head;
    head.scope_count = (uint32_t)draft->scopes.count;
    head.position_count = (uint32_t)draft->positions.count;
    CLEANUP(text_free) struct text tail = { 0 };
    pack_bytes(&tail, draft->scopes.items, draft->scopes.count * sizeof *draft->scopes.items);
    pack_bytes(&tail, draft->positions.items, draft->positions.count * sizeof *draft->positions.items);
    pack_bytes(&tail, draft->bytes, head.size);
    jit_log_add(log, JIT_CODE, &head, sizeof head, tail.chars, tail.length);
}
