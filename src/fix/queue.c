#include "fix/queue.h"

#include "base/pattern.h"

bool queue_is_named(const char *type)
{
    AUTO_FREE char *stem = xasprintf("%.*s", (int)strcspn(type, "<["), type);
    return pattern_matches("*@([Qq]ueue|[Dd]eque|[Ff]ifo|FIFO|Ring|[ _:]ring|[Dd]isruptor)*", stem);
}

bool queue_holds(const struct memory_ref *ref)
{
    for (size_t i = 0; ref->type && i < ref->path.count; i++)
        if (ref->path.steps[i].member && queue_is_named(ref->path.steps[i].from->name))
            return true;
    return false;
}

enum pattern queue_advise(struct advice *advice, const char *name, const char *where)
{
    text_printf(&advice->text,
                "threads hand data over through %s%s. That traffic is the job of a queue, and padding cannot "
                "save it. "
                "Hand over more at a time, or give each pair of threads a queue of its own. ",
                name, where);
    return PATTERN_QUEUE;
}
