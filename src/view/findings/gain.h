/* What --gain measured, in words. Each prints nothing for a run without it. */
#pragma once

#include "findings/findings.h"
#include "view/typeset.h"

void gain_print_finding(FILE *out, const struct explanation *explanation, const struct finding *finding,
                        struct text_style style);
/* The figure of the whole run, or the reason why there is none. */
void gain_print_summary(FILE *out, const struct explanation *explanation, struct text_style style);
/* The functions that are slower at once, with no finding behind them. */
void gain_print_unexplained(FILE *out, const struct explanation *explanation, struct text_style style);

/* For a table. A range that includes zero is shown without its middle, which would promise too much. */
struct brief_gain {
    const char *figure, *range; /* the range may be NULL */
};

struct brief_gain gain_in_brief(const struct finding *finding, struct arena *arena);
