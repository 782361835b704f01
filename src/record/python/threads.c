#include "record/python/threads.h"

#include "base/pattern.h"
#include "record/host/tasks.h"
#include "record/python/members.h"

enum {
    MOST_THREADS = 1 << 12,
    MOST_INTERPRETERS = 64,
    MOST_DEPTH = 128,
    MOST_FRAMES = 1 << 18,
    FIRST_OWNER_WITHOUT_CODE = 3, /* such a frame only marks where C called Python */
};

struct thread_state {
    uint64_t key; /* the thread's own id */
    uint64_t address;
};

struct logged_frame {
    struct jit_scope key;
};

void python_threads_free(struct python_threads *threads)
{
    python_codes_free(&threads->codes);
    table_free(&threads->known);
    table_free(&threads->states);
}

/* A thread may have a state in several interpreters. The one with a frame counts. */
size_t python_threads_count(struct python_threads *threads)
{
    const struct python_runtime *runtime = threads->codes.runtime;
    if (threads->are_listed)
        return threads->states.count;
    threads->are_listed = true;
    table_free(&threads->states);
    uint64_t interpreter = python_field(runtime, runtime->address, PY_INTERPRETERS);
    for (unsigned interpreters = 0, count = 0; interpreter && interpreters < MOST_INTERPRETERS;
         interpreters++) {
        uint64_t state = python_field(runtime, interpreter, PY_INTERPRETER_THREADS);
        for (; state && count < MOST_THREADS; state = python_field(runtime, state, PY_THREAD_NEXT), count++) {
            uint64_t id = python_field(runtime, state, PY_THREAD_ID);
            struct thread_state *known = TABLE_GET(&threads->states, struct thread_state, &id);
            if (!known->address || !python_field(runtime, known->address, PY_THREAD_FRAME))
                known->address = state;
        }
        interpreter = python_field(runtime, interpreter, PY_INTERPRETER_NEXT);
    }
    return threads->states.count;
}

static struct python_thread *find_thread(struct python_threads *threads, int32_t tid)
{
    uint64_t key = (uint32_t)tid;
    if (threads->known.count == MOST_THREADS && !TABLE_FIND(&threads->known, struct python_thread, &key))
        table_free(&threads->known);
    struct python_thread *thread = TABLE_GET(&threads->known, struct python_thread, &key);
    thread->own_id = thread->own_id ?: task_status(tid, "NSpid");
    uint64_t id = (uint32_t)(thread->own_id > 0 ? thread->own_id : tid);
    if (thread->depth && python_field(threads->codes.runtime, thread->state, PY_THREAD_ID) == id)
        return thread;
    python_threads_count(threads);
    const struct thread_state *state = TABLE_FIND(&threads->states, struct thread_state, &id);
    thread->state = state ? state->address : 0;
    return thread;
}

/* 0 once the log has too many. */
static uint32_t log_frame(struct python_threads *threads, uint32_t caller, struct python_position position)
{
    struct jit_scope scope = { caller, position.code->name, position.code->file, position.line };
    const struct logged_frame *frame = TABLE_FIND(threads->frames, struct logged_frame, &scope);
    if (!frame && threads->frames->count < MOST_FRAMES) {
        frame = TABLE_GET(threads->frames, struct logged_frame, &scope);
        jit_log_add(threads->codes.log, JIT_SCRIPT_FRAME, &scope, sizeof scope, NULL, 0);
    }
    return frame ? (uint32_t)TABLE_INDEX(threads->frames, frame) + 1 : 0;
}

/* A thread that was given no name is called "Thread-1 (work)", after the function that it runs. */
static void log_name(struct python_threads *threads, struct python_thread *thread, uint64_t frame,
                     uint64_t time)
{
    struct python_runtime *runtime = threads->codes.runtime;
    char name[PY_TEXT_SIZE];
    uint64_t object = python_untagged(python_field(runtime, frame, PY_FRAME_LOCALS));
    if (!*python_string(runtime, python_attribute(runtime, object, "_name"), name))
        return;
    if (pattern_matches_name("Thread-+([0-9]) [(]*[)]", name))
        name[strcspn(name, " ")] = '\0';
    struct jit_script_thread record = { time, (int32_t)thread->key, jit_log_name(threads->codes.log, name) };
    if (record.name != thread->name)
        jit_log_add(threads->codes.log, JIT_SCRIPT_THREAD, &record, sizeof record, NULL, 0);
    thread->name = record.name;
}

struct python_thread *python_threads_poll(struct python_threads *threads, int32_t tid, uint64_t time)
{
    struct python_codes *codes = &threads->codes;
    const struct python_runtime *runtime = codes->runtime;
    struct python_thread *thread = find_thread(threads, tid);
    uint32_t lines[PY_KEPT_FRAMES];
    uint64_t frame = thread->state ? python_field(runtime, thread->state, PY_THREAD_FRAME) : 0;
    thread->depth = thread->frame = thread->role = 0;
    for (unsigned step = 0; frame && step < (thread->name ? PY_KEPT_FRAMES : MOST_DEPTH);
         step++, frame = python_field(runtime, frame, PY_FRAME_PREVIOUS)) {
        if ((uint8_t)python_field(runtime, frame, PY_FRAME_OWNER) >= FIRST_OWNER_WITHOUT_CODE)
            continue;
        struct python_position position =
            python_codes_read(codes, python_untagged(python_field(runtime, frame, PY_FRAME_CODE)),
                              python_field(runtime, frame, PY_FRAME_INSTRUCTION));
        if (!position.code)
            continue;
        if (position.code->role == PY_STARTS_THREAD && !thread->name)
            log_name(threads, thread, frame, time);
        if (thread->depth == PY_KEPT_FRAMES)
            continue;
        thread->role = thread->depth ? thread->role : position.code->role;
        lines[thread->depth] = position.line;
        thread->frames[thread->depth++] =
            (struct polled_frame){ frame, position.code->key, .is_own = position.code->role == PY_OWN_CODE };
    }
    for (size_t i = thread->depth; i-- > 0;) {
        struct python_code *code = TABLE_GET(&codes->known, struct python_code, &thread->frames[i].code);
        code->caller = thread->frames[i].caller = thread->frame;
        thread->frame = log_frame(threads, thread->frame, (struct python_position){ code, lines[i] });
    }
    return thread;
}

int32_t python_threads_id(const struct python_threads *threads, uint64_t state)
{
    int32_t tid = 0; /* the latest, since a state's memory is used again */
    TABLE_EACH(const struct python_thread, thread, &threads->known)
        tid = thread->state == state ? (int32_t)thread->key : tid;
    return tid;
}

uint32_t python_threads_frame_at(struct python_threads *threads, int32_t tid, uint64_t next_instruction)
{
    struct python_position position = python_codes_find(&threads->codes, next_instruction - 2);
    if (next_instruction % 2 || !position.code)
        return 0;
    const struct python_thread *thread =
        TABLE_FIND(&threads->known, struct python_thread, &(uint64_t){ (uint32_t)tid });
    for (size_t i = 0; thread && i < thread->depth; i++)
        if (thread->frames[i].code == position.code->key)
            return log_frame(threads, thread->frames[i].caller, position);
    return log_frame(threads, position.code->caller, position);
}
