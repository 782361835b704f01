#include "findings/lock_names.h"

#include "base/text.h"
#include "decode/locks/functions.h"
#include "decode/locks/shapes.h"

static bool has_name_of_lock(const struct finding_stack *stack)
{
    for (const struct location *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++) {
        if (frame->function && lock_function_sounds_like_one(frame->function))
            return true;
        if (frame->role == FRAME_OWN || frame->offset != stack->frames->offset)
            break;
    }
    return false;
}

static bool takes_lock(struct program *program, const struct memory_ref *ref)
{
    uint32_t index;
    struct function *function =
        program->reader.isa && ref->code.image ? program_function(program, ref->code, &index) : NULL;
    return has_name_of_lock(ref->access->stacks) || (function && shape_takes_lock(function, index));
}

static void mark_lock_word(const struct naming *naming, const struct memory_ref *ref)
{
    for (struct memory_ref *same = naming->refs; same < naming->refs + naming->count; same++)
        same->in_lock |= same->access->offset == ref->access->offset;
}

static void find_home_made(const struct naming *naming)
{
    const struct trace *trace = naming->evidence->trace;
    CLEANUP(program_free) struct program program = { { isa_for(target_arch(trace->target)), &trace->code } };
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++) {
        if (ref->access->atomic && !memory_ref_is_lock(ref) && takes_lock(&program, ref))
            mark_lock_word(naming, ref);
    }
    for (const struct memory_ref *ref = naming->all_refs; ref < naming->all_refs + naming->all_count; ref++)
        if (ref->is_futex && !naming->finding->lock.queues)
            mark_lock_word(naming, ref);
}

/* A waiter without a thread has the id 0. */
static void name_waiters(const struct naming *naming)
{
    const struct finding *finding = naming->finding;
    for (struct finding_access *access = finding->accesses;
         access < finding->accesses + finding->access_count; access++) {
        if (!access->thread_count || access->threads->tid)
            continue;
        access->threads->name = finding->lock.waiter;
        access->thread_summary = arena_printf(naming->arena, "%ss", finding->lock.waiter);
    }
}

static const struct memory_ref *heaviest_lock(const struct naming *naming)
{
    const struct memory_ref *best = NULL;
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if (memory_ref_is_lock(ref) && (!best || ref->share > best->share))
            best = ref;
    return best;
}

/* "Account.lock (heap, 64 bytes)" for "Account (heap, 64 bytes)". */
static void title_by_field(const struct naming *naming, const struct memory_ref *ref)
{
    struct finding_object *object = &naming->finding->object;
    const char *field = ref->access->field, *kind = naming->finding->lock.kind;
    AUTO_FREE char *type = text_brief_type(object->type);
    if (!memory_ref_is_own(ref) || strchr("[*0123456789", *field) || !text_starts_with(object->title, type))
        return;
    const char *rest = kind ? arena_printf(naming->arena, " (%s)", kind) : object->title + strlen(type);
    object->title = arena_printf(naming->arena, "%s.%s%s", type, field, rest);
}

void lock_names_give(const struct naming *naming)
{
    struct finding *finding = naming->finding;
    const struct finding_lock *lock = &finding->lock;
    find_home_made(naming);
    if (lock->waiter)
        name_waiters(naming);
    const struct memory_ref *ref = heaviest_lock(naming);
    if (!ref || finding->verdict != VERDICT_TRUE_SHARING)
        return;
    const struct location *code = lock->waiters.count ? &lock->waiters.items->code : memory_ref_own_code(ref);
    const char *taker = code ? code->function : NULL;
    if (lock->name) {
        finding->object.name = lock->name;
        finding->object.title = arena_printf(naming->arena, "%s (%s)", lock->name, lock->kind);
    } else if ((lock->kind || lock->queues) && taker && !ref->is_variable &&
               !(ref->type && memory_ref_is_own(ref))) {
        finding->object.title =
            arena_printf(naming->arena, "the %s that %s takes", lock->kind ?: "lock", taker);
    } else if (!ref->is_variable && ref->type && finding->object.type && ref->access->field) {
        title_by_field(naming, ref);
    }
}
