/* Arm SPE packets, one a line, as `perf report -D` prints them. It stops early if `out` fails. */
#pragma once

#include "perfdata/recording.h"

#include <stdio.h>

void packets_print_heading(FILE *out, const struct aux_buffer *aux, bool first);
/* `stream_offset` and `midr` are 0 for a bare buffer, without a recording around it. */
void packets_print(FILE *out, struct cursor bytes, uint64_t stream_offset, uint64_t midr);
