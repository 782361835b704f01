/* The loaded objects. The library must load under a glibc older than the one that it was built with, so the
 * loader's lock-free look-up (2.35) is found at run time. */
#pragma once

#include <stdint.h>

/* Call it once, before the program has threads or plugins. */
void objects_start(void);
/* The .eh_frame_hdr of the object that holds `address`, or NULL. */
const uint8_t *objects_unwind_index(uintptr_t address);
