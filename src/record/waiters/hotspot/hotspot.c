/* Java threads that wait for a monitor or park on a lock. One of the kernel's threads is asked about when it
 * is polled. Virtual threads that have left their carrier are surveyed. */
#include "record/waiters/hotspot/names.h"
#include "record/waiters/hotspot/threads.h"
#include "record/waiters/provider.h"

#include <stdio.h>

enum {
    READS_PER_LOOK = 100000,
    WAITER_WORDS = 8, /* of the JVM's ObjectWaiter, which it does not describe */
};

struct java_process {
    struct java_heap heap;
    struct java_walker walker;
    struct java_threads threads;
    struct java_lock_names names;
};

/* What a thread waits for. */
struct java_wait {
    uint64_t thread, lock;
    uint64_t monitor; /* or 0, if it is parked on `lock` */
    const char *kind; /* NULL if it waits for no lock */
    double weight;
};

static void *open_java(int32_t pid, struct jit_recorder *jit)
{
    struct generator *generator = jit_recorder_generator(jit, pid);
    if (!generator || !generator->hotspot)
        return NULL;
    struct java_process *process = xmalloc(sizeof *process);
    *process =
        (struct java_process){ { generator->hotspot }, { &process->heap, generator }, { &process->heap } };
    return process;
}

static void close_java(void *state)
{
    struct java_process *process = state;
    table_free(&process->names.known);
    java_threads_free(&process->threads);
    java_walker_free(&process->walker);
    java_heap_free(&process->heap);
    free(process);
}

/* False if the JVM has gone. */
static bool begin_look(struct java_process *process, uint64_t time)
{
    struct generator *generator = process->walker.generator;
    process->heap.hotspot = generator->hotspot;
    process->walker.time = time;
    generator->memory.allowance = READS_PER_LOOK;
    memory_refresh(&generator->memory);
    return generator->hotspot;
}

static struct java_wait monitor_wait(struct java_process *process, uint64_t thread, uint64_t monitor)
{
    const struct vm_tables *tables = &process->heap.hotspot->tables;
    uint64_t lock =
        monitor % 8 || !monitor
            ? 0
            : java_heap_handle(&process->heap, monitor + vm_offset(tables, "ObjectMonitor::_object"));
    return (struct java_wait){ thread, lock, monitor,
                               java_heap_class_of(&process->heap, lock)->klass ? "Java monitor" : NULL };
}

static struct java_wait parked_wait(struct java_process *process, uint64_t thread)
{
    uint64_t blocker = java_heap_get(&process->heap, thread, "parkBlocker");
    return (struct java_wait){ thread, blocker, 0, blocker ? java_lock_kind(&process->heap, blocker) : NULL };
}

/* Its word is the one that those who take it write. */
static struct lock_answer answer_of(struct java_process *process, const struct java_wait *wait,
                                    const struct java_stack *stack)
{
    const struct hotspot *hotspot = process->heap.hotspot;
    const struct heap_field *state =
        heap_class_field(java_heap_class_of(&process->heap, wait->lock), "state");
    struct lock_answer answer = {
        .word = wait->monitor ? wait->monitor + vm_offset(&hotspot->tables, "ObjectMonitor::_owner")
                              : wait->lock + (state ? state->offset : 0),
        .generation = wait->monitor ? 0 : hotspot_collections(hotspot) + 1,
        .frame_count = stack->frame_count,
        .waiter = "virtual thread",
    };
    memcpy(answer.frames, stack->frames, sizeof answer.frames);
    return answer;
}

static bool add_waiter(struct java_process *process, const struct java_wait *wait,
                       const struct java_stack *stack, answer_list *answers)
{
    if (stack->awaits_condition || !stack->frame_count)
        return false;
    struct lock_answer answer = answer_of(process, wait, stack);
    java_lock_name(&process->names, &process->walker, stack, wait->lock, wait->monitor, answer.name);
    snprintf(answer.kind, sizeof answer.kind, "%s", wait->kind);
    VEC_PUSH(answers, answer);
    return true;
}

/* What the lock has for its holder: a java.lang.Thread, or in a monitor whatever this JVM keeps there. */
static uint64_t owner_of(struct java_heap *heap, const struct java_wait *wait)
{
    uint64_t slot = wait->monitor + vm_offset(&heap->hotspot->tables, "ObjectMonitor::_owner");
    return wait->monitor ? memory_word(java_heap_memory(heap), slot)
                         : java_heap_get(heap, wait->lock, "exclusiveOwnerThread");
}

/* `drawn` may have the holder of a monitor, if that is a virtual thread without a carrier. */
static void add_holder(struct java_process *process, const struct java_wait *wait, const drawn_threads *drawn,
                       answer_list *answers)
{
    struct java_heap *heap = &process->heap;
    uint64_t owner = owner_of(heap, wait), object = wait->monitor ? 0 : owner;
    uint64_t thread =
        wait->monitor ? java_threads_monitor_holder(&process->threads, wait->monitor, wait->lock)
                      : java_heap_get(heap, java_heap_get(heap, object, "carrierThread") ?: object, "eetop");
    for (size_t i = 0; owner && !thread && !object && i < drawn->count; i++)
        if (java_heap_get(heap, drawn->items[i].object, "tid") == owner)
            object = drawn->items[i].object;
    struct java_stack stack;
    if (thread)
        java_walk_thread(&process->walker, thread, &stack);
    else
        java_walk_virtual_thread(&process->walker, object, &stack);
    struct lock_answer answer = answer_of(process, wait, &stack);
    answer.role = ANSWER_HOLDS;
    answer.tid = java_thread_id(&process->threads, thread);
    answer.flags = thread ? 0 : ANSWER_HAS_NO_THREAD | ANSWER_ASLEEP;
    memory_refresh(java_heap_memory(heap));
    if ((answer.tid > 0 || stack.frame_count) && owner_of(heap, wait) == owner)
        VEC_PUSH(answers, answer);
}

