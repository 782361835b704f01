/* Call graphs as lines of text, in perf's "graph" style. */
#pragma once

#include "base/text.h"
#include "report/report.h"

/* Appends a row's graph, each line indented and with a newline. Shares are of the whole line's period. */
void calls_format(const struct report_line *line, const struct report_row *row, size_t indent,
                  struct text *out);
