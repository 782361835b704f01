#include "contention/proof.h"

#include "contention/meetings.h"
#include "contention/model.h"
#include "contention/pools.h"

/* Sums over a group's lines. */
struct group_facts {
    struct recapture counts;
    size_t met;
    uint32_t recurring; /* the most of one line */
    double share, sightings, passing, fleeting, misled, in_turn;
    double hitms, peers, written_peers;
    double bursts, moves, handovers, takeovers, moves_per_ns, slowed;
};

static void add_burst(struct group_facts *facts, const struct line_burst *burst,
                      const struct burst_replay *replay)
{
    double least_time = MAX((double)burst->duration * (1 - NEARLY_ALL), 1);
    facts->bursts += replay->telling;
    facts->moves += replay->moves;
    facts->handovers += replay->handovers;
    facts->takeovers += replay->takeovers;
    facts->moves_per_ns += replay->moves / MAX(replay->own_time, least_time);
    facts->slowed += replay->joint_time < least_time ? replay->moves : 0;
}

static struct group_facts facts_of(const struct judging *judging, const struct group *group)
{
    const struct evidence *evidence = judging->evidence;
    struct group_facts facts = { 0 };
    EACH_GROUP_LINE(line, judging, group)
    {
        recapture_add(&facts.counts, *line);
        facts.met += judging_facts(judging, *line)->met;
        facts.recurring = MAX(facts.recurring, judging_facts(judging, *line)->recurring);
        EACH_SAMPLE(sample, *line) {
            const struct sighting *first = sample->sightings;
            facts.share += judging->shares[judging_index(judging, sample)];
            facts.sightings++;
            facts.misled += judging->misled[first->source];
            facts.in_turn += judging->in_turn[first->source];
            const struct memory_unit *unit = sighting_unit(evidence, first);
            facts.passing += unit && unit->is_passing;
            facts.fleeting += unit && unit->is_fleeting;
            facts.hitms += !!(sample->flags & SIGHTING_HITM);
            *(sample->writes ? &facts.written_peers : &facts.peers) += !!(sample->flags & SIGHTING_PEER);
        }
        EACH_BURST(burst, *line)
            add_burst(&facts, burst, judging_replay(judging, burst));
    }
    return facts;
}

/* A peer snoop says that another core had the line, and not that anyone wrote it; unless it is a write's, or
 * the lines are so few that the reader would have kept them. One snoop that recurs can follow a migration. */
static bool snoops_are_proof(const struct group_facts *facts)
{
    bool kept = facts->counts.lines - facts->counts.once >= LEAST_MEETINGS &&
                2 * recapture_size(&facts->counts) <= CACHED_LINES;
    return facts->recurring > 1 || facts->hitms + facts->written_peers + kept * facts->peers >= LEAST_SNOOPS;
}

static uint32_t place_of(const struct evidence *evidence, const struct line_sample *sample, bool by_page)
{
    return by_page ? evidence->lines.items[sample->sightings->line].page : sample->sightings->line;
}

static int compare_paged(const void *left, const void *right, void *evidence)
{
    const struct line_sample *a = left, *b = right;
    return COMPARE(place_of(evidence, a, true), place_of(evidence, b, true)) ?: COMPARE(a->time, b->time)
                                                                             ?: COMPARE(a->sightings, b->sightings);
}

static struct meetings measure(struct judging *judging, const struct line_sample *samples, size_t count,
                               bool by_page)
{
    const struct evidence *evidence = judging->evidence;
    struct meetings sum = { 0 };
    for (size_t first = 0, end = 1; first < count; first = end++) {
        unsigned shift = samples[first].sightings->shift;
        uint32_t place = place_of(evidence, &samples[first], by_page);
        for (; end < count && place_of(evidence, &samples[end], by_page) == place; end++)
            shift = MIN(shift, samples[end].sightings->shift);
        if (end - first > 1)
            meetings_add(&sum, evidence, &judging->tally, samples + first, end - first,
                         (double)(evidence->busy_time >> shift));
    }
    return sum;
}

/* A pool's lines seldom have two samples in one instant, but its pages do. Meetings after longer lags can be
 * hand-overs. They are all that there is to go by without watchpoints; with them, moves would have been seen.
 */
