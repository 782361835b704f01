/* Where the kernel's locks are. A sample in a slow path shows which code waits, but seldom the lock's
 * address. Other samples of that code, or of any that takes the same field of the same struct, do. */
#pragma once

#include "decode/locks/locks.h"
#include "evidence/evidence.h"

/* Gives their words to the uses that are in the kernel, as far as the evidence has them. */
void kernel_locks_locate(const struct evidence *evidence, struct lock_times *times);