static void ask_java(void *state, const struct sleeper_question *question)
{
    struct java_process *process = state;
    const struct sleep_poll *poll = question->poll;
    uint64_t thread = poll->flags & (POLL_FUTEX | POLL_WOKEN) && begin_look(process, poll->asleep_since)
                          ? java_threads_find(&process->threads, poll->tid)
                          : 0;
    if (!thread)
        return;
    const struct vm_tables *tables = &process->heap.hotspot->tables;
    uint64_t monitor =
        vm_get(tables, thread, "JavaThread::_current_pending_monitor|Thread::_current_pending_monitor");
    uint64_t object = java_thread_object(&process->threads, thread);
    struct java_wait wait = monitor ? monitor_wait(process, object, monitor) : parked_wait(process, object);
    struct java_stack stack;
    if (!wait.kind || !java_walk_thread(&process->walker, thread, &stack) ||
        !add_waiter(process, &wait, &stack, question->answers))
        return;
    question->answers->items[question->answers->count - 1].tid = poll->tid;
    add_holder(process, &wait, &(drawn_threads){ 0 }, question->answers);
}

/* From JDK 24 it leaves its carrier for a monitor too. One of the JVM's own fields then leads to that. */
static struct java_wait blocked_wait(struct java_process *process, uint64_t thread,
                                     const struct heap_class *class)
{
    const struct vm_tables *tables = &process->heap.hotspot->tables;
    for (const struct heap_field *field = class->fields; field < class->fields + class->field_count;
         field++) {
        uint64_t waiter =
            *field->name || field->offset % 8 ? 0 : memory_word(tables->memory, thread + field->offset);
        for (uint64_t i = 0; waiter && i < WAITER_WORDS; i++) {
            struct java_wait wait =
                monitor_wait(process, thread, memory_word(tables->memory, waiter + 8 * i));
            if (wait.kind && (int32_t)vm_get(tables, wait.monitor, "ObjectMonitor::_contentions") > 0)
                return wait;
        }
    }
    return (struct java_wait){ 0 };
}

static struct java_wait virtual_wait(struct java_process *process, uint64_t thread)
{
    struct java_heap *heap = &process->heap;
    const struct heap_class *class = java_heap_class_of(heap, thread);
    if (!heap_class_field(class, "cont") || !heap_class_field(class, "carrierThread") ||
        java_heap_get(heap, thread, "carrierThread"))
        return (struct java_wait){ 0 };
    bool is_blocked = heap_class_field(class, "BLOCKED") &&
                      java_heap_get(heap, thread, "state") == java_heap_static(heap, class, "BLOCKED");
    return is_blocked ? blocked_wait(process, thread, class) : parked_wait(process, thread);
}

static void survey_java(void *state, const struct survey *survey)
{
    struct java_process *process = state;
    if (!begin_look(process, survey->time) || !vm_has(&process->heap.hotspot->tables, "JavaThread::_vthread"))
        return;
    java_threads_update(&process->threads);
    drawn_threads drawn = java_threads_draw_virtual(&process->threads, survey->random);
    VEC(struct java_wait) waits = { 0 };
    VEC_EACH(thread, &drawn) {
        struct java_wait wait = virtual_wait(process, thread->object);
        wait.weight = thread->weight;
        if (wait.kind)
            VEC_PUSH(&waits, wait);
    }
    struct waiter_choice choice = survey_choose(survey, waits.count);
    size_t latest = 0;
    for (uint64_t i = choice.first, last_lock = 0; i < waits.count; i += choice.step) {
        const struct java_wait *wait = &waits.items[i];
        uint64_t weight = (uint64_t)MIN(wait->weight * (double)(survey->interval * choice.step), 0x1p56);
        struct java_stack stack;
        java_walk_virtual_thread(&process->walker, wait->thread, &stack);
        memory_refresh(java_heap_memory(&process->heap));
        if (virtual_wait(process, wait->thread).lock != wait->lock) {
            /* It did wait, but its stack is another by now. */
            if (wait->lock == last_lock)
                survey->answers->items[latest].weight += weight;
        } else if (add_waiter(process, wait, &stack, survey->answers)) {
            latest = survey->answers->count - 1;
            survey->answers->items[latest].flags = ANSWER_HAS_NO_THREAD;
            survey->answers->items[latest].weight = weight;
            if (wait->lock != last_lock)
                add_holder(process, wait, &drawn, survey->answers);
            last_lock = wait->lock;
        }
    }
    VEC_FREE(&waits);
    VEC_FREE(&drawn);
}

const struct waiter_provider hotspot_waiters = { open_java, close_java, true, ask_java, survey_java };
