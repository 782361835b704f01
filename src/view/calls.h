/* Call graphs as lines of text, in perf's "graph" style. */
#pragma once

#include "analysis/report.h"
#include "base/text.h"

/* Appends a row's graph, each line indented and with a newline. Shares are of the whole line's period. */
void calls_format(const struct report_line *line, const struct report_row *row, size_t indent,
                  struct text *out);
