/* The fix for a finding in Java, C# or JavaScript, or in the runtime that runs them. */
#pragma once

#include "findings/managed.h"

/* For any kind but MANAGED_NOT. */
void managed_advise(const struct naming *naming, const struct managed *managed);
