/* Takes the program's data out of a sample's registers, stack and call chain before it is stored. What points
 * into its process's memory, or can be an index there, stays. The rest becomes REDACTED_HALF
 * (perfdata/event.h), which reads as unknown. */
#pragma once

#include "record/privacy/process_maps.h"

/* Whether a register looks like a pointer, and leads nowhere. The map may then be out of date. */
bool redact_would_lose_pointer(const struct process_map *map, const struct event *event,
                               const struct sample *sample);

/* Changes the record that `sample` was read from, which must be writable and in this machine's byte order. */
void redact_sample(const struct process_map *map, const struct event *event, const struct sample *sample);

/* `size` is a multiple of 8. */
void redact_stack(const struct process_map *map, uint8_t *stack, size_t size);
/* The same for the registers of a sample in the kernel, whose own addresses stay too. */
void redact_kernel_registers(const struct process_map *map, const struct event *event,
                             const struct sample *sample);
