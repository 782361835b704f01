/* The files that a running process has mapped, wherever they are: in its container, or replaced since. */
#pragma once

#include "target/mapping.h"

/* A path to the file of an image, as the process `image->pid` has it; the image's own if that leads there.
 * NULL if the process has ended, or may not be examined. The caller frees it. */
char *running_file_path(const struct image *image);
