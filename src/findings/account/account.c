#include "findings/account/account.h"

#include "findings/frames.h"

#define LOW_CONCURRENCY 1.4 /* busy CPUs */
#define LONG_FOR_A_CPU 0.15 /* of the running time, and of the run's length */

enum {
    LISTED_PLACES = 5
};

const struct label account_state_labels[ACCOUNT_STATE_COUNT] = {
    [ACCOUNT_RUNNING] = { "running", "Running" },
    [ACCOUNT_WAITING] = { "waiting", "Waiting" },
};

const struct label account_kind_labels[ACCOUNT_KIND_COUNT] = {
    [ACCOUNT_CONTENDED] = { "contended", "contended" },
    [ACCOUNT_EXAMINED] = { "examined", "examined, not contended" },
    [ACCOUNT_SPINNING] = { "spinning", "spinning" },
    [ACCOUNT_HARDWARE] = { "hardware", "examined by the hardware" },
    [ACCOUNT_KERNEL] = { "kernel", "in the kernel" },
    [ACCOUNT_NOT_DECODED] = { "not-decoded", "not decoded" },
    [ACCOUNT_NOT_SAMPLED] = { "not-sampled", "not sampled" },
    [ACCOUNT_RECORDER] = { "recorder", "c2c's own" },
    [ACCOUNT_LOCK] = { "lock", "on locks" },
    [ACCOUNT_PAUSED] = { "paused", "in pauses of all threads" },
    [ACCOUNT_CPU] = { "cpu", "for a CPU" },
    [ACCOUNT_OTHER] = { "other", "other" },
};

static enum account_state state_of(enum account_kind kind)
{
    return kind < ACCOUNT_LOCK ? ACCOUNT_RUNNING : ACCOUNT_WAITING;
}

double account_time(const struct account *account, enum account_kind kind)
{
    double time = 0;
    for (size_t i = 0; i < account->row_count; i++)
        time += account->rows[i].kind == kind ? (double)account->rows[i].time : 0;
    return time;
}

double account_total(const struct account *account, enum account_state state)
{
    double time = 0;
    for (enum account_kind kind = 0; kind < ACCOUNT_KIND_COUNT; kind++)
        time += state_of(kind) == state && kind != ACCOUNT_RECORDER ? account_time(account, kind) : 0;
    return time;
}

double account_percent(const struct account *account, enum account_kind kind)
{
    return 100 * account_time(account, kind) / MAX(account_total(account, state_of(kind)), 1);
}

double account_examined_percent(const struct account *account)
{
    double percent = account_percent(account, ACCOUNT_KERNEL) * account->kernel_examined_percent / 100;
    for (enum account_kind kind = 0; kind < ACCOUNT_KERNEL; kind++)
        percent += account_percent(account, kind);
    return percent;
}

bool account_lacked_cpus(const struct explanation *run)
{
    return account_time(&run->account, ACCOUNT_CPU) >
           LONG_FOR_A_CPU * MAX(account_total(&run->account, ACCOUNT_RUNNING), (double)run->duration);
}

bool account_may_understate(const struct explanation *run)
{
    double busy_cpus = explanation_busy_cpus(run);
    return !run->blindness && busy_cpus > 0 && busy_cpus < LOW_CONCURRENCY && account_lacked_cpus(run);
}

/* What a release without the account saved has only its samples to go by. */
double account_unexamined_kernel_percent(const struct explanation *run)
{
    if (!run->account.row_count)
        return 100 * (double)run->origins[ORIGIN_KERNEL] / (double)MAX(run->samples, 1);
    return account_percent(&run->account, ACCOUNT_KERNEL) * (1 - run->account.kernel_examined_percent / 100) +
           account_percent(&run->account, ACCOUNT_NOT_SAMPLED);
}

struct summed_place {
    uint64_t key;
    struct account_place place;
};

void account_add_place(struct account_draft *draft, enum account_kind kind, struct account_place place)
{
    uint64_t key = frames_hash_source(hash_text(0, place.call), &place.code);
    struct account_place *sum = &TABLE_GET(&draft->places[kind], struct summed_place, &key)->place;
    place.time += sum->time;
    *sum = place;
}

/* Places without a time keep their order. */
static int compare_places(const void *left, const void *right)
{
    const struct summed_place *a = *(const struct summed_place *const *)left;
    const struct summed_place *b = *(const struct summed_place *const *)right;
    return COMPARE(b->place.time, a->place.time) ?: COMPARE(a, b);
}

static void list_places(struct account_row *row, const struct table *places, struct arena *arena)
{
    AUTO_FREE const struct summed_place **order = xcalloc(places->count, sizeof *order);
    double sum = 0;
    TABLE_EACH(struct summed_place, named, places) {
        order[TABLE_INDEX(places, named)] = named;
        sum += (double)named->place.time;
    }
    sort(order, places->count, sizeof *order, compare_places);
    row->place_count = MIN(places->count, LISTED_PLACES);
    row->places = ARENA_NEW(arena, struct account_place, row->place_count);
    for (size_t i = 0; i < row->place_count; i++) {
        row->places[i] = order[i]->place;
        if (sum > (double)row->time)
            row->places[i].time = (uint64_t)((double)row->places[i].time * (double)row->time / sum);
    }
}

struct account account_finish(struct account_draft *draft, struct arena *arena)
{
    struct account account = { ARENA_NEW(arena, struct account_row, ACCOUNT_KIND_COUNT) };
    account.kernel_examined_percent =
        100 * MIN(draft->examined_kernel / MAX(draft->times[ACCOUNT_KERNEL], 1), 1);
    for (enum account_kind kind = 0; kind < ACCOUNT_KIND_COUNT; kind++) {
        if (draft->times[kind] >= 1) {
            struct account_row *row = &account.rows[account.row_count++];
            *row = (struct account_row){ state_of(kind), kind, (uint64_t)MIN(draft->times[kind], 0x1p62) };
            list_places(row, &draft->places[kind], arena);
        }
        table_free(&draft->places[kind]);
    }
    return account;
}

struct account account_merge(const struct explanation *runs, size_t run_count, struct arena *arena)
{
    for (size_t i = 0; i < run_count; i++)
        if (!runs[i].account.row_count)
            return (struct account){ 0 };
    struct account_draft draft = { 0 };
    for (const struct explanation *run = runs; run < runs + run_count; run++) {
        draft.examined_kernel +=
            account_time(&run->account, ACCOUNT_KERNEL) * run->account.kernel_examined_percent / 100;
        for (size_t i = 0; i < run->account.row_count; i++) {
            const struct account_row *row = &run->account.rows[i];
            draft.times[row->kind] += (double)row->time;
            for (size_t j = 0; j < row->place_count; j++)
                account_add_place(&draft, row->kind, row->places[j]);
        }
    }
    return account_finish(&draft, arena);
}
