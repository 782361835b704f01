/* Goroutines that wait for a sync.Mutex or a sync.RWMutex. The runtime keeps them in a table of trees, by the
 * address of the lock's semaphore. A WaitGroup's are there too, and their stacks tell them apart. */
#include "base/clock.h"
#include "base/table.h"
#include "isa/isa.h"
#include "record/waiters/go/binary.h"
#include "record/waiters/go/goroutine.h"
#include "record/waiters/provider.h"

#include <stdio.h>

enum {
    ROOTS = 251,
    ROOT_BYTES = 64, /* on AArch64 twice that, in later releases */
    READS_PER_SURVEY = 50000,
    MOST_LOCKS = 256,
    MOST_QUEUED = 1024, /* that are followed, for one lock */
    HOLDER_WINDOW = 32, /* goroutines that are looked at in one survey */
    NEAR_BYTES = 256,   /* a pointer so far below a lock is taken for one to its struct */
};

/* The words of a sudog, which is one waiter. From Go 1.26 the semaphore's address is there twice. */
enum {
    WAITER_G,
    WAITER_RIGHT,
    WAITER_LEFT,
    WAITER_SEMAPHORE,
    WAITER_NEXT = 8,
    WAITER_WORDS = 10,
};

/* From a semaphore to the word that its waiter has updated last. */
enum {
    TO_MUTEX_STATE = -4,
    TO_READER_COUNT = 4,
    TO_DEPARTING_READERS = 12,
};

struct go_process {
    struct go_binary binary;
    struct process_memory memory;
};

/* The lock with the most waiters. */
struct busiest {
    uint64_t word, count;
    const struct go_function *taker;
};

struct go_survey {
    struct go_process *process;
    const struct survey *survey;
    unsigned locks;
    struct busiest busiest;
    struct table queued; /* the goroutines */
};

static void *open_go(int32_t pid, struct jit_recorder *jit)
{
    struct go_binary binary = { 0 };
    if (!go_binary_read(&binary, pid))
        return NULL;
    struct go_process *process = xmalloc(sizeof *process);
    *process = (struct go_process){ binary, memory_of_process(pid) };
    return process;
}

static void close_go(void *state)
{
    struct go_process *process = state;
    go_binary_free(&process->binary);
    memory_free(&process->memory);
    free(process);
}

/* Only what is known to be an address of code is kept. */
static struct lock_answer answer_of(const struct go_process *process, const struct goroutine *goroutine)
{
    struct lock_answer answer = { .tid = goroutine->tid,
                                  .flags = goroutine->tid ? 0 : ANSWER_HAS_NO_THREAD,
                                  .waiter = "goroutine" };
    for (uint32_t i = 0; i < goroutine->frame_count && go_binary_caller(&process->binary, goroutine->pcs[i]);
         i++)
        answer.frames[answer.frame_count++] = goroutine->pcs[i];
    return answer;
}

static enum go_function_kind kind_at(const struct go_process *process, const struct lock_answer *answer,
                                     size_t frame)
{
    return frame < answer->frame_count ? go_binary_caller(&process->binary, answer->frames[frame])->kind
                                       : GO_OTHER;
}

/* False unless it waits for a lock. `taker` is the function that asked for it. */
static bool read_waiter(const struct go_survey *look, uint64_t g, uint64_t semaphore,
                        struct lock_answer *answer, const struct go_function **taker)
{
    struct go_process *process = look->process;
    struct goroutine goroutine;
    goroutine_read(&process->memory, g, &goroutine);
    *answer = answer_of(process, &goroutine);
    size_t frame = 0;
    while (frame < answer->frame_count && kind_at(process, answer, frame) != GO_AWAITS_LOCK)
        frame++;
    enum go_function_kind kind = kind_at(process, answer, ++frame);
    size_t outside = frame;
    while (kind_at(process, answer, outside))
        outside++;
    if (outside >= answer->frame_count)
        return false;
    *taker = go_binary_caller(&process->binary, answer->frames[outside]);
    answer->word = semaphore + (uint64_t)(kind == GO_MUTEX_LOCK      ? TO_MUTEX_STATE
                                          : kind == GO_RW_MUTEX_LOCK ? TO_DEPARTING_READERS
                                                                     : TO_READER_COUNT);
    snprintf(answer->kind, sizeof answer->kind, "%s",
             kind == GO_MUTEX_LOCK && outside == frame + 1 ? "sync.Mutex" : "sync.RWMutex");
    if (kind != GO_MUTEX_LOCK)
        return true;
    /* The mutex notes when the wait began, to tell whether it starves. One that began after the survey did
     * may be the recorder's own doing. */
    int64_t began = (int64_t)goroutine_nearest_word(&process->memory, &goroutine, frame,
                                                    (uint64_t)clock_now_ns(CLOCK_MONOTONIC));
    answer->age = began > look->survey->began / 2 ? (uint64_t)MAX(look->survey->began - began, 0) : 0;
    return began <= look->survey->began;
}

