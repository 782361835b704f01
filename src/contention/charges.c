#include "contention/charges.h"

#include "contention/model.h"

#include <math.h>

struct charging_run {
    const struct judging *judging;
    float *parts;         /* by sighting: of its sample's cost */
    double cost, samples; /* what rounding took from one charge, for the next */
};

/* On a hot line, a hit in the cache may have waited for another access's miss. In a pool it is a hit. */
static bool may_bear_cost(const struct line_facts *facts, const struct sighting *sighting)
{
    return sighting->flags & SIGHTING_MAY_STALL &&
           (facts->is_hot || facts->recurring || !(sighting->flags & SIGHTING_FROM_OWN_CACHE) ||
            sighting->op & ACCESS_ATOMIC);
}

static float share_of(const struct judging *judging, const struct line *line,
                      const struct line_sample *sample, const struct charge_terms *terms)
{
    bool is_exact = judging_facts(judging, line)->is_hot || sample->flags & SIGHTING_SNOOP;
    return judging->shares[judging_index(judging, sample)] * (is_exact ? 1 : (float)terms->at_once);
}

/* A sample's cost goes to its sightings in order of their rank, to each its share of what is left. */
static float *divide_samples(const struct judging *judging, const struct charge_terms *terms)
{
    const struct evidence *evidence = judging->evidence;
    float *parts = xcalloc(evidence->sighting_count, sizeof *parts);
    unsigned last_rank = 0;
    VEC_EACH(group, &judging->judgement->groups) {
        EACH_GROUP_LINE(member, judging, group)
        {
            if (!group->proven)
                break;
            const struct line *line = *member;
            EACH_SAMPLE(sample, line) {
                EACH_SIGHTING(sighting, sample) {
                    if (!may_bear_cost(judging_facts(judging, line), sighting))
                        continue;
                    parts[sighting - evidence->sightings] = share_of(judging, line, sample, terms);
                    last_rank = MAX(last_rank, sighting->rank);
                }
            }
        }
        terms++;
    }
    AUTO_FREE float *spent = xcalloc(evidence->source_count, sizeof *spent);
    for (unsigned rank = 0; rank <= last_rank; rank++) {
        for (size_t i = 0; i < evidence->sighting_count; i++) {
            const struct sighting *sighting = &evidence->sightings[i];
            if (parts[i] > 0 && sighting->rank == rank)
                spent[sighting->source] += parts[i] *= 1 - spent[sighting->source];
        }
    }
    return parts;
}

static void add_charge(struct charging_run *run, struct group *group, const struct sharing *sharing,
                       const struct line_sample *sample, const struct sighting *sighting, float sightings)
{
    const struct evidence *evidence = run->judging->evidence;
    size_t index = (size_t)(sighting - evidence->sightings);
    run->cost += run->parts[index] * sighting_cost(evidence, sighting);
    run->samples += ldexp((double)run->parts[index] * sighting->samples, sighting->shift);
    struct sharing_kind kind = sharing_of(sharing, evidence, sample, sighting);
    struct charge charge = {
        &evidence->lines.items[sighting->line],
        &evidence->sites.items[sighting->site],
        sighting_unit(evidence, sighting),
        sighting->time,
        (uint64_t)MIN(run->cost, 0x1p62),
        (uint32_t)MIN(run->samples, UINT32_MAX),
        sightings,
        kind.false_part,
        sighting->actor.thread,
        (int16_t)sighting->actor.cpu,
        sighting->offset,
        sighting->size,
        sighting->op,
        (sighting->flags & SIGHTING_INFERRED ? CHARGE_INFERRED : 0) | (kind.rivalled ? CHARGE_RIVALLED : 0) |
            (sighting->flags & SIGHTING_HIT ? CHARGE_HIT : 0),
    };
    run->cost -= floor(run->cost);
    run->samples -= floor(run->samples);
    VEC_PUSH(&group->charges, charge);
    group->snoops += (uint64_t)!!(sighting->flags & SIGHTING_SNOOP) << sighting->shift;
    group->remote_snoops += (uint64_t)!!(sighting->flags & SIGHTING_REMOTE) << sighting->shift;
    group->inferred_cost += sighting->flags & SIGHTING_INFERRED ? charge.cost : 0;
}

