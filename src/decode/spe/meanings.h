/* What the operation, events and data source of a record say together, remembered. Few combinations occur,
 * and working one out takes branches that cannot be predicted. */
#pragma once

#include "decode/spe/source.h"

enum {
    SPE_MEANING_BITS = 8
};

struct spe_meaning {
    uint64_t key; /* 0 for none */
    uint64_t data_src;
    uint8_t op; /* enum access_op */
};

/* One thread's. Call spe_meanings_use on a zeroed one first. */
struct spe_meanings {
    struct spe_core core;
    uint64_t snoop_sources; /* as spe_snoop_sources gives them */
    struct spe_meaning known[1 << SPE_MEANING_BITS];
};

/* Says which core made the records from here on. */
void spe_meanings_use(struct spe_meanings *meanings, const struct spe_core *core);

/* For spe_meanings_find. It takes the parts of a record, so that the record can stay in registers. */
void spe_meaning_work_out(struct spe_meaning *meaning, const struct spe_core *core, const uint8_t *bytes,
                          const struct spe_fields *fields);

/* The rest is for records that use memory. */

/* Valid until the next call. No core has a meaning for the higher events or sources. */
static ALWAYS_INLINE const struct spe_meaning *spe_meanings_find(struct spe_meanings *meanings,
                                                                 const struct spe_record *record)
{
    uint64_t source = spe_record_get(record, SPE_FIELD_SOURCE);
    uint64_t key = spe_record_get(record, SPE_FIELD_EVENTS) << 32 | (uint64_t)record->fields->present << 16 |
                   MIN(source, UINT8_MAX) << 8 | spe_record_get(record, SPE_FIELD_OPERATION);
    struct spe_meaning *meaning = &meanings->known[key * 0x9e3779b97f4a7c15 >> (64 - SPE_MEANING_BITS)];
    if (UNLIKELY(meaning->key != key)) {
        meaning->key = key;
        spe_meaning_work_out(meaning, &meanings->core, record->bytes, record->fields);
    }
    return meaning;
}

/* False only if it is neither a HITM nor a peer snoop. */
static ALWAYS_INLINE bool spe_meanings_may_be_snoop(const struct spe_meanings *meanings,
                                                    const struct spe_record *record)
{
    return (meanings->snoop_sources >> spe_record_get(record, SPE_FIELD_SOURCE) % 64 & 1) |
           (spe_record_get(record, SPE_FIELD_EVENTS) & SPE_MODIFIED);
}
