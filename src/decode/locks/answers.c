#include "decode/locks/answers.h"
#include "target/scripts.h"

enum {
    RECENT_SAMPLE_NS = 1000000, /* tells where a thread was at a survey */
    MOST_TEXTS = 1 << 14,
    KEPT_PLACES = 16,
};

/* A million waiters for a second, so that no sum of a damaged file's can overflow. */
#define MOST_WEIGHT UINT64_C(1000000000000000)

struct kept_text {
    uint64_t key;
    const char *text;
};

struct seen_waiter {
    uint64_t key; /* the word */
    uint32_t use;
};

/* A few of the places from which an interpreter's threads slept on a word, drawn evenly. */
struct script_waits {
    struct script_word {
        uint64_t word, pid;
    } key;
    uint64_t count;
    struct place places[KEPT_PLACES];
};

void answer_reader_free(struct answer_reader *reader)
{
    table_free(&reader->texts);
    table_free(&reader->waiters);
    table_free(&reader->scripts);
}

static const char *keep_text(struct answer_reader *reader, const char *text)
{
    uint64_t key = hash_text(0, text);
    struct kept_text *kept = TABLE_FIND(&reader->texts, struct kept_text, &key);
    if (kept || !*text || reader->texts.count == MOST_TEXTS)
        return kept ? kept->text : NULL;
    AUTO_FREE char *printable = text_printable(text);
    return TABLE_GET(&reader->texts, struct kept_text, &key)->text =
               arena_strdup(reader->stacks->arena, printable);
}

static void keep_script_place(struct answer_reader *reader, const struct lock_answer *answer)
{
    struct place place = scripts_frame(reader->stacks->trace->target, answer->frames[0] ^ ANSWER_SCRIPT);
    if (!place_is_script(place) || reader->scripts.count == MOST_TEXTS)
        return;
    struct script_word key = { answer->word, (uint32_t)answer->pid };
    struct script_waits *waits = TABLE_GET(&reader->scripts, struct script_waits, &key);
    uint64_t slot =
        waits->count < KEPT_PLACES ? waits->count : hash_mix(1, answer->time) % (waits->count + 1);
    if (slot < KEPT_PLACES)
        waits->places[slot] = place;
    waits->count++;
}

uint32_t answer_reader_improve(struct answer_reader *reader, const struct lock_use *use)
{
    struct call_stack stack = stacks_at(reader->stacks, use->key.stack)->stack;
    struct script_word key = { use->key.word, (uint32_t)use->pid };
    const struct script_waits *waits = TABLE_FIND(&reader->scripts, struct script_waits, &key);
    struct place last = stack.frames[stack.count - 1];
    if (!waits || !place_is_script(last) || !script_place_is_inferred(last))
        return use->key.stack;
    struct place place = waits->places[hash_mix(1, use->time) % MIN(waits->count, (uint64_t)KEPT_PLACES)];
    return stacks_with_script(reader->stacks, use->key.stack, script_place_with(place, true));
}

static uint32_t see_waiter(struct answer_reader *reader, const struct lock_answer *answer)
{
    bool has_thread = !(answer->flags & ANSWER_HAS_NO_THREAD);
    bool is_in_run = has_thread || use_store_clamp(reader->store, answer->time) == answer->time;
    if (!answer->frame_count || !answer->word || !is_in_run)
        return CAUSE_UNKNOWN;
    uint32_t stack = stacks_of_answer(reader->stacks, answer);
    if (stacks_at(reader->stacks, stack)->awaits_condition)
        return CAUSE_UNKNOWN;
    struct record_stamp stamp = { answer->time, answer->pid, has_thread ? answer->tid : 0 };
    uint32_t index = use_store_add(reader->store, stamp, answer->word, stack, true);
    struct lock_use *use = use_store_at(reader->store, index);
    use->is_pause = answer->role == ANSWER_PAUSED;
    use->name = use->name ?: keep_text(reader, answer->name);
    use->kind = use->kind ?: keep_text(reader, answer->kind) ?: "lock";
    use->generation = use->generation ?: answer->generation;
    TABLE_GET(&reader->waiters, struct seen_waiter, &answer->word)->use = index;
    if (has_thread) {
        if (answer->flags & ANSWER_REPEATED)
            return CAUSE_UNKNOWN;
        use->polled_sleeps++;
        keep_script_place(reader, answer);
        sleeps_add(reader->sleeps, answer->time, answer->tid, SLEEP_POLLED, CAUSE_FIRST_USE + index);
        return CAUSE_FIRST_USE + index;
    }
    uint64_t weight = MIN(answer->weight, MOST_WEIGHT);
    use->waiter = use->waiter ?: keep_text(reader, answer->waiter) ?: "task";
    use->polled_sleeps++;
    use->asleep += weight;
    use->surveyed += weight;
    reader->store->result->surveyed += weight;
    use->aged += answer->age ? (double)weight : 0;
    use->ages += (double)weight * (double)answer->age;
    return CAUSE_UNKNOWN;
}

/* A lock is held in the function that takes it, or in one that has a pointer to it. */
static bool is_holder(struct answer_reader *reader, struct call_stack stack, uint64_t likely_frames,
                      const struct lock_use *waiter)
{
    struct call_stack takers = stacks_at(reader->stacks, waiter->key.stack)->stack;
    for (size_t frame = 0; frame < stack.count; frame++) {
        struct place function;
        if (!stacks_holds_lock(reader->stacks, stack, frame, &function))
            continue;
        if (likely_frames >> frame & 1 || stacks_has_function(reader->stacks, takers, function))
            return true;
    }
    return false;
}

static void see_holder(struct answer_reader *reader, const struct lock_answer *answer)
{
    const struct seen_waiter *seen = TABLE_FIND(&reader->waiters, struct seen_waiter, &answer->word);
    if (!seen)
        return;
    const struct lock_use *waiter = use_store_at(reader->store, seen->use);
    struct lock_holding holding = { seen->use,
                                    .pid = answer->pid,
                                    .time = answer->time,
                                    .asleep = answer->flags & ANSWER_ASLEEP,
                                    .preempted = answer->flags & ANSWER_PREEMPTED,
                                    .inferred = answer->role == ANSWER_MAY_HOLD };
    if (answer->frame_count)
        holding.stack = stacks_at(reader->stacks, stacks_of_answer(reader->stacks, answer))->stack;
    uint64_t since = answer->time - (waiter->key.tid ? 0 : MIN(answer->time, (uint64_t)RECENT_SAMPLE_NS));
    if (answer->tid > 0 && !holders_locate(reader->holders, reader->stacks, answer->tid, since, &holding))
        return;
    if (holding.inferred ? is_holder(reader, holding.stack, answer->likely_frames, waiter)
                         : holding.stack.count || holding.preempted) {
        holding.tid = waiter->key.tid ? holding.tid : 0;
        use_store_add_holding(reader->store, holding);
    }
}

uint32_t answer_reader_see(struct answer_reader *reader, const struct lock_answer *answer)
{
    if (answer->time != reader->time || answer->pid != reader->pid)
        table_free(&reader->waiters);
    reader->time = answer->time;
    reader->pid = answer->pid;
    if (answer->role == ANSWER_WAITS || answer->role == ANSWER_PAUSED)
        return see_waiter(reader, answer);
    if (answer->role == ANSWER_HOLDS || answer->role == ANSWER_MAY_HOLD)
        see_holder(reader, answer);
    return CAUSE_UNKNOWN;
}
