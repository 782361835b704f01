#include "record/watch/naps.h"

#include "base/file.h"
#include "perfdata/recording.h"
#include "record/events/counters.h"

#include <unistd.h>

bool naps_open(struct naps *naps, const struct perf_event_attr *model)
{
    struct perf_event_attr attr = counters_dummy(model);
    attr.sample_type = PERF_SAMPLE_TIME;
    attr.sample_id_all = attr.context_switch = true;
    *naps = (struct naps){ counters_open_event(&attr, 0, -1, -1) };
    return naps->fd >= 0 && ring_map(&naps->ring, naps->fd, (size_t)sysconf(_SC_PAGESIZE), 0);
}

void naps_close(struct naps *naps)
{
    ring_unmap(&naps->ring);
    file_close(&naps->fd);
    text_free(&naps->records);
}

struct nap naps_take(struct naps *naps)
{
    ring_take_records(&naps->ring, &naps->records);
    struct cursor rest = cursor_over(text_string(&naps->records), naps->records.length, false);
    struct nap last = { 0 };
    uint64_t asleep_since = 0;
    for (struct record record; record_next(&rest, &record);) {
        if (record.type != PERF_RECORD_SWITCH)
            continue;
        uint64_t time = cursor_u64(&record.body);
        if (record.misc & PERF_RECORD_MISC_SWITCH_OUT)
            asleep_since = record.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? 0 : time;
        else if (asleep_since)
            last = (struct nap){ asleep_since, time };
    }
    return last;
}
