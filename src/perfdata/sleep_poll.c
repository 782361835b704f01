#include "perfdata/sleep_poll.h"

#include "perfdata/pack.h"

#define UPDATE_KIND UINT64_C(0x316c6c6f70633263) /* "c2cpoll1" */

void sleep_poll_pack(struct text *out, const struct sleep_poll *poll)
{
    size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
    pack_u64(out, UPDATE_KIND);
    pack_u64(out, 0); /* to perf, the first event */
    pack_u64(out, poll->asleep_since);
    pack_u64(out, poll->pc);
    pack_u64(out, poll->stack_pointer);
    pack_u64(out, poll->word);
    pack_u32(out, (uint32_t)poll->pid);
    pack_u32(out, (uint32_t)poll->tid);
    pack_u32(out, (uint32_t)poll->owner);
    pack_u32(out, poll->flags);
    pack_bytes(out, poll->stack, poll->stack_size);
    pack_record_end(out, start);
}

bool sleep_poll_read(struct record record, struct sleep_poll *poll)
{
    struct cursor *body = &record.body;
    if (record.type != RECORD_EVENT_UPDATE || cursor_u64(body) != UPDATE_KIND)
        return false;
    cursor_u64(body);
    poll->asleep_since = cursor_u64(body);
    poll->pc = cursor_u64(body);
    poll->stack_pointer = cursor_u64(body);
    poll->word = cursor_u64(body);
    poll->pid = (int32_t)cursor_u32(body);
    poll->tid = (int32_t)cursor_u32(body);
    poll->owner = (int32_t)cursor_u32(body);
    poll->flags = cursor_u32(body);
    poll->stack = body->at;
    poll->stack_size = (uint32_t)cursor_left(body) / 8 * 8;
    return !body->overrun;
}
