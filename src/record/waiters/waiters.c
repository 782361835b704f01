#include "record/waiters/waiters.h"

#include "base/clock.h"

#include <limits.h>

static const struct waiter_provider *const providers[] = { &futex_waiters, &hotspot_waiters, &go_waiters,
                                                           &cpython_waiters };

enum {
    MS = 1000000,
    /* The mean interval grows with the number of surveys, since shares need only so many. */
    SHORTEST_INTERVAL = 8 * MS,
    LONGEST_INTERVAL = 50 * MS,
    GROWTH_PER_SURVEY = MS / 200,
    INTERVAL_PER_COST = 50, /* so surveys take at most 2% of one CPU for each process */
    /* After a longer time, as when the recorder was stopped, one look says little about all of it. */
    MOST_WEIGHT = 1000 * MS,
};

struct waiting_process {
    uint64_t key; /* the pid */
    void *states[ARRAY_SIZE(providers)];
    bool was_opened, is_listed, has_run;
    int64_t surveyed, due;
    uint64_t surveys;
};

static void close_process(struct waiting_process *process)
{
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
        if (process->states[i])
            providers[i]->close(process->states[i]);
    *process = (struct waiting_process){ process->key, .is_listed = process->is_listed };
}

void waiters_free(struct waiters *waiters)
{
    TABLE_EACH(struct waiting_process, process, &waiters->processes)
        close_process(process);
    table_free(&waiters->processes);
    VEC_FREE(&waiters->lively);
}

static struct waiting_process *process_of(struct waiters *waiters, int32_t pid)
{
    return TABLE_GET(&waiters->processes, struct waiting_process, &(uint64_t){ (uint32_t)pid });
}

void waiters_see_process(struct waiters *waiters, int32_t pid)
{
    struct waiting_process *process = process_of(waiters, pid);
    if (!process->is_listed)
        VEC_PUSH(&waiters->lively, (uint32_t)TABLE_INDEX(&waiters->processes, process));
    process->is_listed = process->has_run = true;
}

void waiters_forget_process(struct waiters *waiters, int32_t pid)
{
    close_process(process_of(waiters, pid));
}

/* Returns whether one of its providers makes surveys. */
static bool open_process(const struct waiters *waiters, struct waiting_process *process)
{
    bool surveys = false;
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++) {
        const struct waiter_provider *provider = providers[i];
        if (provider->open && !process->states[i] && (!process->was_opened || provider->may_come_later))
            process->states[i] = provider->open((int32_t)process->key, waiters->jit);
        surveys |= process->states[i] && provider->survey;
    }
    process->was_opened = true;
    return surveys;
}

void waiters_ask(struct waiters *waiters, const struct sleeper_question *question)
{
    struct waiting_process *process = process_of(waiters, question->poll->pid);
    open_process(waiters, process);
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
        if (providers[i]->ask && (process->states[i] || !providers[i]->open))
            providers[i]->ask(process->states[i], question);
}

bool waiters_need_stack(struct waiters *waiters, int32_t pid)
{
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
        if (process_of(waiters, pid)->states[i])
            return false;
    return waiters->jit && jit_recorder_generator(waiters->jit, pid);
}

/* The next is at a random time, so as to be in step with no rhythm of the program. */
static void survey_process(struct waiters *waiters, struct waiting_process *process, struct survey survey)
{
    size_t first = survey.answers->count;
    int64_t start = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
    survey.interval = process->surveyed ? (uint64_t)MIN(survey.began - process->surveyed, MOST_WEIGHT) : 0;
    survey.random = hash_mix(1, ++waiters->surveys << 8);
    for (size_t i = 0; survey.interval && i < ARRAY_SIZE(providers); i++)
        if (process->states[i] && providers[i]->survey)
            providers[i]->survey(process->states[i], &survey);
    for (size_t i = first; i < survey.answers->count; i++) {
        survey.answers->items[i].pid = (int32_t)process->key;
        survey.answers->items[i].time = survey.time;
    }
    uint64_t cost = (uint64_t)(clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - start);
    uint64_t mean = MIN(SHORTEST_INTERVAL + GROWTH_PER_SURVEY * process->surveys, LONGEST_INTERVAL);
    mean = MAX(mean, MIN(cost * INTERVAL_PER_COST, MOST_WEIGHT / 2));
    process->surveys++;
    process->surveyed = survey.began;
    process->due = survey.began + (int64_t)(mean / 2 + hash_mix(2, survey.random) % mean);
    process->has_run = survey.answers->count > first;
}

void waiters_survey(struct waiters *waiters, uint64_t time, answer_list *answers)
{
    struct survey survey = { time, clock_now_ns(CLOCK_MONOTONIC), .answers = answers };
    size_t kept = 0;
    VEC_EACH(index, &waiters->lively) {
        struct waiting_process *process = TABLE_AT(&waiters->processes, struct waiting_process, *index);
        bool is_due = survey.began >= process->due;
        if (is_due && process->has_run && open_process(waiters, process)) {
            survey_process(waiters, process, survey);
        } else if (is_due) {
            process->is_listed = false;
            process->surveyed = 0;
            continue;
        }
        waiters->lively.items[kept++] = *index;
    }
    waiters->lively.count = kept;
}

int waiters_pause_ms(const struct waiters *waiters)
{
    int64_t now = clock_now_ns(CLOCK_MONOTONIC), pause = INT_MAX;
    VEC_EACH(index, &waiters->lively) {
        const struct waiting_process *process = TABLE_AT(&waiters->processes, struct waiting_process, *index);
        if (process->due)
            pause = MIN(pause, MAX(process->due - now, 0) / MS + 1);
    }
    return (int)pause;
}
