#include "contention/judgement.h"

#include "contention/model.h"

void weight_add(struct weight *sum, struct weight part)
{
    sum->samples += part.samples;
    sum->cost += part.cost;
    sum->sightings += part.sightings;
    sum->false_cost += part.false_cost;
    sum->known_cost += part.known_cost;
    sum->false_sightings += part.false_sightings;
    sum->known_sightings += part.known_sightings;
}

void weight_add_charge(struct weight *weight, const struct charge *charge)
{
    double known = charge->false_part >= 0, falsely = known * charge->false_part;
    double cost = (double)charge->cost, sightings = charge->sightings;
    weight_add(weight, (struct weight){ charge->samples, charge->cost, sightings, falsely * cost,
                                        known * cost, falsely * sightings, known * sightings });
}

double weight_share(struct weight part, struct weight whole)
{
    double of_sightings = whole.sightings > 0 ? part.sightings / whole.sightings : 0;
    return whole.cost ? (of_sightings + (double)part.cost / (double)whole.cost) / 2 : of_sightings;
}

double weight_false_share(struct weight weight)
{
    return weight.known_cost > 0        ? weight.false_cost / weight.known_cost
           : weight.known_sightings > 0 ? weight.false_sightings / weight.known_sightings
                                        : 0;
}

enum verdict weight_verdict(struct weight weight, uint64_t run_cost)
{
    if (weight.cost ? 2 * weight.known_cost < (double)weight.cost
                    : 2 * weight.known_sightings <= weight.sightings)
        return VERDICT_UNKNOWN;
    double share = weight_false_share(weight);
    if (share > NEARLY_ALL)
        return VERDICT_FALSE_SHARING;
    bool costly = run_cost && share * (double)weight.cost >= PART_OF_RUN * (double)run_cost;
    return 1 - share <= NEARLY_ALL || costly ? VERDICT_MIXED : VERDICT_TRUE_SHARING;
}

void group_free(struct group *group)
{
    VEC_FREE(&group->lines);
    VEC_FREE(&group->charges);
}

void judgement_free(struct judgement *judgement)
{
    VEC_EACH(group, &judgement->groups)
        group_free(group);
    VEC_FREE(&judgement->groups);
    VEC_FREE(&judgement->rejections);
}
