#include "decode/timer/survey.h"

enum {
    /* An instruction with two targets, equally often used, then passes for one with one in 128 cases. */
    MIN_SIGHTINGS = 8,
    /* One certain sighting of an instruction vouches for this many possible ones. */
    POSSIBLE_PER_CERTAIN = 64,
    /* Fewer where it is only nearby: else a rare arm's few stalls would make it seem to run all the time. */
    NEARBY_PER_CERTAIN = 8,
};

struct span {
    uint64_t low, high;
};

struct sightings {
    uint64_t count;
    struct span addresses, times;
};

struct aim_key {
    uint64_t ip, thread_and_operand;
};

struct aim {
    struct aim_key key;
    struct sightings certain, possible;
};

static struct aim_key key_of(const struct access *sample, const struct use *use)
{
    return (struct aim_key){ use->ip, (uint64_t)sample->tid << 8 | use->operand };
}

static struct span join(struct span a, struct span b)
{
    return (struct span){ MIN(a.low, b.low), MAX(a.high, b.high) };
}

static struct sightings add(struct sightings a, struct sightings b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (struct sightings){ a.count + b.count, join(a.addresses, b.addresses), join(a.times, b.times) };
}

void survey_add(struct survey *survey, const struct access *sample, const struct use *use)
{
    if (use->certainty == ADDRESS_LOST)
        return;
    struct aim_key key = key_of(sample, use);
    struct aim *aim = TABLE_GET(&survey->aims, struct aim, &key);
    struct sightings *sightings = use->certainty == ADDRESS_CERTAIN ? &aim->certain : &aim->possible;
    *sightings =
        add(*sightings, (struct sightings){ 1, { use->addr, use->addr }, { sample->time, sample->time } });
}

void survey_merge(struct survey *survey, const struct survey *other)
{
    TABLE_EACH(const struct aim, more, &other->aims) {
        struct aim *aim = TABLE_GET(&survey->aims, struct aim, &more->key);
        aim->certain = add(aim->certain, more->certain);
        aim->possible = add(aim->possible, more->possible);
    }
}

void survey_free(struct survey *survey)
{
    table_free(&survey->aims);
}

/* The sightings begin and end a little inside the time for which they speak. */
static bool is_about_then(struct span times, uint64_t time)
{
    uint64_t outside = time < times.low ? times.low - time : time > times.high ? time - times.high : 0;
    return outside <= (times.high - times.low) / 2;
}

bool survey_infer(const struct survey *survey, const struct access *sample, struct use *use)
{
    if (use->certainty == ADDRESS_INVARIANT && use->on_stack)
        return true; /* seen only where it is the sampled instruction, so never for certain */
    struct aim_key key = key_of(sample, use);
    const struct aim *aim = TABLE_FIND(&survey->aims, struct aim, &key);
    if (!aim)
        return false;
    bool does_run = aim->certain.count * (use->distance ? NEARBY_PER_CERTAIN : POSSIBLE_PER_CERTAIN) >=
                    aim->possible.count;
    if (use->certainty == ADDRESS_INVARIANT)
        return does_run;

    /* Possible addresses may be meaningless, so they count only where there are too few others. */
    struct sightings seen = aim->certain;
    if (seen.count < MIN_SIGHTINGS && does_run)
        seen = add(seen, aim->possible);
    if (seen.count < MIN_SIGHTINGS || seen.addresses.low != seen.addresses.high ||
        !is_about_then(seen.times, sample->time))
        return false;
    if (use->certainty == ADDRESS_POSSIBLE)
        return does_run && use->addr == seen.addresses.low;
    use->addr = seen.addresses.low;
    return true;
}