static void prove_by_meetings(struct judging *judging, const struct group *group, bool needs_instant,
                              struct proof *proof)
{
    VEC(struct line_sample) samples = { 0 };
    EACH_GROUP_LINE(line, judging, group)
    EACH_SAMPLE(sample, *line)
        if (judging_suspicion(judging, sample) > 0 ||
            (sample->writes && !judging_facts(judging, *line)->is_hot))
            VEC_PUSH(&samples, *sample);
    struct meetings sums[2] = { measure(judging, samples.items, samples.count, false) };
    if (group->is_pool && samples.count > 1) {
        qsort_r(samples.items, samples.count, sizeof *samples.items, compare_paged,
                (void *)judging->evidence);
        sums[1] = measure(judging, samples.items, samples.count, true);
    }
    VEC_FREE(&samples);
    for (const struct meetings *sum = sums; sum < sums + 2; sum++) {
        struct meeting_rate rate = meetings_rate(sum, sum->by_slice);
        if (meetings_show_turns(rate))
            proof->rejection = (struct rejection){ REASON_TOOK_TURNS, rate.seen, rate.expected };
        proof->at_once = MIN(proof->at_once, meetings_overlap(meetings_rate(sum, sum->by_span)));
        proof->is_enough |=
            meetings_are_proof(sum, needs_instant ? 1 : LAG_COUNT) && sums->count >= LEAST_MEETINGS;
    }
}

/* Many lines, whose bytes one user after another goes through with plain instructions, move because the
 * program moves its data. Samples cannot tell the order, but do show a buffer that one fills and another
 * reads. */
static bool is_handed_over(const struct group_facts *facts, const struct sharing *sharing,
                           uint64_t line_count)
{
    if (!facts->handovers && !facts->takeovers)
        return line_count >= MANY_LINES && sharing->looks_like_buffer;
    return line_count >= MANY_LINES && facts->handovers > facts->takeovers &&
           weight_false_share(sharing->weight) <= 0.5;
}

/* Some cores call a clean forward a HITM. */
static bool is_constant(const struct judging *judging, const struct group *group,
                        const struct group_facts *facts)
{
    struct unit_query query = sighting_query(judging->evidence, group->lines.items[0]->sightings);
    return !facts->met && !facts->moves && units_is_constant(judging->evidence->units, &query);
}

struct proof proof_find(struct judging *judging, const struct group *group, const struct sharing *sharing)
{
    struct group_facts facts = facts_of(judging, group);
    bool snooped = snoops_are_proof(&facts), moved = facts.moves >= LEAST_MEETINGS;
    bool could_be_watched = judging->evidence->burst_count && !line_is_kernels(group->lines.items[0]);
    struct proof proof = {
        .is_enough = snooped || moved,
        .at_once = 1,
        .line_count = MAX(MAX((uint64_t)recapture_size(&facts.counts), facts.met), 1),
        .moves_per_second = facts.moves ? 1e9 * facts.moves_per_ns / facts.bursts : 0,
        .moves_are_least = 2 * facts.slowed > facts.moves,
    };
    if (is_constant(judging, group, &facts))
        proof.rejection = (struct rejection){ REASON_CONSTANT };
    else if (facts.share <= 0 ||
             (!facts.moves && facts.bursts >= LEAST_COUNT && judging->evidence->cost_is_time))
        proof.rejection = (struct rejection){ REASON_STAYED, facts.moves, facts.bursts };
    else if (2 * facts.passing > facts.sightings)
        proof.rejection = (struct rejection){ REASON_PASSING };
    else if (facts.recurring <= 1 && !moved)
        prove_by_meetings(judging, group, could_be_watched && !facts.moves, &proof);
    if (proof.rejection.reason == REASON_TOOK_TURNS)
        VEC_EACH(line, &group->lines)
            EACH_SAMPLE(sample, *line)
                judging->in_turn[sample->sightings->source] |= judging_suspicion(judging, sample) > 0;
    /* Fewer quiet bursts than it takes to clear a line still leave the samples' word in doubt. So does it if
     * the same samples were wrong about another line. */
    proof.is_enough &=
        snooped || facts.moves || (facts.bursts < LEAST_COUNT - 1 && 2 * facts.misled <= facts.sightings);
    /* Samples of two threads on such lines may be of different objects. */
    proof.is_enough &= snooped || moved || !group->is_pool || 2 * facts.fleeting <= facts.sightings;
    if (!proof.rejection.reason && proof.is_enough && !snooped &&
        is_handed_over(&facts, sharing, proof.line_count))
        proof.rejection =
            (struct rejection){ REASON_HANDED_OVER, facts.handovers, facts.handovers + facts.takeovers };
    return proof;
}

bool proof_follows_turns(const struct judging *judging, const struct group *group)
{
    struct group_facts facts = group->is_pool ? facts_of(judging, group) : (struct group_facts){ 0 };
    return 2 * facts.in_turn > facts.sightings && !facts.moves && !snoops_are_proof(&facts);
}
