/* What a pid or tid meant at a time. */
#include "target/model.h"

const struct era *history_find(const struct table *histories, int32_t number, uint64_t time, uint64_t *from,
                               uint64_t *until)
{
    uint64_t key = (uint32_t)number;
    const struct history *history = TABLE_FIND(histories, struct history, &key);
    *from = 0;
    *until = UINT64_MAX;
    if (!history || !history->eras.count)
        return NULL;
    const struct era *eras = history->eras.items;
    size_t next = 1;
    for (size_t high = history->eras.count; next < high;) {
        size_t middle = (next + high) / 2;
        if (eras[middle].time <= time)
            next = middle + 1;
        else
            high = middle;
    }
    if (next > 1)
        *from = eras[next - 1].time;
    if (next < history->eras.count)
        *until = eras[next].time - 1;
    return &eras[next - 1];
}
