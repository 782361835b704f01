#include "fix/locks.h"

static const char *holder_place(struct arena *arena, const struct location *code)
{
    if (code->function && code->file)
        return arena_printf(arena, "%s (%s:%u)", code->function, text_basename(code->file), code->line);
    return code->function ?: code->binary ?: "unknown code";
}

void locks_advise(struct advice *advice, const char *name, const char *where)
{
    const struct finding_lock *lock = &advice->naming->finding->lock;
    struct text *text = &advice->text;
    if (lock->cause != LOCK_HELD_LONG) {
        text_printf(
            text,
            "threads compete for a lock, %s%s, which padding cannot change. %sTake it less often, with a "
            "batch of work each time, or split it and its data into shards that threads use apart. ",
            name, where, lock->cause ? "It is taken too often. " : "");
        return;
    }
    const struct lock_party *holder = lock->holders.count ? lock->holders.items : NULL;
    text_printf(text, "a lock, %s%s, is held too long", name, where);
    if (holder)
        text_printf(text, ": while others wait, its holder %s %s", holder->asleep ? "sleeps in" : "is in",
                    holder_place(advice->naming->arena, &holder->code));
    else
        text_printf(text, ", or its holder is kept from a CPU");
    text_printf(text, ". %s, or split the lock and its data into shards that threads use apart. ",
                holder && holder->asleep ? "Release it before anything that blocks"
                                         : "Do the work before taking it, or on a copy after releasing it");
}

void locks_say_unseen(const struct naming *naming, struct text *more)
{
    const struct evidence *evidence = naming->evidence;
    if (naming->finding->lock.parks || naming->heaviest->language == LANGUAGE_GO)
        text_printf(more, "Go parks a waiting goroutine without a trace, so its wait and the scheduler's "
                          "work for it are not counted; Go's mutex profile has the wait. ");
    else if (!evidence->trace->recording->record_counts[PERF_RECORD_SWITCH] &&
             !evidence->trace->recording->record_counts[PERF_RECORD_SWITCH_CPU_WIDE])
        text_printf(more, "This recording does not show time asleep on the lock; one by `c2c record` does. ");
}
