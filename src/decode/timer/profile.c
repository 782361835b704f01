#include "decode/timer/profile.h"

enum {
    /* An instruction with two targets, equally often used, then passes for one with one in 128 cases. */
    MIN_OBSERVATIONS = 8,
    /* One certain observation of an instruction vouches for this many possible ones. */
    POSSIBLE_PER_CERTAIN = 64,
    /* Fewer where it is only nearby: else a rare arm's few stalls would make it seem to run all the time. */
    NEARBY_PER_CERTAIN = 8,
};

struct value_range {
    uint64_t low, high;
};

struct observations {
    uint64_t count;
    struct value_range addresses, times;
};

struct profile_key {
    uint64_t ip, thread_and_operand;
};

struct profile_entry {
    struct profile_key key;
    struct observations certain, possible;
};

static struct profile_key key_of(const struct access *sample, const struct use *use)
{
    return (struct profile_key){ use->ip, (uint64_t)sample->tid << 8 | use->operand };
}

static struct value_range join(struct value_range a, struct value_range b)
{
    return (struct value_range){ MIN(a.low, b.low), MAX(a.high, b.high) };
}

static struct observations add(struct observations a, struct observations b)
{
    if (!a.count || !b.count)
        return a.count ? a : b;
    return (struct observations){ a.count + b.count, join(a.addresses, b.addresses), join(a.times, b.times) };
}

void profile_add(struct address_profile *profile, const struct access *sample, const struct use *use)
{
    if (use->certainty == ADDRESS_LOST)
        return;
    struct profile_key key = key_of(sample, use);
    struct profile_entry *entry = TABLE_GET(&profile->entries, struct profile_entry, &key);
    struct observations *observations =
        use->certainty == ADDRESS_CERTAIN ? &entry->certain : &entry->possible;
    *observations = add(*observations,
                        (struct observations){ 1, { use->addr, use->addr }, { sample->time, sample->time } });
}

void profile_merge(struct address_profile *profile, const struct address_profile *other)
{
    TABLE_EACH(const struct profile_entry, more, &other->entries) {
        struct profile_entry *entry = TABLE_GET(&profile->entries, struct profile_entry, &more->key);
        entry->certain = add(entry->certain, more->certain);
        entry->possible = add(entry->possible, more->possible);
    }
}

void profile_free(struct address_profile *profile)
{
    table_free(&profile->entries);
}

/* The observations begin and end a little inside the time for which they speak. */
static bool is_about_then(struct value_range times, uint64_t time)
{
    uint64_t outside = time < times.low ? times.low - time : time > times.high ? time - times.high : 0;
    return outside <= (times.high - times.low) / 2;
}

bool profile_infer(const struct address_profile *profile, const struct access *sample, struct use *use)
{
    if (use->certainty == ADDRESS_INVARIANT && use->on_stack)
        return true; /* seen only where it is the sampled instruction, so never for certain */
    struct profile_key key = key_of(sample, use);
    const struct profile_entry *entry = TABLE_FIND(&profile->entries, struct profile_entry, &key);
    if (!entry)
        return false;
    bool does_run = entry->certain.count * (use->distance ? NEARBY_PER_CERTAIN : POSSIBLE_PER_CERTAIN) >=
                    entry->possible.count;
    if (use->certainty == ADDRESS_INVARIANT)
        return does_run;

    /* Possible addresses may be meaningless, so they count only where there are too few others. */
    struct observations seen = entry->certain;
    if (seen.count < MIN_OBSERVATIONS && does_run)
        seen = add(seen, entry->possible);
    if (seen.count < MIN_OBSERVATIONS || seen.addresses.low != seen.addresses.high ||
        !is_about_then(seen.times, sample->time))
        return false;
    if (use->certainty == ADDRESS_POSSIBLE)
        return does_run && use->addr == seen.addresses.low;
    use->addr = seen.addresses.low;
    return true;
}
