#include "decode/timer/profile.h"

enum {
    /* An instruction with two targets, equally often used, then passes for one with one in 128 cases. */
    MIN_OBSERVATIONS = 8,
    /* One certain observation of an instruction vouches for this many possible ones. */
    POSSIBLE_PER_CERTAIN = 64,
    /* Fewer where it is only nearby: else a rare arm's few stalls would make it seem to run all the time. */
    NEARBY_PER_CERTAIN = 8,
    /* More where nothing else can stall: a transfer takes as long as this many cheap instructions. */
    STALLS_PER_CERTAIN = 1024,
};

struct value_range {
    uint64_t low, high;
};

struct observations {
    uint64_t count;
    struct value_range range, times;
    struct address_set addresses;
};

struct profile_key {
    uint64_t ip, task_and_operand;
};

struct profile_entry {
    struct profile_key key;
    int32_t pid;
    uint32_t thread_count; /* of a process's entry: those with addresses that are not in doubt */
    struct observations certain, possible, ahead;
};

static struct profile_key key_of(int32_t task, const struct use *use)
{
    return (struct profile_key){ use->ip, (uint64_t)task << 8 | use->operand };
}

static void add_address(struct address_set *set, uint64_t address)
{
    unsigned at = 0;
    if (set->count > FEW_ADDRESSES)
        return;
    while (at < set->count && set->list[at] < address)
        at++;
    if ((at < set->count && set->list[at] == address) || ++set->count > FEW_ADDRESSES)
        return;
    memmove(set->list + at + 1, set->list + at, (set->count - 1 - at) * sizeof *set->list);
    set->list[at] = address;
}

static struct value_range join(struct value_range a, struct value_range b)
{
    return (struct value_range){ MIN(a.low, b.low), MAX(a.high, b.high) };
}

static void add(struct observations *sum, const struct observations *more)
{
    if (!sum->count || !more->count) {
        *sum = sum->count ? *sum : *more;
        return;
    }
    sum->count += more->count;
    sum->range = join(sum->range, more->range);
    sum->times = join(sum->times, more->times);
    sum->addresses.count =
        more->addresses.count > FEW_ADDRESSES ? more->addresses.count : sum->addresses.count;
    for (unsigned i = 0; i < MIN(more->addresses.count, FEW_ADDRESSES); i++)
        add_address(&sum->addresses, more->addresses.list[i]);
}

void profile_add(struct address_profile *profile, const struct access *sample, const struct use *use)
{
    if (use->certainty == ADDRESS_LOST || use->certainty == ADDRESS_ASSUMED)
        return;
    struct profile_key key = key_of(sample->tid, use);
    struct profile_entry *entry = TABLE_GET(&profile->threads, struct profile_entry, &key);
    entry->pid = MAX(entry->pid, sample->pid);
    add(use->certainty == ADDRESS_CERTAIN ? &entry->certain
        : use->certainty == ADDRESS_AHEAD ? &entry->ahead
                                          : &entry->possible,
        &(struct observations){
            1, { use->addr, use->addr }, { sample->time, sample->time }, { { use->addr }, 1 } });
}

static struct profile_entry *add_entry(struct table *table, struct profile_key key,
                                       const struct profile_entry *more)
{
    struct profile_entry *entry = TABLE_GET(table, struct profile_entry, &key);
    entry->pid = MAX(entry->pid, more->pid);
    add(&entry->certain, &more->certain);
    add(&entry->possible, &more->possible);
    add(&entry->ahead, &more->ahead);
    return entry;
}

void profile_merge(struct address_profile *profile, const struct address_profile *other)
{
    TABLE_EACH(const struct profile_entry, entry, &other->threads)
        add_entry(&profile->threads, entry->key, entry);
}

void profile_finish(struct address_profile *profile)
{
    TABLE_EACH(const struct profile_entry, entry, &profile->threads) {
        struct use use = { entry->key.ip, .operand = (uint8_t)entry->key.task_and_operand };
        add_entry(&profile->processes, key_of(entry->pid, &use), entry)->thread_count +=
            entry->certain.count || entry->ahead.count;
    }
}

void profile_free(struct address_profile *profile)
{
    table_free(&profile->threads);
    table_free(&profile->processes);
}

/* For a thread that was hardly seen, as a short one, the others speak if they are many. */
static const struct profile_entry *find_entry(const struct address_profile *profile,
                                              const struct access *sample, const struct use *use)
{
    struct profile_key key = key_of(sample->tid, use);
    const struct profile_entry *own = TABLE_FIND(&profile->threads, struct profile_entry, &key);
    if (own && own->certain.count + own->ahead.count >= MIN_OBSERVATIONS)
        return own;
    key = key_of(sample->pid, use);
    const struct profile_entry *all = TABLE_FIND(&profile->processes, struct profile_entry, &key);
    return all && all->thread_count >= MIN_OBSERVATIONS ? all : own;
}

/* The observations begin and end a little inside the time for which they speak. */
static bool is_about_then(struct value_range times, uint64_t time)
{
    uint64_t outside = time < times.low ? times.low - time : time > times.high ? time - times.high : 0;
    return outside <= (times.high - times.low) / 2;
}

static bool does_run(const struct profile_entry *entry, const struct use *use)
{
    uint64_t vouched = use->is_only_suspect ? STALLS_PER_CERTAIN
                       : use->distance      ? NEARBY_PER_CERTAIN
                                            : POSSIBLE_PER_CERTAIN;
    return entry->certain.count * vouched >= entry->possible.count;
}

/* Possible addresses may be meaningless, so they count only where there are too few others. */
static struct address_set usual_addresses(const struct profile_entry *entry, const struct use *use,
                                          uint64_t time)
{
    struct observations seen = entry->certain;
    if (seen.count < MIN_OBSERVATIONS)
        add(&seen, &entry->ahead);
    if (seen.count < MIN_OBSERVATIONS && does_run(entry, use))
        add(&seen, &entry->possible);
    bool suffices =
        seen.addresses.count <= FEW_ADDRESSES && seen.count >= MIN_OBSERVATIONS * seen.addresses.count;
    return suffices && is_about_then(seen.times, time) ? seen.addresses : (struct address_set){ 0 };
}

bool profile_confirms(const struct address_profile *profile, const struct access *sample,
                      const struct use *use)
{
    if (use->certainty == ADDRESS_INVARIANT && use->on_stack)
        return true; /* seen only where it is the sampled instruction, so never for certain */
    const struct profile_entry *entry = find_entry(profile, sample, use);
    if (use->certainty == ADDRESS_ASSUMED)
        return !entry || !entry->certain.count ||
               (use->addr >= entry->certain.range.low && use->addr <= entry->certain.range.high);
    if (!entry || !does_run(entry, use))
        return false;
    if (use->certainty == ADDRESS_INVARIANT)
        return true;
    struct address_set usual = usual_addresses(entry, use, sample->time);
    return usual.count == 1 && usual.list[0] == use->addr;
}

struct address_set profile_recall(const struct address_profile *profile, const struct access *sample,
                                  const struct use *use)
{
    const struct profile_entry *entry = find_entry(profile, sample, use);
    return entry ? usual_addresses(entry, use, sample->time) : (struct address_set){ 0 };
}
