/* Hyperthreads of one core share its caches, so no line moves between them. What sharing costs there says
 * nothing of what it costs between cores. */
#pragma once

#include "base/bitset.h"
#include "findings/findings.h"

/* Sets each finding's `one_core`. `cpus` are all that have samples. */
void cores_mark_findings(struct explanation *run, const struct trace *trace, const struct bitset *cpus);
