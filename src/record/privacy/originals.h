/* Timer samples as they were before they were blanked. They stay in memory, and when the recording ends they
 * give the addresses that would otherwise be lost with a hash:
 *
 *     mov %rcx,%rax             rcx is a hash, which is blanked
 *     and $2047,%eax
 *     mov (%rdi,%rax,8),%rax    stalls, and overwrites its index
 *
 * Decoding takes time, so it waits until the program no longer pays for that. */
#pragma once

#include "base/notes.h"
#include "perfdata/writer.h"
#include "record/files/destination.h"
#include "record/privacy/process_maps.h"

/* A zeroed one is empty. */
struct originals {
    struct text samples;   /* whole records, each as it came and then blanked */
    struct text side_band; /* those that tell what was mapped where */
    uint64_t offered;
    unsigned shift; /* one in 2^shift is held */
};

void originals_free(struct originals *originals);

/* Each takes a whole record. A sample must be one of the timer's, in user code. If it is held, which gives
 * true, its blanked form must come next. */
bool originals_hold_sample(struct originals *originals, const uint8_t *record, size_t size);
void originals_hold_blanked(struct originals *originals, const uint8_t *record, size_t size);
void originals_hold_side_band(struct originals *originals, const uint8_t *record, size_t size);

/* Adds the addresses to the recording. It must have its build ids by now, and not be finished. */
void originals_keep_addresses(const struct originals *originals, const struct process_maps *maps,
                              struct writer *writer, const struct destination *destination,
                              struct notes *notes);
