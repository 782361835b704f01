/* The fix for a finding: which advice it gets, that for true sharing, and how to learn more. */
#pragma once

#include "findings/naming.h"
#include "fix/sources.h"

void advice_give(const struct naming *naming, struct sources *sources);
