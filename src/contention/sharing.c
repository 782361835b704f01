#include "contention/sharing.h"

#include "contention/meetings.h"
#include "contention/model.h"

#include <math.h>

#define ANY UINT32_MAX

enum counter {
    /* Of hits whose outcome is known, by enum hit_outcome. */
    WATCHED_MISSES,
    WATCHED_AFTER_WRITE,
    WATCHED_ALONE,
    WATCHED_RIVALLED,
    WATCHED_ALONE_AFTER_WRITE,
    /* Of samples, from the one before and the one after. */
    MISSES,      /* the line had been a rival's since this user's last sample, */
    HITS,        /* or not */
    SAME_MISSES, /* the rival used the same bytes, */
    RIVALLED,    /* and both wrote them */
    /* The same two, unless this user's last sample was that of a thread that it has replaced. */
    SAME_RETURNS,
    RIVALLED_RETURNS,
    WRITE_MISSES, /* both wrote, whichever bytes */
    RIVAL_WEIGHT, /* of the rivals' samples; */
    RIVAL_SAME,   /* as far as they use the same bytes; */
    RIVAL_SQUARES,
    OWN, /* the same for the user's own last sample */
    OWN_SAME,
    OWN_GAPS, /* the samples from each of those to this one */
    COUNTER_COUNT,
};

/* On whichever line. A zeroed one is nobody. */
struct usage_users {
    size_t count; /* of their sightings */
    int32_t thread, writer;
    bool writes, several, several_write;
};

/* The sightings of one instruction at one offset. Either can be ANY. */
struct usage {
    struct {
        uint32_t code, offset;
    } key;
    double counts[COUNTER_COUNT];
    double cost, sightings;
    const struct sighting *typical;
    struct sharing_kind kind;
    struct usage_users users;
};

static void add_users(struct usage_users *sum, struct usage_users part)
{
    sum->several |= part.several || (sum->count && sum->thread != part.thread);
    sum->several_write |= part.several_write || (sum->writes && part.writes && sum->writer != part.writer);
    sum->thread = part.thread;
    sum->writer = part.writes ? part.writer : sum->writer;
    sum->writes |= part.writes;
    sum->count += part.count;
}

static struct usage *usage_at(struct table *usages, uint32_t code, uint32_t offset)
{
    return TABLE_GET(usages, struct usage, ((uint32_t[]){ code, offset }));
}

static struct usage *usage_of(struct table *usages, const struct evidence *evidence,
                              const struct sighting *sighting)
{
    struct usage *usage = usage_at(usages, sighting_code(evidence, sighting), sighting->offset);
    int32_t thread = actor_of(sighting->actor.thread, sighting->actor.cpu);
    usage->typical = usage->typical ?: sighting;
    add_users(&usage->users, (struct usage_users){ 1, thread, thread, sighting->op & ACCESS_WRITE });
    return usage;
}

/* Whether a sample uses some of a sighting's bytes. Its own follow each other too closely to count apart. */
static bool overlap(const struct sighting *sighting, const struct line_sample *sample, bool only_writes)
{
    EACH_SIGHTING(other, sample)
        if ((!only_writes || other->op & ACCESS_WRITE) && sightings_overlap(other, sighting))
            return true;
    return false;
}

static void count_neighbours(double *counts, const struct line_sample *sample,
                             const struct sighting *sighting, const struct line_sample *own,
                             const struct line_sample *rival)
{
    if (own) {
        counts[OWN]++;
        counts[OWN_GAPS] += fabs((double)(sample - own));
        counts[OWN_SAME] += overlap(sighting, own, false);
        counts[HITS] += !rival;
    }
    if (!rival)
        return;
    bool same = overlap(sighting, rival, rival->writes);
    bool both_write = rival->writes && sighting->op & ACCESS_WRITE;
    double weight = (double)rival->weight * (rival->flags & SIGHTING_UNSTALLED ? STALLS_A_STORE : 1);
    counts[MISSES]++;
    counts[SAME_MISSES] += same;
    counts[RIVALLED] += same && both_write;
    counts[SAME_RETURNS] += same && (!own || own->thread == sample->thread);
    counts[RIVALLED_RETURNS] += same && both_write && (!own || own->thread == sample->thread);
    counts[WRITE_MISSES] += both_write;
    counts[RIVAL_WEIGHT] += weight;
    counts[RIVAL_SAME] += weight * same;
    counts[RIVAL_SQUARES] += weight * weight;
}

