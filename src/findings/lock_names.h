/* Which of a finding's bytes are a lock, and what to call it. */
#pragma once

#include "findings/naming.h"

/* After the finding has its names. Marks the references to locks that the program has made for itself, and
 * titles a lock by the object that owns it. */
void lock_names_give(const struct naming *naming);
