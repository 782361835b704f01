/* Takes the program's data out of a sample's registers, stack and call chain before it is stored. What can be
 * an address or an index stays, and the rest becomes REDACTED_HALF (perfdata/event.h), which reads as
 * unknown. */
#pragma once

#include "base/spans.h"
#include "perfdata/event.h"

/* A zeroed one is ready. It does not tell processes apart: at worst, a value too many stays. */
struct redactor {
    struct spans spans;
    uint64_t largest_mapping;
};

void redactor_free(struct redactor *redactor);

/* Takes the body of an MMAP2 record. */
void redactor_see_mapping(struct redactor *redactor, struct cursor body);

/* Whether any process has had memory at or near an address. */
bool redactor_is_mapped(const struct redactor *redactor, uint64_t address);

/* `size` is a multiple of 8. */
void redactor_apply_to_stack(const struct redactor *redactor, uint8_t *stack, size_t size);

/* Changes the record that `sample` was read from, which must be writable and in this machine's byte order. */
void redactor_apply(const struct redactor *redactor, const struct event *event, const struct sample *sample);
