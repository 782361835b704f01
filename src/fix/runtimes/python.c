/* Advice for Python. */
#include "findings/runtimes/python.h"
#include "findings/frames.h"
#include "fix/locks.h"
#include "fix/runtimes/languages.h"

#define FOR_EACH_THREAD "make it in the thread's own function, or keep it in a threading.local"

enum {
    BORROWS_LOCALS = 0x030e0000 /* from this version on, to read a local variable counts no reference */
};

static enum pattern advise_count(struct advice *advice, const struct managed *managed, const char *name)
{
    const struct script_object *object = managed->object;
    text_printf(&advice->text,
                "threads share %s%s, and each use writes the reference count, even one that only reads. ",
                name, managed->object_count > 1 ? " and the others above" : "");
    if (!object->path || object->name || object->flags & JIT_SCRIPT_IMPORTED) {
        text_printf(&advice->text, "If it is yours, build one for each thread: " FOR_EACH_THREAD
                                   ". If it is a library's, make "
                                   "fewer calls, with a batch of work in each, or use processes. ");
        if (object->path && !object->owner && object->version >= BORROWS_LOCALS)
            text_printf(&advice->text, "It also helps to give it a local name before the loop. ");
        return PATTERN_REFERENCE_COUNT;
    }
    text_printf(&advice->text, "Build one for each thread: " FOR_EACH_THREAD ". ");
    if (object->version >= BORROWS_LOCALS && !(object->flags & JIT_SCRIPT_LOCAL) && !object->owner)
        text_printf(&advice->text,
                    "Or give it a local name before the loop, whose uses are mostly not counted. ");
    else
        text_printf(&advice->text, "Or take what the loop needs from it into local names, before the loop. ");
    return PATTERN_REFERENCE_COUNT;
}

static enum pattern advise_lock(struct advice *advice, const struct managed *managed, const char *name)
{
    const struct script_object *object = managed->object;
    if (object->flags & JIT_SCRIPT_LOCK && !object->owner) {
        text_printf(&advice->text, "threads wait for %s", name);
        const struct finding_lock *lock = &advice->naming->finding->lock;
        const struct lock_party *holder = locks_main_holder(lock);
        if (lock->cause == LOCK_HELD_LONG)
            text_printf(&advice->text, ", which is held too long%s. Do the work before taking it, or after. ",
                        phrase_code(advice, holder ? &holder->code : NULL));
        else
            text_printf(
                &advice->text,
                ". Take it less often: gather results in local names, and add them once for each batch. ");
    } else if (strstr(object->type, "lru_cache")) {
        text_printf(
            &advice->text,
            "every call of %s takes the cache's lock, even for a hit. Give each thread a cache of its own: "
            "apply lru_cache in the thread's own function. ",
            name);
    } else {
        text_printf(&advice->text,
                    "threads take turns at %s%s. Give each thread its own: " FOR_EACH_THREAD ". If they must "
                    "share it, use it once for a batch of work. ",
                    object->flags & JIT_SCRIPT_LOCK ? "" : "the lock that Python keeps in ", name);
    }
    return PATTERN_LOCK;
}

/* `gil` is NULL if the interpreter could not be read. */
static enum pattern advise_gil(struct advice *advice, const struct script_object *gil)
{
    const struct lock_party *holder = gil ? locks_main_holder(&advice->naming->finding->lock) : NULL;
    text_printf(&advice->text, "only the thread that holds the GIL runs Python%s%s. ",
                holder ? ", and while others waited it was mostly" : "",
                phrase_code(advice, holder ? &holder->code : NULL));
    if (gil && gil->flags & JIT_SCRIPT_FREE_THREADED)
        text_printf(
            &advice->text,
            "This build can run without it, but PYTHON_GIL=1, -X gil=1 or an extension turned it back on; "
            "Python's warning at the import names the extension. Update that, or use processes. ");
    else
        text_printf(&advice->text, "Do that work in processes, or run a free-threaded build of Python. ");
    return PATTERN_LOCK;
}

static enum pattern advise(struct advice *advice, const struct managed *managed)
{
    const struct unit_subject *subject = advice->naming->heaviest->unit.subject;
    if (managed->is_gil)
        return advise_gil(advice, managed->object);
    if (!subject) {
        text_printf(
            &advice->text,
            advice->naming->finding->object.kind == OBJECT_GLOBAL
                ? "all threads share this part of the interpreter, whichever objects they use. Do what the "
                  "lines above do less often, or use processes. "
                : "this is the memory of objects that pass between threads, or the table of a shared dict "
                  "or list. Let each thread keep to objects that it made, and hand over results in "
                  "batches. ");
        return PATTERN_RUNTIME;
    }
    const char *name = python_phrase(advice->naming->arena, managed->object, "`");
    switch (subject->kind) {
    case SUBJECT_COUNT:
        return advise_count(advice, managed, name);
    case SUBJECT_LOCK:
        return advise_lock(advice, managed, name);
    case SUBJECT_DATA:
        text_printf(
            &advice->text,
            "threads change %s while others use it. Let each work on its own, and combine the results once "
            "for each batch. ",
            name);
        return PATTERN_COUNTER;
    default:
        text_printf(
            &advice->text,
            "each thread uses objects of its own, but they share a line, as objects do that one thread made. "
            "Make each in the thread that uses it. ");
        return PATTERN_BLOCKS;
    }
}

static void say_polled(struct advice *advice, const struct managed *managed)
{
    const struct finding *finding = advice->naming->finding;
    double polled = 0;
    for (const struct finding_access *access = finding->accesses;
         access < finding->accesses + finding->access_count; access++)
        for (const struct finding_stack *stack = access->stacks; stack < access->stacks + access->stack_count;
             stack++) {
            size_t own = frames_first_own(stack->frames, stack->frame_count);
            polled += own < stack->frame_count && stack->frames[own].inferred ? (double)stack->cost : 0;
        }
    if (polled > (double)finding->cost / 10 && finding->cost_percent > finding->wait_percent / 10)
        text_printf(
            &advice->more,
            "For %.0f%% of the cost the Python line is inferred, from polls or from traces on the stack, "
            "and may be one nearby. ",
            100 * polled / (double)finding->cost);
}

const struct language_advice python_advice = { advise, .more = say_polled };
