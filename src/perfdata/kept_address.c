#include "perfdata/kept_address.h"

#include "perfdata/pack.h"

#define UPDATE_KIND UINT64_C(0x3172646461633263) /* "c2caddr1" */

enum {
    RECORD_ADDRESSES = 1024, /* they fit a record */
};

void kept_addresses_pack(struct text *out, const struct kept_address *addresses, size_t count)
{
    for (size_t first = 0; first < count; first += RECORD_ADDRESSES) {
        size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
        pack_u64(out, UPDATE_KIND);
        pack_u64(out, 0); /* to perf, the first event */
        pack_bytes(out, addresses + first, MIN(count - first, (size_t)RECORD_ADDRESSES) * sizeof *addresses);
        pack_record_end(out, start);
    }
}

void kept_addresses_read(struct record record, struct table *addresses)
{
    struct cursor *body = &record.body;
    if (record.type != RECORD_EVENT_UPDATE || cursor_u64(body) != UPDATE_KIND)
        return;
    cursor_u64(body);
    while (cursor_left(body) >= sizeof(struct kept_address)) {
        struct kept_address kept;
        kept.key.time = cursor_u64(body);
        kept.key.tid = cursor_u64(body);
        kept.ip = cursor_u64(body);
        kept.addr = cursor_u64(body);
        kept.operand = cursor_u32(body);
        kept.distance = (int32_t)cursor_u32(body);
        *TABLE_GET(addresses, struct kept_address, &kept.key) = kept;
    }
}