/* `count` is that of all the waiters in its tree. */
static void survey_queue(struct go_survey *look, const uint64_t *first, uint64_t count)
{
    uint64_t semaphore = first[WAITER_SEMAPHORE], queue[MOST_QUEUED] = { first[WAITER_G] };
    size_t link = WAITER_NEXT + (first[WAITER_SEMAPHORE + 1] == semaphore), length = 1;
    uint64_t waiter[WAITER_WORDS];
    for (uint64_t next = first[link]; length < MIN(count, (uint64_t)MOST_QUEUED) &&
                                      memory_read(&look->process->memory, next, waiter, sizeof waiter) &&
                                      waiter[WAITER_SEMAPHORE] == semaphore;
         next = waiter[link])
        queue[length++] = waiter[WAITER_G];
    for (size_t i = 0; i < length; i++)
        table_add_word(&look->queued, queue[i]);
    count = length == MOST_QUEUED ? count : length;
    struct waiter_choice choice = survey_choose(look->survey, length);
    for (size_t i = choice.first; i < length; i += choice.step) {
        struct lock_answer answer;
        const struct go_function *taker;
        if (!read_waiter(look, queue[i], semaphore, &answer, &taker))
            continue;
        answer.weight = look->survey->interval * choice.step * count / length;
        VEC_PUSH(look->survey->answers, answer);
        if (count > look->busiest.count)
            look->busiest = (struct busiest){ answer.word, count, taker };
    }
}

static void survey_tree(struct go_survey *look, uint64_t node, uint64_t position, uint64_t count)
{
    uint64_t waiter[WAITER_WORDS];
    if (look->locks == MOST_LOCKS || !memory_read(&look->process->memory, node, waiter, sizeof waiter))
        return;
    uint64_t root = (waiter[WAITER_SEMAPHORE] >> 3) % ROOTS * ROOT_BYTES;
    if (position != root && position != 2 * root)
        return;
    look->locks++;
    survey_queue(look, waiter, count);
    survey_tree(look, waiter[WAITER_LEFT], position, count);
    survey_tree(look, waiter[WAITER_RIGHT], position, count);
}

/* A mutex does not name its holder. These are the goroutines that may be it. */
static void survey_holder(const struct go_survey *look, uint64_t g)
{
    struct go_process *process = look->process;
    struct goroutine goroutine;
    if (TABLE_FIND(&look->queued, struct table_word, &g))
        return;
    goroutine_read(&process->memory, g, &goroutine);
    struct lock_answer answer = answer_of(process, &goroutine);
    uint64_t word = look->busiest.word;
    for (size_t i = 0; i < answer.frame_count; i++) {
        bool is_likely = go_binary_caller(&process->binary, answer.frames[i]) == look->busiest.taker ||
                         word - goroutine_nearest_word(&process->memory, &goroutine, i, word) < NEAR_BYTES;
        answer.likely_frames |= (uint64_t)is_likely << i;
    }
    answer.role = ANSWER_MAY_HOLD;
    answer.word = word;
    answer.flags |= goroutine.state == GOROUTINE_ASLEEP     ? ANSWER_ASLEEP
                    : goroutine.state == GOROUTINE_RUNNABLE ? ANSWER_PREEMPTED
                                                            : 0;
    if (answer.likely_frames || answer.tid)
        VEC_PUSH(look->survey->answers, answer);
}

static void survey_go(void *state, const struct survey *survey)
{
    struct go_process *process = state;
    struct process_memory *memory = &process->memory;
    struct go_survey look = { process, survey };
    memory->allowance = READS_PER_SURVEY;
    memory_refresh(memory);
    struct {
        uint64_t lock, tree;
        uint32_t count;
        uint8_t padding[ROOT_BYTES - 20];
    } roots[ROOTS * (HOST_ARCH == ARCH_AARCH64 ? 2 : 1)];
    memory_read(memory, process->binary.semaphores, roots, sizeof roots);
    for (size_t i = 0; i < ARRAY_SIZE(roots); i++)
        if (roots[i].tree && roots[i].count)
            survey_tree(&look, roots[i].tree, i * ROOT_BYTES, MIN(roots[i].count, 1U << 24));
    uint64_t count = look.busiest.count ? memory_word(memory, process->binary.goroutine_count) : 0;
    uint64_t all = memory_word(memory, process->binary.goroutines);
    for (uint64_t i = 0; i < MIN(count, (uint64_t)HOLDER_WINDOW); i++)
        survey_holder(&look, memory_word(memory, all + 8 * ((survey->random / 2 + i) % count)));
    table_free(&look.queued);
}

const struct waiter_provider go_waiters = { open_go, close_go, .survey = survey_go };
