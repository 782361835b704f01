/* The steps from a trace to its findings, with names and fixes. */
#pragma once

#include "findings/findings.h"

/* Fills a zeroed explanation. Free it even after a failure. */
bool diagnose(struct explanation *explanation, struct trace *trace, const struct explain_options *options,
              struct error *error);
