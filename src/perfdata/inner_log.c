#include "perfdata/inner_log.h"

#include "perfdata/pack.h"

void inner_log_pack(struct text *out, uint64_t kind, const char *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += INNER_LOG_PIECE_BYTES) {
        size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
        pack_u64(out, kind);
        pack_u64(out, 0); /* to perf, the first event */
        pack_bytes(out, bytes + done, MIN(size - done, (size_t)INNER_LOG_PIECE_BYTES));
        pack_record_end(out, start);
    }
}

void inner_log_read(struct record record, uint64_t kind, struct text *log)
{
    struct cursor *body = &record.body;
    if (record.type != RECORD_EVENT_UPDATE || body->swap || cursor_u64(body) != kind)
        return;
    cursor_u64(body);
    pack_bytes(log, body->at, cursor_left(body));
}
