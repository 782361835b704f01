#include "decode/snoops.h"

#include "decode/source.h"

enum {
    TALLY_LIMIT = 1 << 17, /* of one worker: 7 MB */
};

static NEVER_INLINE void see_sample(struct worker_snoops *own, const struct recording *recording,
                                    const uint8_t *bytes, size_t size)
{
    struct cursor body = cursor_over(bytes, size, recording->swap);
    const struct event *event = recording_event_of(recording, &own->events, body);
    struct sample sample;
    if (!event || event->layout.data_src < 0 || !event_read_sample(event, body, &sample) ||
        !source_is_snoop(sample.data_src) || !sample.addr || !sample_has_valid_cpu(&sample))
        return;
    struct snoop_tally wanted = { .key = { sample.addr - sample.addr % SNOOP_BLOCK,
                                           sample.data_src & ~SOURCE_IGNORED_BITS, sample.pid } };
    struct snoop_tally *tally = TABLE_GET(&own->tallies, struct snoop_tally, &wanted.key);
    tally->first_time = tally->count++ ? MIN(tally->first_time, sample.time) : sample.time;
    tally->last_time = MAX(tally->last_time, sample.time);
}

static ALWAYS_INLINE void see_records(struct worker_snoops *own, const struct recording *recording,
                                      struct cursor records)
{
    size_t offset = recording->source_offset;
    for (struct record record; record_next(&records, &record);) {
        size_t size = cursor_left(&record.body);
        if (offset && offset + 8 <= size && !source_is_snoop(load_u64(record.body.at + offset, records.swap)))
            continue;
        if (record.type == PERF_RECORD_SAMPLE)
            see_sample(own, recording, record.body.at, size);
    }
}

static void see(struct sample_observer *observer, unsigned worker, const struct recording *recording,
                struct cursor records)
{
    struct worker_snoops *own = &((struct snoops *)observer)->by_worker[worker];
    if (records.swap)
        see_records(own, recording, records);
    else
        see_records(own, recording, cursor_over(records.at, cursor_left(&records), false));
    /* The most that the next call can add is one for each record of a window. */
    if (own->tallies.count > TALLY_LIMIT - TALLY_LIMIT / 16)
        observer->abandoned = true;
}

struct snoops *snoops_new(unsigned jobs)
{
    struct snoops *snoops = xcalloc(1, sizeof *snoops + jobs * sizeof *snoops->by_worker);
    snoops->observer.see = see;
    snoops->jobs = jobs;
    return snoops;
}

void snoops_free(struct snoops *snoops)
{
    for (unsigned worker = 0; snoops && worker < snoops->jobs; worker++)
        table_free(&snoops->by_worker[worker].tallies);
    free(snoops);
}
