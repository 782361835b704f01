/* Findings as a gzipped pprof profile: a sample for each call stack of each access, and for each waiter. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

void findings_print_pprof(FILE *out, const struct explanation *explanation);
