#include "perfdata/lock_answer.h"

#include "perfdata/pack.h"

#define UPDATE_KIND UINT64_C(0x316b636f6c633263) /* "c2clock1" */

void lock_answer_pack(struct text *out, const struct lock_answer *answer)
{
    size_t start = pack_record(out, RECORD_EVENT_UPDATE, 0);
    pack_u64(out, UPDATE_KIND);
    pack_u64(out, 0); /* to perf, the first event */
    pack_u64(out, answer->time);
    pack_u64(out, answer->word);
    pack_u64(out, answer->weight);
    pack_u64(out, answer->age);
    pack_u32(out, (uint32_t)answer->pid);
    pack_u32(out, (uint32_t)answer->tid);
    pack_u32(out, answer->role);
    pack_u32(out, answer->flags);
    pack_u32(out, answer->generation);
    pack_u32(out, answer->frame_count);
    pack_bytes(out, answer->frames, answer->frame_count * sizeof *answer->frames);
    pack_name(out, answer->name, 1);
    pack_name(out, answer->kind, 1);
    pack_name(out, answer->waiter, 1);
    pack_bytes(out, &(uint64_t){ 0 }, (start - out->length) % 8);
    pack_record_end(out, start);
}

static void read_text(struct cursor *body, char text[ANSWER_TEXT_SIZE])
{
    size_t length = 0;
    while (length < ANSWER_TEXT_SIZE - 1 && (text[length] = (char)cursor_u8(body)))
        length++;
    text[length] = '\0';
    if (length == ANSWER_TEXT_SIZE - 1)
        body->overrun |= cursor_u8(body) != 0;
}

bool lock_answer_read(struct record record, struct lock_answer *answer)
{
    struct cursor *body = &record.body;
    if (record.type != RECORD_EVENT_UPDATE || cursor_u64(body) != UPDATE_KIND)
        return false;
    cursor_u64(body);
    answer->time = cursor_u64(body);
    answer->word = cursor_u64(body);
    answer->weight = cursor_u64(body);
    answer->age = cursor_u64(body);
    answer->pid = (int32_t)cursor_u32(body);
    answer->tid = (int32_t)cursor_u32(body);
    answer->role = cursor_u32(body);
    answer->flags = cursor_u32(body);
    answer->generation = cursor_u32(body);
    answer->frame_count = cursor_u32(body);
    if (answer->frame_count > ANSWER_MAX_FRAMES)
        return false;
    for (uint32_t i = 0; i < answer->frame_count; i++)
        answer->frames[i] = cursor_u64(body);
    read_text(body, answer->name);
    read_text(body, answer->kind);
    read_text(body, answer->waiter);
    return !body->overrun;
}