static void count_samples(struct table *usages, struct judging *judging, const struct line *line,
                          bool backwards)
{
    const struct evidence *evidence = judging->evidence;
    struct sweep sweep = { 0 };
    for (size_t i = 0; i < line->sample_count; i++) {
        const struct line_sample *sample = &line->samples[backwards ? line->sample_count - 1 - i : i];
        const struct line_sample *own = judging->last_of_cpu[sample->cpu],
                                 *rival = sweep_rival(&sweep, sample);
        if (rival && own && (backwards ? rival > own : rival < own))
            rival = NULL;
        double share = judging_suspicion(judging, sample);
        if (share <= 0 && !sample->writes)
            continue;
        EACH_SIGHTING(sighting, sample) {
            struct usage *usage = usage_of(usages, evidence, sighting);
            count_neighbours(usage->counts, sample, sighting, own, rival);
            usage->sightings += backwards ? 0 : share;
            usage->cost +=
                backwards || sighting != sample->sightings ? 0 : share * sighting_cost(evidence, sighting);
        }
        judging->last_of_cpu[sample->cpu] = sample;
        sweep_pass(&sweep, sample);
    }
    EACH_SAMPLE(sample, line)
        judging->last_of_cpu[sample->cpu] = NULL;
}

static void count_hits(struct table *usages, const struct judging *judging, const struct line_burst *burst)
{
    EACH_SIGHTING(hit, burst) {
        double *counts = usage_of(usages, judging->evidence, hit)->counts;
        unsigned outcome = judging->outcomes[hit - judging->evidence->sightings];
        if (!(outcome & HIT_IS_KNOWN))
            continue;
        counts[WATCHED_MISSES] += !!(outcome & (HIT_MISSES | HIT_AFTER_WRITE));
        counts[WATCHED_AFTER_WRITE] += !!(outcome & HIT_AFTER_WRITE);
        counts[WATCHED_ALONE] += !!(outcome & HIT_MISSES_ALONE);
        counts[WATCHED_RIVALLED] += !!(outcome & HIT_RIVALLED);
        counts[WATCHED_ALONE_AFTER_WRITE] +=
            !!(outcome & (hit->op & ACCESS_WRITE ? HIT_RIVALLED : HIT_MISSES_ALONE));
    }
}

/* Each pair of samples is counted from both ends. */
static double deviation(double part, double count)
{
    return sqrt(part * (1 - part) / MAX(count / 2, 1));
}

static double rivals_part(const double *counts)
{
    return counts[MISSES] ? counts[RIVAL_SAME] / counts[RIVAL_WEIGHT] : 0;
}

/* How many misses of equal weight would make that part as certain. */
static double even_misses(const double *counts)
{
    return counts[MISSES] ? counts[RIVAL_WEIGHT] * counts[RIVAL_WEIGHT] / counts[RIVAL_SQUARES] : 0;
}

static bool is_unusual(const double *counts, const double *usual)
{
    return fabs(rivals_part(counts) - rivals_part(usual)) >
           3 * deviation(rivals_part(usual), even_misses(counts));
}

static float sampled_false_part(const double *counts)
{
    if (counts[MISSES] < LEAST_COUNT)
        return FALSE_PART_UNKNOWN;
    double x = rivals_part(counts), y = (counts[OWN_SAME] + 1) / (counts[OWN] + 1);
    /* Users who spread over the same fields have x = y, and few samples can make x seem less. */
    bool shared = counts[SAME_MISSES] >= 2;
    if (x >= y - (shared ? 3 : 2) * hypot(deviation(y, even_misses(counts)), deviation(y, counts[OWN])))
        return shared ? 0 : FALSE_PART_UNKNOWN;
    /* Samples come at an even pace, so a user has two in a row less often than its accesses do. */
    double m = counts[MISSES] / (counts[MISSES] + counts[HITS] + 1);
    if (counts[OWN_GAPS] > LAG_STEP * counts[OWN])
        m = MIN(m, 1 - counts[OWN] / counts[OWN_GAPS]);
    return (float)(1 - x / (x * m + y * (1 - m)));
}

/* Writers that take turns meet only when the turn passes. Between rival writers, hits give every read the
 * time to take the line, which a read just after its own thread's write does not have. So there only writes
 * count. */
static struct sharing_kind kind_of(const double *counts, bool watched)
{
    if (!watched)
        return (struct sharing_kind){ sampled_false_part(counts),
                                      counts[SAME_RETURNS] >= LEAST_MEETINGS
                                          ? counts[RIVALLED_RETURNS] * LAG_STEP > counts[SAME_RETURNS]
                                          : counts[RIVALLED] * LAG_STEP > counts[SAME_MISSES] };
    if (counts[WATCHED_MISSES] < LEAST_COUNT)
        return (struct sharing_kind){ FALSE_PART_UNKNOWN };
    bool rivalled = counts[WATCHED_RIVALLED] * LAG_STEP > counts[WATCHED_ALONE];
    double remaining = rivalled ? counts[WATCHED_ALONE_AFTER_WRITE] / MAX(counts[WATCHED_AFTER_WRITE], 1)
                                : counts[WATCHED_ALONE] / counts[WATCHED_MISSES];
    return (struct sharing_kind){ (float)MAX(1 - remaining, 0), rivalled };
}

