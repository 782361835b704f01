#include "decode/timer/conclude.h"

enum {
    FIRST_PAGE_END = 4096 /* below it are the fields of a null pointer */
};

/* Whether a use is to be believed. If so, it has its whole address. */
static bool settle(const struct timer_history *history, const struct access *sample, struct use *use)
{
    bool believed = use->certainty == ADDRESS_CERTAIN ? true
                    : use->certainty == ADDRESS_AHEAD ? use->op & ACCESS_WRITE
                    : use->certainty == ADDRESS_LOST  ? profile_recall(&history->profile, sample, use)
                                                      : profile_confirms(&history->profile, sample, use);
    if (!believed || !use->thread_relative)
        return believed;
    uint64_t base = thread_pointers_find(&history->thread_pointers, sample->tid);
    use->addr += base;
    return base;
}

static void describe(const struct use *use, bool has_address, struct access *access)
{
    access->ip = use->ip;
    access->addr = has_address ? use->addr : 0;
    access->size = use->size;
    access->op = use->op;
    access->distance = use->distance;
    access->origin = !has_address                                                 ? ORIGIN_LOST_REGISTER
                     : use->certainty == ADDRESS_CERTAIN && !use->thread_relative ? ORIGIN_REGISTERS
                                                                                  : ORIGIN_INFERRED;
    access->may_stall = has_address && use->blame;
    access->spins = use->spins;
    access->conditional = use->certainty == ADDRESS_AHEAD;
    if (use->in_other_function)
        access->chain_length = 0;
}

/* The sampled instruction's use: the certain one, or else the only possible one that is believed. */
static struct use *own_use(struct timer_reading *reading, const bool *believed)
{
    if (reading->origin != ORIGIN_UNKNOWN_INSTRUCTION)
        return reading->origin == ORIGIN_REGISTERS ? reading->uses : NULL;
    struct use *own = NULL;
    for (unsigned i = 0; i < reading->count; i++) {
        if (!believed[i] || reading->uses[i].distance)
            continue;
        if (own)
            return NULL;
        own = &reading->uses[i];
    }
    return own;
}

/* A walk along a list has lost the node that it waited for, but has loaded the next. Over many samples, those
 * are the same nodes. */
static bool take_next_node(const struct timer_reading *reading, struct use *lost)
{
    for (const struct use *next = reading->uses; next < reading->uses + reading->count; next++) {
        if (next->ip != lost->ip || next->certainty != ADDRESS_AHEAD || next->addr < FIRST_PAGE_END)
            continue;
        lost->addr = next->addr;
        return true;
    }
    return false;
}

static void add_nearby(const struct access *sample, const struct use *use, struct access *nearby)
{
    *nearby = *sample;
    nearby->nearby = true;
    nearby->cost = nearby->period = 0;
    describe(use, true, nearby);
}

/* They come nearly in order. */
static void sort_by_blame(struct use *uses, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        for (struct use *use = uses + i; use > uses && use[-1].blame < use->blame; use--) {
            struct use likelier = *use;
            *use = use[-1];
            use[-1] = likelier;
        }
    }
}

size_t timer_conclude(const struct timer_history *history, struct timer_reading *reading,
                      struct access *accesses)
{
    bool believed[MAX_USES] = { 0 };
    sort_by_blame(reading->uses, reading->count);
    for (unsigned i = 0; i < reading->count; i++)
        believed[i] = settle(history, accesses, &reading->uses[i]);
    struct use *own = own_use(reading, believed);
    size_t count = 1;
    for (unsigned i = 0; i < reading->count; i++)
        if (believed[i] && &reading->uses[i] != own && !reading->uses[i].on_stack)
            add_nearby(accesses, &reading->uses[i], &accesses[count++]);
    accesses[0].ip = reading->ip;
    accesses[0].origin = reading->origin;
    if (own)
        describe(own, believed[own - reading->uses] || take_next_node(reading, own), accesses);
    return count;
}
