#include "decode/snoops.h"

#include "decode/source.h"

enum {
    TALLY_LIMIT = 1 << 17, /* of one worker: 7 MB */
    LISTED_LIMIT = 256,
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

/* Snoops come at random, so they are first listed without a branch. */
static ALWAYS_INLINE void see_records(struct worker_snoops *own, const struct recording *recording,
                                      struct cursor records)
{
    size_t offset = RECORD_HEADER_SIZE + recording->source_offset;
    const uint8_t *listed[LISTED_LIMIT];
    for (struct record record;
         record_next(&(struct cursor){ records.at, records.end, records.swap }, &record);) {
        size_t size = RECORD_HEADER_SIZE + cursor_left(&record.body), count = 0;
        bool tells = recording->source_offset && offset + 8 <= size;
        const uint8_t *at = records.at,
                      *last = at + MIN(cursor_left(&records) - size, (LISTED_LIMIT - 1) * size);
        for (uint64_t likeness = record_likeness(at); at <= last && record_likeness(at) == likeness;
             at += size) {
            listed[count] = at;
            count += !tells || source_is_snoop(load_u64(at + offset, records.swap));
        }
        records.at = at;
        for (size_t i = 0; record.type == PERF_RECORD_SAMPLE && i < count; i++)
            see_sample(own, recording, listed[i] + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE);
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
