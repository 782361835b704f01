/* Findings in Prometheus's text format, as gauges without timestamps, which node_exporter can serve.
 *
 * Labels are names that survive a restart: no pid, tid or address. Their number and length are bounded. */
#pragma once

#include "findings/findings.h"

#include <stdio.h>

void findings_print_prometheus(FILE *out, const struct explanation *explanation);
