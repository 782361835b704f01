/* The account's places from which threads went into the kernel. */
#pragma once

#include "decode/calls.h"
#include "findings/account/account.h"

/* The kernel's row has all its time so far. This takes out what is in findings, up to `lock_time`, moves what
 * only yields the CPU to the row of spinning, and lists the rest by system call. */
void kernel_add_running(struct account_draft *draft, const struct calls *calls, const struct trace *trace,
                        double lock_time, struct arena *arena);
/* Lists the sleeps that are not for a lock. */
void kernel_add_sleeps(struct account_draft *draft, const struct calls *calls, const struct trace *trace,
                       struct arena *arena);
