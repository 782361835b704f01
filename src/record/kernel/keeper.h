/* Keeps the kernel's sampled code, and the types that it needs, with the recording (target/kernel_copy.h). */
#pragma once

#include "base/notes.h"
#include "base/table.h"
#include "perfdata/event.h"
#include "perfdata/writer.h"

/* A zeroed one has seen nothing. */
struct kernel_keeper {
    struct table addresses;
    uint64_t samples;
    struct keeping *keeping; /* what has been read of the kernel, or NULL */
    struct text copy;        /* once it is prepared */
};

void kernel_keeper_free(struct kernel_keeper *keeper);
/* Takes any sample. */
void kernel_keeper_see(struct kernel_keeper *keeper, const struct sample *sample);
/* Reads the kernel, unless too few of all `samples` were in it for a finding. It touches nothing but the
 * keeper, so another thread may do it. */
void kernel_keeper_prepare(struct kernel_keeper *keeper, uint64_t samples);
/* Prepares the copy if that has not been done, and writes it. */
void kernel_keeper_write(struct kernel_keeper *keeper, uint64_t samples, struct writer *writer,
                         struct notes *notes);
/* The next copy is of later samples only. The kernel is not read again for it. */
void kernel_keeper_forget_samples(struct kernel_keeper *keeper);
