/* The terminal browser of `c2c report`. */
#pragma once

#include "view/report/layout.h"

/* Whether standard output is a terminal that can show it, and there is a keyboard. */
bool browser_is_possible(void);

/* Runs until the user quits. Without a report, there are only the findings. */
bool browser_run(struct trace *trace, const struct report *report, struct table_style style,
                 struct error *error);
