/* What a recording's header says about this machine. */
#pragma once

#include "perfdata/writer.h"
#include "record/options.h"

/* Names, CPU id, topology, caches and PMUs. */
void machine_write_features(struct writer *writer, const struct record_options *options);

/* The AUXTRACE_INFO record for SPE: version 1, which perf 6.1 reads, unless the cores differ. */
void machine_write_spe_info(struct writer *writer, uint32_t pmu_type);
