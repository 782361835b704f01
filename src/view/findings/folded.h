/* Findings as folded stacks, for flame graphs: "running;main;work;[false-sharing: stats] 1500000". */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

void findings_print_folded(FILE *out, const struct explanation *explanation);
