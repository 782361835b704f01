/* The members of a finding's type, with who reads and writes each: opened up where the contention is, and
 * summed up far from it. */
#pragma once

#include "findings/naming.h"

/* Fills in the finding's layout, if its type is known. */
void members_list(const struct naming *naming);
