/* Advice on the kernel's own data, for those who write applications. */
#pragma once

#include "fix/phrases.h"

/* Says what the program does that makes the kernel share the data, and what it can do instead. False, with
 * nothing said, if that is unknown. */
bool kernel_advise(struct advice *advice);
