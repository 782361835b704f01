/* From places in the code to frames of source, and which of those are the user's own. */
#pragma once

#include "findings/findings.h"

/* The frames of some places, inlined ones unfolded. All but a first `instruction` are return
 * addresses. `instruction` may be NULL. */
size_t frames_unfold(struct symbols *symbols, const struct place *instruction, const struct place *callers,
                     size_t caller_count, struct arena *arena, struct location **frames);
/* The first frame in the user's own source that is no thin wrapper; else the last wrapper; else `count`. */
size_t frames_first_own(const struct location *frames, size_t count);

/* How to show an instruction that is not the user's: in a system library, by the function's public name
 * alone. */
struct location frames_library_entry(struct symbols *symbols, struct place place,
                                     const struct location *innermost, struct arena *arena);

/* Mixes a line of source into `hash`; or an instruction, if its function is unknown. */
uint64_t frames_hash_source(uint64_t hash, const struct location *frame);

/* Of a stack that begins in the kernel: the user's own frame that went there. Otherwise 0. */
size_t frames_caller_of_kernel(const struct location *frames, size_t count);
/* The system call in a stack, "a page fault" or "an interrupt"; or NULL. */
const char *frames_kernel_entry(const struct location *frames, size_t count);
