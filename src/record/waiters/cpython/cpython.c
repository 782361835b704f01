/* Threads that sleep in CPython: for the GIL, on a lock, or until another lets all go on.
 *
 * A thread that is parked sleeps on a semaphore in its own entry of the parking lot, and just before that the
 * entry says which address it waits for, and holds an argument that only events lack. */
#include "record/python/pythons.h"
#include "record/waiters/provider.h"

#include <stdio.h>

enum {
    ENTRY_ARGUMENT = -16,
    ENTRY_ADDRESS = -8,
    OBJECT_MUTEX = 10,
    OBJECT_REACH = 128,
    GIL_BYTES = 208, /* to the end of its two conditions and their mutexes */
    GIL_HOLDER_TO_LOCKED = 8,
    STACK_BYTES = 4096, /* an entry lies within so many of the stack pointer */
};

struct python_waiters {
    struct pythons *pythons;
    int32_t pid;
};

static void *open_process(int32_t pid, struct jit_recorder *jit)
{
    if (!jit || !pythons_find(jit_recorder_pythons(jit), pid))
        return NULL;
    struct python_waiters *state = xmalloc(sizeof *state);
    *state = (struct python_waiters){ jit_recorder_pythons(jit), pid };
    return state;
}

static void answer(const struct sleeper_question *question, enum answer_role role, uint64_t word,
                   const char *kind, const struct python_thread *thread)
{
    struct lock_answer added = { .word = word,
                                 .tid = (int32_t)thread->key,
                                 .role = role,
                                 .frame_count = thread->frame != 0,
                                 .frames = { ANSWER_SCRIPT | thread->frame } };
    snprintf(added.kind, sizeof added.kind, "%s", kind);
    VEC_PUSH(question->answers, added);
}

static bool ask_gil(struct python_process *process, const struct sleeper_question *question,
                    const struct python_thread *thread)
{
    const struct python_runtime *runtime = &process->runtime;
    uint64_t gil = python_field(runtime, python_field(runtime, thread->state, PY_THREAD_INTERPRETER),
                                PY_INTERPRETER_GIL);
    if (question->poll->word - gil >= GIL_BYTES)
        return false;
    python_objects_add_gil(&process->objects, gil, GIL_BYTES, question->poll->asleep_since);
    answer(question, ANSWER_WAITS, gil, "GIL", thread);
    uint64_t field =
        gil - runtime->offsets[PY_INTERPRETER_OWN_GIL] + runtime->offsets[PY_INTERPRETER_GIL_HOLDER];
    int32_t holder = python_threads_id(&process->threads, memory_word(runtime->memory, field));
    if (holder && holder != question->poll->tid &&
        memory_number(runtime->memory, field + GIL_HOLDER_TO_LOCKED, 4) == 1)
        answer(question, ANSWER_HOLDS, gil, "",
               python_threads_poll(&process->threads, holder, question->poll->asleep_since));
    return true;
}

/* Any object has a mutex of its own. Whatever else a thread parks on in one that is no lock, as in a queue,
 * is a signal. */
static void ask_parking_lot(struct python_process *process, const struct sleeper_question *question,
                            const struct python_thread *thread)
{
    struct python_runtime *runtime = &process->runtime;
    const struct sleep_poll *poll = question->poll;
    uint64_t address = memory_word(runtime->memory, poll->word + ENTRY_ADDRESS);
    if (address - thread->state < runtime->offsets[PY_THREAD_SIZE]) {
        answer(question, ANSWER_PAUSED, address, "", thread);
        return;
    }
    uint64_t argument = memory_word(runtime->memory, poll->word + ENTRY_ARGUMENT);
    if (argument - poll->stack_pointer >= STACK_BYTES ||
        !memory_read(runtime->memory, address, &(uint8_t){ 0 }, 1))
        return;
    struct python_object object = python_object_around(runtime, address, OBJECT_REACH);
    bool is_own_mutex = runtime->is_free_threaded && address - object.address == OBJECT_MUTEX;
    if (object.address && !is_own_mutex && (object.type.form != PY_LOCK || thread->role == PY_AWAITS_WORK))
        return;
    if (object.address)
        python_objects_add(&process->objects, &object, poll->asleep_since);
    answer(question, ANSWER_WAITS, address, "PyMutex", thread);
}

static void ask(void *context, const struct sleeper_question *question)
{
    const struct python_waiters *state = context;
    const struct sleep_poll *poll = question->poll;
    struct python_process *process = pythons_find(state->pythons, state->pid);
    if (!process || !question->call)
        return;
    python_process_refresh(process);
    if (process->threads.states.count <= 1 && python_threads_count(&process->threads) <= 1)
        return;
    struct python_thread thread = *python_threads_poll(&process->threads, poll->tid, poll->asleep_since);
    if (!(poll->flags & POLL_REPEATED))
        python_process_log_sight(process,
                                 (struct jit_script_sight){ poll->asleep_since, poll->tid, thread.frame });
    if (!thread.state || !(poll->flags & POLL_FUTEX) || ask_gil(process, question, &thread))
        return;
    if (poll->word - poll->stack_pointer < STACK_BYTES)
        ask_parking_lot(process, question, &thread);
    else if (python_objects_is_semaphore(&process->objects, poll->word) && thread.role != PY_AWAITS_WORK)
        answer(question, ANSWER_WAITS, poll->word, "RLock", &thread);
}

const struct waiter_provider cpython_waiters = { open_process, free, .may_come_later = true, .ask = ask };
