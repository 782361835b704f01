#include "contention/judgement.h"

/* False or true sharing is worth a word if it is this part of a finding. False sharing is cheap to mend, so
 * it also is if it is this part of the run. */
#define PART_OF_FINDING 0.2
#define PART_OF_RUN 0.05

void weight_add(struct weight *sum, struct weight part)
{
    sum->samples += part.samples;
    sum->cost += part.cost;
    sum->touches += part.touches;
    sum->false_cost += part.false_cost;
    sum->known_cost += part.known_cost;
    sum->false_touches += part.false_touches;
    sum->known_touches += part.known_touches;
}

void weight_add_touch(struct weight *weight, const struct touch *touch)
{
    double known = touch->false_part >= 0, falsely = known * touch->false_part;
    double cost = (double)touch->cost, touches = touch->share * (double)(UINT64_C(1) << touch->shift);
    weight_add(weight, (struct weight){ touch->samples, touch->cost, touches, falsely * cost, known * cost,
                                        falsely * touches, known * touches });
}

double weight_share(struct weight part, struct weight whole)
{
    double of_touches = whole.touches > 0 ? part.touches / whole.touches : 0;
    return whole.cost ? (of_touches + (double)part.cost / (double)whole.cost) / 2 : of_touches;
}

double weight_false_share(struct weight weight)
{
    return weight.known_cost > 0      ? weight.false_cost / weight.known_cost
           : weight.known_touches > 0 ? weight.false_touches / weight.known_touches
                                      : 0;
}

enum verdict weight_verdict(struct weight weight, uint64_t run_cost)
{
    if (weight.cost ? 2 * weight.known_cost < (double)weight.cost
                    : 2 * weight.known_touches <= weight.touches)
        return VERDICT_UNKNOWN;
    double share = weight_false_share(weight);
    if (share > 1 - PART_OF_FINDING)
        return VERDICT_FALSE_SHARING;
    bool costly = run_cost && share * (double)weight.cost >= PART_OF_RUN * (double)run_cost;
    return share >= PART_OF_FINDING || costly ? VERDICT_MIXED : VERDICT_TRUE_SHARING;
}

static bool is_contended(const struct visit *visit)
{
    EACH_TOUCH(touch, visit)
        if (touch->share > 0)
            return true;
    return false;
}

struct visit *group_visits(const struct group *group, size_t *count)
{
    size_t most = 0;
    VEC_EACH(line, &group->lines)
        most += (*line)->visit_count;
    struct visit *visits = xreallocarray(NULL, most, sizeof *visits);
    *count = 0;
    VEC_EACH(line, &group->lines)
        EACH_VISIT(visit, *line)
            if (is_contended(visit) || (visit->writes && ((*line)->thin || (*line)->recurring)))
                visits[(*count)++] = *visit;
    return visits;
}

void groups_free(struct groups *groups)
{
    VEC_EACH(group, &groups->list)
        VEC_FREE(&group->lines);
    VEC_FREE(&groups->list);
}
