#include "decode/spe/meanings.h"

#include "decode/access.h"

void spe_meanings_use(struct spe_meanings *meanings, const struct spe_core *core)
{
    if (meanings->core.family == core->family && meanings->core.reports_snoops == core->reports_snoops)
        return;
    *meanings = (struct spe_meanings){ *core, spe_snoop_sources(core) };
}

void spe_meaning_work_out(struct spe_meaning *meaning, const struct spe_core *core, const uint8_t *bytes,
                          const struct spe_fields *fields)
{
    const struct spe_record record = { bytes, fields };
    meaning->data_src = spe_data_source(core, &record);
    meaning->op = spe_record_is_atomic(&record)  ? ACCESS_READ | ACCESS_WRITE | ACCESS_ATOMIC
                  : spe_record_is_store(&record) ? ACCESS_WRITE
                                                 : ACCESS_READ;
}
