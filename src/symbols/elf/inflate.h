/* Decompressing debug sections. Internal to symbols/.
 *
 * libdw would do it itself, but on one thread, with zlib, and before 0.189 not at all for zstd. For a large
 * program that is most of the time that c2c takes. */
#pragma once

#include "base/vec.h"

#include <gelf.h>

typedef VEC(void *) elf_buffers;

/* Makes each compressed debug section look like a plain one. A damaged one stays as it is. The new
 * contents are added to `buffers`, to be freed after `elf`. */
void inflate_debug_sections(Elf *elf, elf_buffers *buffers);
