/* The fix for a finding: which advice it gets, that for true sharing, and how to learn more. */
#pragma once

#include "findings/runtimes/runtimes.h"
#include "fix/sources.h"

/* What the fixes of all findings have in common. */
struct adviser {
    struct sources sources;
    bool lists_candidates; /* see struct finding_candidate */
};

void advice_give(const struct naming *naming, const struct managed *managed, struct adviser *adviser);
void adviser_free(struct adviser *adviser);
