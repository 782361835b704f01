#include "perfdata/charged_time.h"

#include "perfdata/format.h"
#include "perfdata/pack.h"

#define UPDATE_KIND UINT64_C(0x31656d6974633263) /* "c2ctime1" */
#define MOST_TIME (UINT64_C(1) << 60)

enum {
    FLAG_USER_ONLY = 1
};

void charged_time_pack(struct text *out, const struct charged_time *time)
{
    size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
    pack_u64(out, UPDATE_KIND);
    pack_u64(out, 0); /* to perf, the first event */
    pack_u64(out, time->user);
    pack_u64(out, time->system);
    pack_u64(out, time->user_only ? FLAG_USER_ONLY : 0);
    pack_record_end(out, start);
}

void charged_time_read(struct cursor body, struct charged_time *time)
{
    if (cursor_u64(&body) != UPDATE_KIND)
        return;
    cursor_u64(&body);
    uint64_t user = cursor_u64(&body), system = cursor_u64(&body), flags = cursor_u64(&body);
    if (!body.overrun)
        *time = (struct charged_time){ MIN(user, MOST_TIME), MIN(system, MOST_TIME), flags & FLAG_USER_ONLY };
}