/* Hits cost nothing, but show the users that no sample did. Together they weigh as much as the samples. */
static void charge_group(struct charging_run *run, struct group *group, const struct charge_terms *terms)
{
    const struct judging *judging = run->judging;
    double sampled = 0, hits = 0;
    EACH_GROUP_LINE(line, judging, group)
    {
        EACH_SAMPLE(sample, *line) {
            float share = share_of(judging, *line, sample, terms);
            for (size_t i = 0; share > 0 && i < sample->sighting_count; i++) {
                const struct sighting *sighting = &sample->sightings[i];
                add_charge(run, group, &terms->sharing, sample, sighting, ldexpf(share, sighting->shift));
                sampled += ldexp(share, sighting->shift);
                /* Only a hot line's stores say anything without a latency. */
                if (sighting->op == ACCESS_WRITE && judging_facts(judging, *line)->is_hot)
                    group->stores += share * sighting->weight;
            }
        }
        EACH_BURST(burst, *line)
            for (size_t i = 0; judging_replay(judging, burst)->moves && i < burst->sighting_count;
                 i++, hits++)
                add_charge(run, group, &terms->sharing, NULL, &burst->sightings[i], 0);
    }
    VEC_EACH(charge, &group->charges) {
        charge->sightings = charge->flags & CHARGE_HIT ? (float)(sampled / hits) : charge->sightings;
        weight_add_charge(&group->weight, charge);
    }
}

static bool is_placed(const struct charge *charge)
{
    return charge->unit && charge->unit->size;
}

/* The offset in the object that is to be the line's first byte, by the best known line. */
static uint64_t choose_origin(const struct group *group, unsigned line_size)
{
    uint64_t origin = 0, end = 0;
    VEC_EACH(charge, &group->charges) {
        if (is_placed(charge) && charge->line == group->charges.items->line) {
            origin = charge->unit->offset - charge->offset;
            end = MAX(end, charge->unit->offset + charge->size);
        }
    }
    return end <= line_size ? 0 : origin;
}

/* If a group is of one moving object at a time, puts each field at one offset on all its lines: that in the
 * object, if the fields lie within a line of its start. */
static void align_moving_object(struct group *group, unsigned line_size)
{
    uint64_t origin = choose_origin(group, line_size);
    size_t placed = 0, strays = 0;
    const struct charge *last = NULL;
    VEC_EACH(charge, &group->charges) {
        if (!is_placed(charge))
            continue;
        placed++;
        strays += charge->unit->offset - origin >= line_size ||
                  (last && last->line == charge->line && last->unit->generation == charge->unit->generation &&
                   last->offset - last->unit->offset != charge->offset - charge->unit->offset);
        last = charge;
    }
    group->is_aligned = placed && strays * TELLING_COUNT <= placed;
    VEC_EACH(charge, &group->charges)
        if (group->is_aligned && is_placed(charge) &&
            charge->unit->offset - origin <= line_size - MAX(charge->size, 1U))
            charge->offset = (uint16_t)(charge->unit->offset - origin);
}

void charges_make(const struct judging *judging, const struct charge_terms *terms)
{
    const struct evidence *evidence = judging->evidence;
    AUTO_FREE float *parts = divide_samples(judging, terms);
    struct charging_run run = { judging, parts, 0.5, 0.5 };
    VEC_EACH(group, &judging->judgement->groups) {
        if (group->proven)
            charge_group(&run, group, terms);
        if (evidence->sighted_units && evidence->line_size == evidence->trace->line_size)
            align_moving_object(group, evidence->line_size);
        terms++;
    }
}
