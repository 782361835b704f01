#include "fix/locks.h"

#include "contention/model.h"

static const char *holder_place(struct arena *arena, const struct location *code)
{
    if (code->function && code->file)
        return arena_printf(arena, "%s (%s:%u)", code->function, text_basename(code->file), code->line);
    return code->function ?: code->binary ?: "unknown code";
}

const struct lock_party *locks_main_holder(const struct finding_lock *lock)
{
    for (const struct lock_party *holder = lock->holders.items;
         holder && holder < lock->holders.items + lock->holders.count; holder++)
        if (holder->frame_count &&
            !(holder->inferred && holder->sightings && holder->sightings < LEAST_COUNT))
            return holder;
    return NULL;
}

/* Only a waiter shows where a lock is taken. Its costliest access may well be the one that releases it. */
static const char *phrase_taker(const struct advice *advice)
{
    const struct finding_lock *lock = &advice->naming->finding->lock;
    const struct lock_party *waiter = lock->waiters.count ? lock->waiters.items : NULL;
    const struct location *code = !waiter          ? memory_ref_own_code(advice->parties.shared)
                                  : waiter->caller ? &waiter->frames[waiter->caller]
                                                   : &waiter->code;
    const char *place = phrase_code(advice, code);
    return *place ? arena_printf(advice->naming->arena, ", %s%s", waiter ? "taken" : "used", place) : "";
}

void locks_advise(struct advice *advice, const char *name, const char *declared)
{
    const char *where = arena_printf(advice->naming->arena, "%s%s", declared, phrase_taker(advice));
    const struct finding_lock *lock = &advice->naming->finding->lock;
    const struct lock_party *holder = locks_main_holder(lock);
    const char *place = holder ? holder_place(advice->naming->arena, &holder->code) : NULL;
    const char *aside = name ? arena_printf(advice->naming->arena, ", %s%s", name, where) : where;
    const char *subject = arena_printf(advice->naming->arena, "a lock%s%s", aside, *aside ? "," : "");
    struct text *text = &advice->text;
    if (lock->cause == LOCK_HOLDER_PREEMPTED) {
        text_printf(
            text,
            "threads wait for %s because its holder is kept from a CPU, and not because of what it does. "
            "Run no more busy threads than there are CPUs, or take the lock less often. ",
            subject);
    } else if (lock->cause == LOCK_HELD_LONG) {
        text_printf(text, "%s is held too long", subject);
        if (holder)
            text_printf(text, ": while others wait, its holder %s %s", holder->asleep ? "sleeps in" : "is in",
                        place);
        else
            text_printf(text, ", or its holder is kept from a CPU");
        text_printf(text, ". %s, or split the lock and its data into shards that threads use apart. ",
                    holder && holder->asleep
                        ? "Release it before anything that blocks"
                        : "Do the work before taking it, or on a copy after releasing it");
    } else {
        text_printf(text,
                    "threads compete for a lock%s, which padding cannot change. %sTake it less often, with a "
                    "batch of work "
                    "each time, or split it and its data into shards that threads use apart. ",
                    aside, lock->cause ? "It is taken too often. " : "");
        if (holder && holder->sightings)
            text_printf(text,
                        "While others wait, its holder is mostly in %s: if that needs no lock, move it out. ",
                        place);
    }
}

bool locks_advise_runtime(struct advice *advice)
{
    const struct finding *finding = advice->naming->finding;
    const struct finding_lock *lock = &finding->lock;
    if (!(lock->kind || (lock->queues && !advice->naming->library_name)) ||
        finding->verdict != VERDICT_TRUE_SHARING ||
        (!lock->name && memory_ref_is_own(advice->parties.shared)))
        return false;
    locks_advise(advice, lock->name ? arena_printf(advice->naming->arena, "`%s`", lock->name) : NULL, "");
    return true;
}

void locks_say_unseen(const struct naming *naming, struct text *more)
{
    const struct recording *recording = naming->evidence->trace->recording;
    const struct finding_lock *lock = &naming->finding->lock;
    if (!recording->record_counts[PERF_RECORD_SWITCH] &&
        !recording->record_counts[PERF_RECORD_SWITCH_CPU_WIDE])
        text_printf(more, "This recording does not show time asleep on the lock; one by `c2c record` does. ");
    else if (lock->parks && !lock->waiter)
        text_printf(more, "No waiter was seen parked on it, so no time asleep is counted. ");
}
