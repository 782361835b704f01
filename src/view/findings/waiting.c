#include "view/findings/waiting.h"

#include "view/findings/words.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    SHOWN_PARTIES = 4,
    LEAST_PERCENT = 3, /* but the first is always shown */
};

static void add_rows(struct grid *grid, const char *role, struct lock_parties parties)
{
    struct arena *arena = &grid->arena;
    for (size_t i = 0;
         i < MIN(parties.count, SHOWN_PARTIES) && (!i || parties.items[i].percent >= LEAST_PERCENT); i++) {
        const struct lock_party *party = &parties.items[i];
        const char *words = arena_printf(arena, "%s%s%s", role,
                                         party->asleep      ? ", asleep"
                                         : party->preempted ? ", preempted"
                                                            : "",
                                         party->inferred ? " (inferred)" : "");
        VEC_PUSH(
            &grid->rows,
            (struct grid_row){ { words, party->thread_summary, findings_percent(arena, party->percent),
                                 party->sightings ? arena_printf(arena, "%" PRIu64, party->sightings) : NULL,
                                 party->frame_count ? findings_code_text(arena, &party->code) : NULL } });
        if (party->sightings)
            grid->rows.items->cells[3] = "seen";
        if (party->caller && party->caller < party->frame_count)
            VEC_PUSH(&grid->rows,
                     (struct grid_row){
                         .remark = arena_printf(arena, "    through %s, called from %s",
                                                party->frames[party->caller - 1].function ?: "the library",
                                                findings_code_text(arena, &party->frames[party->caller])) });
    }
}

void waiting_print(FILE *out, const struct finding *finding, struct text_style style)
{
    if (!finding->lock.waiters.count && !finding->lock.holders.count)
        return;
    CLEANUP(grid_free) struct grid grid = { .right = 1 << 2 | 1 << 3 };
    VEC_PUSH(&grid.rows, (struct grid_row){ { "lock", "threads", "share", NULL, "code" } });
    add_rows(&grid, "waits", finding->lock.waiters);
    add_rows(&grid, "holds", finding->lock.holders);
    fputc('\n', out);
    grid_print(out, style, &grid);
}

static const char *length_text(struct arena *arena, double ns)
{
    return ns < 1e6   ? arena_printf(arena, "%.0f us", ns / 1e3)
           : ns < 1e9 ? arena_printf(arena, "%.1f ms", ns / 1e6)
                      : arena_printf(arena, "%.1f s", ns / 1e9);
}

void waiting_add_evidence(struct text *text, const struct finding *finding)
{
    const struct finding_lock *lock = &finding->lock;
    CLEANUP(arena_free) struct arena arena = { 0 };
    if (lock->slow_path_percent > 0)
        text_printf(text, " The cost includes %s in the kernel or spinning for the lock%s.",
                    findings_percent(&arena, lock->slow_path_percent),
                    lock->inferred_slow_path_percent > 0
                        ? arena_printf(&arena, "; %s is inferred, as the kernel was not sampled",
                                       findings_percent(&arena, lock->inferred_slow_path_percent))
                        : "");
    if (finding->wait_percent <= 0)
        return;
    const char *waiter = lock->waiter && *lock->waiter ? lock->waiter : "thread";
    text_printf(text, " %c%ss slept on it for %.3g s", toupper((unsigned char)*waiter), waiter + 1,
                (double)lock->wait / 1e9);
    if (lock->waits)
        text_printf(text, ", in about %" PRIu64 " wait%s of %s", lock->waits, text_plural(lock->waits),
                    length_text(&arena, (double)lock->wait / (double)lock->waits));
    text_printf(text, ", which is %s of the time that they ran or waited for locks",
                findings_percent(&arena, finding->wait_percent));
    if (lock->inferred_wait_percent > finding->wait_percent / 10)
        text_printf(text, ". The cause was seen for %s, and is inferred from like sleeps for %s",
                    findings_percent(&arena, MAX(finding->wait_percent - lock->inferred_wait_percent, 0)),
                    findings_percent(&arena, lock->inferred_wait_percent));
    text_printf(text, ".");
}
