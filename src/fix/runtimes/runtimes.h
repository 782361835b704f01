/* The fix for a finding in Java, C# or JavaScript, or in the runtime that runs them. */
#pragma once

#include "findings/patterns.h"
#include "findings/runtimes/runtimes.h"
#include "fix/phrases.h"

/* For any kind but MANAGED_NOT. */
enum pattern managed_advise(struct advice *advice, const struct managed *managed);
