#include "perfdata/inner_log.h"

#include "perfdata/pack.h"

#define UPDATE_KIND UINT64_C(0x3165646f63633263) /* "c2ccode1" */

void inner_log_pack(struct text *out, const void *piece, size_t size)
{
    size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
    pack_u64(out, UPDATE_KIND);
    pack_u64(out, 0); /* to perf, the first event */
    pack_bytes(out, piece, size);
    pack_record_end(out, start);
}

void inner_log_read(struct record record, struct text *log)
{
    struct cursor *body = &record.body;
    if (record.type != RECORD_EVENT_UPDATE || body->swap || cursor_u64(body) != UPDATE_KIND)
        return;
    cursor_u64(body);
    pack_bytes(log, body->at, cursor_left(body));
}