/* From the most particular counts that can tell, the watched ones first. */
static void decide(struct table *usages, struct usage *usage)
{
    const struct usage *all = usage_at(usages, ANY, ANY);
    const struct usage *choices[] = { usage, usage_at(usages, usage->key.code, ANY),
                                      usage_at(usages, ANY, usage->key.offset), all };
    bool watched = all->counts[WATCHED_MISSES] >= LEAST_MEETINGS;
    usage->kind.false_part = FALSE_PART_UNKNOWN;
    for (size_t i = 0; i < ARRAY_SIZE(choices) && usage->kind.false_part < 0; i++) {
        if (watched && choices[i] == all && choices[1]->counts[MISSES] >= TELLING_COUNT &&
            !choices[2]->counts[WATCHED_MISSES] && !(usage->typical->flags & SIGHTING_HIT))
            usage->kind = kind_of(choices[1]->counts, false);
        else if (i || (watched ? usage->counts[WATCHED_MISSES] >= TELLING_COUNT
                               : is_unusual(usage->counts, choices[1]->counts)))
            usage->kind = kind_of(choices[i]->counts, watched);
    }
    /* In a pool that is too thin for meetings, an instruction that keeps to one offset keeps to one field. */
    const struct usage_users *users = &choices[2]->users;
    if (usage->kind.false_part < 0 && all->users.writes && usage->users.count >= TELLING_COUNT &&
        usage->users.count == choices[1]->users.count)
        usage->kind = (struct sharing_kind){ users->several && users->writes ? 0 : 1, users->several_write };
    usage->kind.rivalled &= !!(usage->typical->op & ACCESS_WRITE);
}

static void decide_all(struct table *usages)
{
    size_t count = usages->count;
    for (size_t i = 0; i < count; i++) {
        struct usage usage = *TABLE_AT(usages, struct usage, i);
        const uint32_t keys[][2] = { { usage.key.code, ANY }, { ANY, usage.key.offset }, { ANY, ANY } };
        for (size_t j = 0; j < ARRAY_SIZE(keys); j++) {
            struct usage *sum = usage_at(usages, keys[j][0], keys[j][1]);
            for (int counter = 0; counter < COUNTER_COUNT; counter++)
                sum->counts[counter] += usage.counts[counter];
            add_users(&sum->users, usage.users);
        }
    }
    for (size_t i = 0; i < count; i++)
        decide(usages, TABLE_AT(usages, struct usage, i));
}

struct usage_field {
    struct usage *usage;
    struct unit_field field;
    bool is_shared;
};

static int compare_fields(const void *left, const void *right)
{
    const struct usage *a = ((const struct usage_field *)left)->usage,
                       *b = ((const struct usage_field *)right)->usage;
    return COMPARE(b->cost, a->cost) ?: COMPARE(b->sightings, a->sightings) ?: COMPARE(a, b);
}

/* Those of the usages that may have a false part, or of the others. Returns whether any is known. */
static bool find_fields(const struct evidence *evidence, struct usage_field *fields, size_t count,
                        bool may_be_false)
{
    bool is_any_known = false;
    for (struct usage_field *at = fields; at < fields + count; at++) {
        if ((at->usage->kind.false_part != 0) != may_be_false)
            continue;
        struct unit_query query = sighting_query(evidence, at->usage->typical);
        at->field = units_field(evidence->units, &query);
        is_any_known |= at->field.size || at->field.is_lock;
    }
    return is_any_known;
}

/* With no bystander and no second lock, a lock loses its line only to itself and to what it guards. */
static void clear_lone_lock(const struct usage_field *fields, size_t count)
{
    const struct usage_field *lock = NULL, *end = fields + count;
    for (const struct usage_field *a = fields; a < end; a++) {
        lock = lock ?: a->field.is_lock ? a : NULL;
        if (a->field.is_lock
                ? !unit_fields_are_one(a->field, a->usage->key.offset, lock->field, lock->usage->key.offset)
                : a->usage->kind.false_part > NEARLY_ALL)
            return;
    }
    for (const struct usage_field *a = fields; a < end; a++)
        a->usage->kind.false_part = a->field.is_lock ? 0 : a->usage->kind.false_part;
}

/* What cannot be parted from truly shared bytes is no bystander, though it is only read, like a mutex's kind.
 * Nor is the end of a lock that begins on the line before. */
