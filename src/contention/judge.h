/* The judge: from evidence to groups of contended lines. It changes nothing, and the same evidence always
 * gets the same judgement. docs/internals/judge.md works an example through; model.h has its numbers.
 *
 *   replay.h             how often a watched line moved
 *   stalls.h, pools.h    how much of each stall the samples put down to moves
 *   bounds.h             how much the watchpoints allow
 *   groups.h             lines that are contended alike, as one
 *   sharing.h            true or false sharing
 *   proof.h              whether that can be chance, or data that only changes hands
 *   charges.h            who paid what, and where */
#pragma once

#include "contention/judgement.h"

/* The judgement points into the evidence. */
struct judgement judge(const struct evidence *evidence);
