#include "contention/judge.h"

#include "contention/bounds.h"
#include "contention/charges.h"
#include "contention/groups.h"
#include "contention/pools.h"
#include "contention/proof.h"
#include "contention/replay.h"
#include "contention/stalls.h"

enum {
    FIELD_QUESTIONS = 1024 /* each can take a millisecond; the heaviest groups ask first */
};

static void judge_groups(struct judging *judging)
{
    struct judgement *judgement = judging->judgement;
    AUTO_FREE struct charge_terms *terms = xcalloc(judgement->groups.count, sizeof *terms);
    bool any_took_turns = false;
    size_t kept = 0, questions = FIELD_QUESTIONS;
    VEC_EACH(group, &judgement->groups) {
        struct sharing sharing = { 0 };
        sharing_judge(&sharing, judging, group, &questions);
        struct proof proof = proof_find(judging, group, &sharing);
        any_took_turns |= proof.rejection.reason == REASON_TOOK_TURNS;
        if (proof.rejection.reason) {
            proof.rejection.line = group->lines.items[0];
            proof.rejection.line_count = proof.line_count;
            proof.rejection.cost = sharing.weight.cost;
            VEC_PUSH(&judgement->rejections, proof.rejection);
            sharing_free(&sharing);
            group_free(group);
            continue;
        }
        group->proven = proof.is_enough;
        group->line_count = proof.line_count;
        group->moves_per_second = proof.moves_per_second;
        group->moves_are_least = proof.moves_are_least;
        if (!group->proven)
            sharing_free(&sharing);
        terms[kept] = (struct charge_terms){ sharing, proof.at_once };
        judgement->groups.items[kept++] = *group;
    }
    judgement->groups.count = kept;
    for (size_t i = 0; any_took_turns && i < kept; i++)
        if (proof_follows_turns(judging, &judgement->groups.items[i]))
            judgement->groups.items[i].proven = false;
    charges_make(judging, terms);
    for (size_t i = 0; i < kept; i++)
        sharing_free(&terms[i].sharing);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group *a = left, *b = right;
    return COMPARE(b->weight.cost, a->weight.cost) ?: COMPARE(b->weight.sightings, a->weight.sightings)
                                                   ?: COMPARE(*a->lines.items, *b->lines.items);
}

static int compare_rejections(const void *left, const void *right)
{
    const struct rejection *a = left, *b = right;
    return COMPARE(b->cost, a->cost) ?: COMPARE(a->line, b->line) ?: COMPARE(a->reason, b->reason);
}

struct judgement judge(const struct evidence *evidence)
{
    struct judgement judgement = { 0 };
    CLEANUP(arena_free) struct arena arena = { 0 };
    struct judging judging = {
        evidence,
        &judgement,
        .facts = ARENA_NEW(&arena, struct line_facts, evidence->lines.count),
        .replays = ARENA_NEW(&arena, struct burst_replay, evidence->burst_count),
        .outcomes = ARENA_NEW(&arena, uint8_t, evidence->sighting_count),
        .inferred = ARENA_NEW(&arena, float, evidence->sample_count),
        .shares = ARENA_NEW(&arena, float, evidence->sample_count),
        .misled = ARENA_NEW(&arena, bool, evidence->source_count),
        .in_turn = ARENA_NEW(&arena, bool, evidence->source_count),
        .tally = tally_new(evidence),
        .last_of_cpu = ARENA_NEW(&arena, const struct line_sample *, evidence->cpu_count),
    };
    replay_bursts(&judging);
    stalls_infer(&judging);
    pools_infer(&judging);
    bounds_apply(&judging);
    groups_make(&judging);
    judge_groups(&judging);
    tally_free(&judging.tally);
    VEC_SORT(&judgement.groups, compare_groups);
    VEC_SORT(&judgement.rejections, compare_rejections);
    return judgement;
}