static void join_fields(struct table *usages, const struct evidence *evidence, size_t *questions)
{
    VEC(struct usage_field) fields = { 0 };
    size_t shared = 0;
    TABLE_EACH(struct usage, usage, usages) {
        bool is_shared = usage->kind.false_part >= 0 && 1 - usage->kind.false_part > NEARLY_ALL;
        if (usage->typical)
            VEC_PUSH(&fields, (struct usage_field){ usage, .is_shared = is_shared });
        shared += usage->typical && is_shared;
    }
    size_t count = shared ? MIN(fields.count, *questions / FAR) : 0;
    *questions -= count;
    VEC_SORT(&fields, compare_fields);
    /* Only a false part can be cleared, and only that of a known field. Else the others need not be known. */
    if (find_fields(evidence, fields.items, count, true))
        find_fields(evidence, fields.items, count, false);
    else
        count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct usage_field *a = &fields.items[i];
        for (const struct usage_field *b = fields.items; !a->is_shared && b < fields.items + count; b++) {
            unsigned a_offset = a->usage->key.offset, b_offset = b->usage->key.offset;
            if (b->is_shared && a_offset != b_offset &&
                ((a->field.is_lock && a->field.before > a_offset) ||
                 unit_fields_are_one(a->field, a_offset, b->field, b_offset)))
                a->usage->kind.false_part = 0;
        }
    }
    clear_lone_lock(fields.items, count);
    VEC_FREE(&fields);
}

/* A buffer's reader stalls at the first word that it reads, and its writer is sampled at any, so that by
 * their samples they can seem to keep to different bytes. But they do meet in some, and what is read is
 * written. */
static bool looks_like_buffer(struct table *usages)
{
    const double *all = usage_at(usages, ANY, ANY)->counts;
    uint64_t written = 0;
    double reads[2] = { 0 };
    for (int pass = 0; pass < 2; pass++) {
        TABLE_EACH(struct usage, usage, usages) {
            uint64_t word = UINT64_C(1) << usage->key.offset / sizeof word % 64;
            if (usage->typical && usage->typical->op & ACCESS_ATOMIC)
                return false;
            if (usage->typical && usage->typical->op & ACCESS_WRITE)
                written |= word;
            else if (pass)
                reads[!!(written & word)] += usage->sightings;
        }
    }
    return all[WRITE_MISSES] * LAG_STEP <= all[MISSES] && all[SAME_MISSES] >= LEAST_COUNT &&
           reads[1] > reads[0];
}

void sharing_judge(struct sharing *sharing, struct judging *judging, const struct group *group,
                   size_t *questions)
{
    struct table *usages = &sharing->usages;
    EACH_GROUP_LINE(line, judging, group)
    {
        count_samples(usages, judging, *line, false);
        count_samples(usages, judging, *line, true);
        EACH_BURST(burst, *line)
            if (judging_replay(judging, burst)->moves)
                count_hits(usages, judging, burst);
    }
    decide_all(usages);
    join_fields(usages, judging->evidence, questions);
    const struct memory_unit *unit = sighting_unit(judging->evidence, group->lines.items[0]->sightings);
    if (unit && unit->subject && unit->subject->kind != SUBJECT_NEIGHBOUR)
        TABLE_EACH(struct usage, usage, usages)
            usage->kind.false_part = 0;
    TABLE_EACH(struct usage, usage, usages)
        weight_add_charge(&sharing->weight, &(struct charge){ .cost = (uint64_t)usage->cost,
                                                              .sightings = (float)usage->sightings,
                                                              .false_part = usage->kind.false_part });
    sharing->looks_like_buffer = looks_like_buffer(usages);
}

static struct sharing_kind kind_of_usage(const struct sharing *sharing, const struct evidence *evidence,
                                         const struct sighting *sighting)
{
    const uint32_t key[] = { sighting_code(evidence, sighting), sighting->offset };
    const struct usage *usage = TABLE_FIND(&sharing->usages, struct usage, key);
    return usage ? usage->kind : (struct sharing_kind){ FALSE_PART_UNKNOWN };
}

/* A thread that has just pulled the line for an atomic update, or is about to, would wait for it wherever the
 * bytes that it reads in the same breath lay:
 *
 *     lock cmpxchg %ecx,(%rdi)    takes a readers' lock
 *     movzbl 8(%rdi),%eax         reads a flag; if this did not miss, the unlock would
 */
struct sharing_kind sharing_of(const struct sharing *sharing, const struct evidence *evidence,
                               const struct line_sample *sample, const struct sighting *sighting)
{
    struct sharing_kind kind = kind_of_usage(sharing, evidence, sighting);
    for (size_t i = 0; sample && sighting->op == ACCESS_READ && i < sample->sighting_count; i++) {
        const struct sighting *other = &sample->sightings[i];
        float part = other->op & ACCESS_ATOMIC ? kind_of_usage(sharing, evidence, other).false_part : -1;
        kind.false_part = part >= 0 ? MIN(kind.false_part, part) : kind.false_part;
    }
    return kind;
}

void sharing_free(struct sharing *sharing)
{
    table_free(&sharing->usages);
}
