/* expect: false-sharing words letters */
#include "workload.h"
#include <stdio.h>

enum {
    WORKERS = 8,
    TEXT_SIZE = 1 << 14
};

/* More threads than CPUs, none of them pinned, count into neighbouring elements of an array on the heap. */
struct tally {
    APART unsigned words;
    unsigned letters;
};

struct task {
    const char *text;
    long passes;
    struct tally *tally;
};

static void count_text(const char *text, struct tally *tally)
{
    for (const char *at = text; *at; at++) {
        if (*at != ' ')
            tally->letters++;
        else if (at[1] != ' ')
            tally->words++;
    }
}

static void *work(void *argument)
{
    const struct task *task = argument;
    for (long pass = 0; pass < task->passes; pass++)
        count_text(task->text, task->tally);
    return NULL;
}

int main(int argc, char **argv)
{
    static LINE_ALIGNED char text[TEXT_SIZE];
    for (int i = 0; i < TEXT_SIZE - 1; i++)
        text[i] = "the quick brown fox "[i % 20];
    struct tally *tallies = aligned_alloc(128, WORKERS * 128);
    struct task tasks[WORKERS];
    pthread_t threads[WORKERS];
    for (int i = 0; i < WORKERS; i++) {
        tallies[i] = (struct tally){ 0 };
        tasks[i] = (struct task){ text, scaled(argc, argv, 2500), &tallies[i] };
        pthread_create(&threads[i], NULL, work, &tasks[i]);
    }
    unsigned long words = 0;
    for (int i = 0; i < WORKERS; i++) {
        pthread_join(threads[i], NULL);
        words += tallies[i].words;
    }
    printf("%lu\n", words);
    free(tallies);
}
