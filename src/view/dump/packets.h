/* Arm SPE packets, one a line, as `perf report -D` prints them. Both stop early if `out` fails. */
#pragma once

#include "perfdata/recording.h"

#include <stdio.h>

/* Every buffer of a recording, in the file's order. Fails if it is not one of SPE. */
bool packets_print_recording(FILE *out, const struct recording *recording, struct error *error);

void packets_print_bare(FILE *out, const uint8_t *bytes, size_t size);
