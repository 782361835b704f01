/* Where an SPE record's access was served. The data-source packet means something else on each family of
 * cores, and the event bits are the same on all. */
#pragma once

#include "decode/spe/record.h"

struct spe_core {
    uint64_t midr;                   /* 0 if unknown */
    const struct spe_family *family; /* NULL if its data sources are unknown */
    bool reports_snoops;             /* a clear SNOOPED bit means that there was no snoop */
};

/* `filterable_events` is the mask of events that the core can filter by, or 0 if unknown. */
struct spe_core spe_core_identify(uint64_t midr, uint64_t filterable_events);

/* The union perf_mem_data_src that current perf gives a record that uses memory. Unlike perf, it does not
 * take a missing data-source packet for source 0. */
uint64_t spe_data_source(const struct spe_core *core, const struct spe_record *record);

/* A bit for each value of the data-source packet that means a HITM or a peer snoop. With any other, only the
 * event SPE_MODIFIED makes one. */
uint64_t spe_snoop_sources(const struct spe_core *core);
