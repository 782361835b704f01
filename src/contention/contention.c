/* Applies the rule of overlap.h to a line, and sums up its contended touches. */
#include "contention/evidence.h"
#include "contention/overlap.h"

enum {
    /* The timer samples each thread at one rate. Hardware samples loads and stores at rates of their own. */
    TIMER_REACH = 12,
    HARDWARE_REACH = 64,
};

/* The least share of the evidence that is a real part of it. */
#define REAL_PART 0.2

/* Collects touches into uses: those of one sample make one. */
struct timed_uses {
    struct timed_use *items;
    size_t count;
    uint8_t snoops; /* the flags that stand for a write */
    bool timeless;
};

static void add_use(struct timed_uses *uses, const struct touch *touch, size_t tag)
{
    struct user user = touch_user(touch);
    struct timed_use *use = uses->items + uses->count;
    if (uses->count && !uses->timeless && use[-1].time == touch->time && use[-1].user.actor == user.actor) {
        use--;
    } else {
        *use = (struct timed_use){ .time = touch->time, .tag = tag, .user = user };
        uses->count++;
    }
    use->snoops |= (touch->flags & uses->snoops) != 0;
    use->writes |= touch->op & ACCESS_WRITE || use->snoops;
}

/* The tag after a use's last, when there are `total` touches. */
static size_t use_end(const struct timed_uses *uses, size_t index, size_t total)
{
    return index + 1 < uses->count ? uses->items[index + 1].tag : total;
}

/* A peer snoop says that another core had the line, not that anyone wrote it. */
static uint8_t telling_snoops(const struct sampler *sampler, const struct suspect *suspect)
{
    for (size_t i = 0; i < suspect->touch_count; i++)
        if (suspect->touches[i].op & ACCESS_WRITE)
            return TOUCH_SNOOP;
    return sampler->has_stores ? TOUCH_HITM : TOUCH_SNOOP;
}

void weight_add_touch(struct weight *weight, const struct touch *touch)
{
    weight->touches++;
    weight->samples += (touch->flags & TOUCH_CHARGED) != 0;
    weight->cost += touch->cost;
}

static void sum_up(struct suspect *suspect)
{
    struct judgement *judgement = &suspect->judgement;
    for (const struct touch *touch = suspect->touches; touch < suspect->touches + suspect->touch_count;
         touch++) {
        if (!(touch->flags & TOUCH_CONTENDED))
            continue;
        weight_add_touch(&judgement->total, touch);
        weight_add_touch(&judgement->by_sharing[touch->sharing], touch);
        judgement->snoops += (touch->flags & TOUCH_SNOOP) != 0;
        judgement->remote_snoops += (touch->flags & TOUCH_REMOTE) != 0;
        judgement->inferred_cost += touch->flags & TOUCH_INFERRED ? touch->cost : 0;
        judgement->stores += touch->op == ACCESS_WRITE;
    }
}

void contention_judge(const struct evidence *evidence, struct suspect *suspect)
{
    const struct sampler *sampler = &evidence->trace->sampler;
    size_t count = suspect->touch_count;
    ordering_finish(suspect);
    struct overlap_rule rule = { sampler->cost_is_time ? TIMER_REACH : HARDWARE_REACH, evidence->near,
                                 !sampler->has_times };
    AUTO_FREE struct timed_use *room = xreallocarray(NULL, count, sizeof *room);
    struct timed_uses uses = { room, 0, telling_snoops(sampler, suspect), rule.timeless };
    for (size_t i = 0; i < count; i++)
        add_use(&uses, &suspect->touches[i], i);
    suspect->judgement.overlap = overlap_mark(uses.items, uses.count, rule);
    if (!suspect->judgement.overlap.visits)
        return;
    for (size_t i = 0; i < uses.count; i++)
        for (size_t at = room[i].tag; room[i].contended && at < use_end(&uses, i, count); at++)
            suspect->touches[at].flags |= TOUCH_CONTENDED;
    sharing_judge(sampler, suspect);
    sum_up(suspect);
}

void weight_add(struct weight *sum, struct weight part)
{
    sum->touches += part.touches;
    sum->samples += part.samples;
    sum->cost += part.cost;
}

void judgement_add(struct judgement *sum, const struct judgement *part)
{
    weight_add(&sum->total, part->total);
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        weight_add(&sum->by_sharing[verdict], part->by_sharing[verdict]);
    overlap_add(&sum->overlap, part->overlap);
    sum->snoops += part->snoops;
    sum->remote_snoops += part->remote_snoops;
    sum->inferred_cost += part->inferred_cost;
    sum->stores += part->stores;
}

double weight_share(struct weight part, struct weight whole)
{
    double of_touches = whole.touches ? (double)part.touches / (double)whole.touches : 0;
    return whole.cost ? (of_touches + (double)part.cost / (double)whole.cost) / 2 : of_touches;
}

enum verdict verdict_of(const struct weight by_sharing[VERDICT_COUNT], double *false_share)
{
    struct weight whole = { 0 };
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        weight_add(&whole, by_sharing[verdict]);
    double both = weight_share(by_sharing[VERDICT_MIXED], whole);
    double falsely = weight_share(by_sharing[VERDICT_FALSE_SHARING], whole) + both / 2;
    double decided = falsely + weight_share(by_sharing[VERDICT_TRUE_SHARING], whole) + both / 2;
    double share = decided > 0 ? falsely / decided : 0;
    if (false_share)
        *false_share = share;
    if (decided < 0.5)
        return VERDICT_UNKNOWN;
    return share < REAL_PART       ? VERDICT_TRUE_SHARING
           : share > 1 - REAL_PART ? VERDICT_FALSE_SHARING
                                   : VERDICT_MIXED;
}
