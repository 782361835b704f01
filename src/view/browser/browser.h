/* The terminal browser of `c2c report`. */
#pragma once

#include "findings/findings.h"
#include "view/report/layout.h"

/* Whether standard output is a terminal that can show it, and there is a keyboard. */
bool browser_is_possible(void);

/* How the browser gets the findings, when they are first shown. */
typedef bool browser_explain(struct explanation *explanation, struct trace *trace,
                             const struct report *report, struct error *error);

/* Runs until the user quits. Without a report, there are only the findings. */
bool browser_run(struct trace *trace, const struct report *report, struct table_style style,
                 browser_explain *explain, struct error *error);
/* The same for findings that were saved, which have no other view and no code. */
bool browser_run_saved(const struct explanation *explanation, bool colour, struct error *error);
