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
        &(struct observations){ 1, { use->addr, use->addr }, { sample->time, sample->time } });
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
static bool find_only_address(const struct profile_entry *entry, const struct use *use, uint64_t time,
                              uint64_t *address)
{
    struct observations seen = entry->certain;
    if (seen.count < MIN_OBSERVATIONS)
        add(&seen, &entry->ahead);
    if (seen.count < MIN_OBSERVATIONS && does_run(entry, use))
        add(&seen, &entry->possible);
    *address = seen.range.low;
    return seen.count >= MIN_OBSERVATIONS && seen.range.low == seen.range.high &&
           is_about_then(seen.times, time);
}

bool profile_confirms(const struct address_profile *profile, const struct access *sample,
                      const struct use *use)
{
    if (use->certainty == ADDRESS_INVARIANT && use->on_stack)
        return true; /* seen only where it is the sampled instruction, so never for certain */
    /* Some CPUs take interrupts only after instructions that stall, so the rest of a loop is never seen. The
     * way into the loop is taken only once, and does not explain a stall. */
    if (use->certainty == ADDRESS_INVARIANT && use->is_only_suspect)
        return true;
    const struct profile_entry *entry = find_entry(profile, sample, use);
    if (use->certainty == ADDRESS_ASSUMED)
        return !entry || !entry->certain.count ||
               (use->addr >= entry->certain.range.low && use->addr <= entry->certain.range.high);
    if (!entry || !does_run(entry, use))
        return false;
    uint64_t address;
    return use->certainty == ADDRESS_INVARIANT ||
           (find_only_address(entry, use, sample->time, &address) && address == use->addr);
}

bool profile_recall(const struct address_profile *profile, const struct access *sample, struct use *use)
{
    const struct profile_entry *entry = find_entry(profile, sample, use);
    return entry && find_only_address(entry, use, sample->time, &use->addr);
}
