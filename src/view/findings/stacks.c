#include "view/findings/stacks.h"

#include "findings/location.h"

#include <math.h>

static void visit_access(const struct finding *finding, const struct finding_access *access,
                         stack_visitor *visit, void *context)
{
    for (size_t i = 0; i < access->stack_count; i++) {
        const struct finding_stack *stack = &access->stacks[i];
        if (stack->samples || stack->cost)
            visit(&(struct weighted_stack){ finding, access, stack->frames, stack->frame_count,
                                            stack->samples, stack->cost },
                  context);
    }
}

/* The time of waiters that are not listed has no frames. */
static void visit_waiters(const struct finding *finding, stack_visitor *visit, void *context)
{
    const struct finding_lock *lock = &finding->lock;
    uint64_t given = 0;
    double percent = 0;
    for (size_t i = 0; i <= lock->waiters.count; i++) {
        const struct lock_party *party =
            i < lock->waiters.count ? &lock->waiters.items[i] : &(struct lock_party){ .percent = 100 };
        percent += party->percent;
        uint64_t upto = percent > 99.999 ? lock->wait : (uint64_t)llround((double)lock->wait * percent / 100);
        if (upto > given)
            visit(&(struct weighted_stack){ finding, NULL, party->frames, party->frame_count,
                                            .asleep = upto - given },
                  context);
        given = upto;
    }
}

void stacks_visit(const struct explanation *explanation, stack_visitor *visit, void *context)
{
    for (size_t i = 0; i < explanation->finding_count; i++) {
        const struct finding *finding = &explanation->findings[i];
        for (size_t j = 0; j < finding->access_count; j++)
            visit_access(finding, &finding->accesses[j], visit, context);
        visit_waiters(finding, visit, context);
    }
}

const char *stacks_object_name(const struct finding *finding)
{
    return finding->object.name ?: finding->object.type ?: object_kind_labels[finding->object.kind].key;
}

char *stacks_frame_name(const struct location *frame)
{
    return frame->function ? xstrdup(frame->function) : location_describe(frame) ?: xstrdup("unknown");
}
