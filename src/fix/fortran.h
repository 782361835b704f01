/* The fix for false sharing in Fortran, which can neither align nor wrap. */
#pragma once

#include "fix/conflicts.h"
#include "fix/phrases.h"

bool fortran_is_used(const struct memory_ref *ref);
/* `conflict` may be NULL. */
enum pattern fortran_advise(struct advice *advice, const struct conflict *conflict);
