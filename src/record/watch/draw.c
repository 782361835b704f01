#include "record/watch/draw.h"

enum {
    FIRST_PAGE_END = 4096,
    OLDEST_SAMPLE_NS = 30000000,
    SITE_SAMPLES = 8, /* the latest of a site, whose lines are candidates */
    /* Below this part of all samples, code is hardly worth a burst. */
    LEAST_PART = 400,
    HOT_PART = 16, /* from which on it is decoded just to learn which words it uses */
    ENOUGH_BURSTS = 3,
    TELLING_HITS = 8,
    WANTED_HITS = 32, /* in a burst: more tell little more */
    FIRST_HITS_PER_WORD = 12,
    FEWEST_HITS_PER_WORD = 6,
    SHORTEST_BURST_NS = 500000,
    FIRST_BURST_NS = 2000000,
    LONGEST_BURST_NS = 16000000,
};

/* An address at which samples fall. Any of a few instructions before it may be the cause. */
struct sampled_site {
    uint64_t key;
    double weight;
    uint64_t samples;
    double promise; /* of the best of those, when it was last drawn; 0 until then */
};

/* One that uses memory. Its words are bits, by their distance from its own, plus LINE_WORDS: the elements of
 * a pool are alike in that. */
struct watched_instruction {
    uint64_t key;
    double learnt;  /* about the number of telling bursts */
    unsigned quiet; /* bursts in a row that showed no move */
    unsigned tried, used_by_others;
    unsigned hits_per_word;
    uint64_t duration;
    size_t most_running;
};

struct watched_line {
    struct {
        uint64_t pid, address;
    } key;
    double learnt;
    unsigned moved; /* the words that were used in bursts which showed it shared */
};

/* One of many candidates, drawn in a single pass in proportion to their weights. */
struct lottery {
    uint64_t *random;
    double total;
};

static bool takes_lead(struct lottery *lottery, double weight)
{
    *lottery->random += 0x9e3779b97f4a7c15;
    double chance = (double)(hash_mix(1, hash_mix(0, *lottery->random)) >> 11) / (double)(UINT64_C(1) << 53);
    lottery->total += weight;
    return chance * lottery->total < weight;
}

#define RECENT_EACH(cpu, sample, activity)                                                       \
    TABLE_EACH(const struct active_cpu, cpu, &(activity)->cpus)                                  \
        for (const struct recent_sample *sample = cpu->samples;                                  \
             sample && sample < cpu->samples + MIN(cpu->sample_count, RECENT_SAMPLES); sample++) \
            if (sample->time + OLDEST_SAMPLE_NS >= (activity)->now)

void drawer_clear(struct drawer *drawer)
{
    table_free(&drawer->sites);
    table_free(&drawer->instructions);
    table_free(&drawer->lines);
    *drawer = (struct drawer){ .random = drawer->random };
}

static struct sampled_site *site_of(struct drawer *drawer, uint64_t address)
{
    return TABLE_GET(&drawer->sites, struct sampled_site, &address);
}

static struct watched_instruction *instruction_of(struct drawer *drawer, uint64_t address)
{
    return TABLE_GET(&drawer->instructions, struct watched_instruction, &address);
}

/* How much another burst is worth: much until a verdict is possible, and then quickly less. */
static double worth(double learnt)
{
    return learnt < ENOUGH_BURSTS ? 1 / (1 + learnt) : 1 / ((1 + learnt) * (1 + learnt) * (1 + learnt));
}

static struct watched_line *line_of(struct drawer *drawer, int32_t pid, uint64_t address)
{
    uint64_t key[] = { (uint32_t)pid, address / WATCHED_LINE_SIZE };
    return TABLE_GET(&drawer->lines, struct watched_line, key);
}

void drawer_see_sample(struct drawer *drawer, const struct sample *sample)
{
    struct sampled_site *site = site_of(drawer, sample->ip);
    double weight = (double)MAX(sample->weight, 1);
    site->samples++;
    site->weight += weight;
    drawer->weight += weight;
}

static uint64_t draw_site(struct drawer *drawer, const struct activity *activity)
{
    struct lottery lottery = { &drawer->random };
    uint64_t drawn = 0;
    RECENT_EACH(cpu, sample, activity)
    {
        const struct sampled_site *site = site_of(drawer, sample->ip);
        bool matters = site->samples > 1 && site->weight * LEAST_PART >= drawer->weight;
        double weight = (double)sample->weight * (site->promise ?: 1);
        /* A thread that has left its CPU has mostly left its lines too. */
        weight /= sample->tid == cpu->tid ? 1 : 4;
        if (takes_lead(&lottery, matters ? weight : weight / 64))
            drawn = sample->ip;
    }
    return drawn;
}

static bool is_candidate(const struct use *use)
{
    return use->certainty != ADDRESS_LOST && !use->on_stack && !use->thread_relative &&
           use->addr >= FIRST_PAGE_END && (int64_t)use->addr > 0;
}

/* An access that cannot have stalled may still lie beside a load that lost its address, or be the store that
 * such a load waits for. A walk along a list has lost its node, but is about to load the next. */
static double suspicion(const struct timer_reading *reading, const struct use *use)
{
    bool is_blamed = use->blame;
    for (const struct use *other = reading->uses; other < reading->uses + reading->count; other++)
        is_blamed |= other->ip == use->ip && other->certainty == ADDRESS_LOST && other->blame;
    if (is_blamed)
        return 1;
    return use->certainty != ADDRESS_CERTAIN ? 1.0 / 1024 : 1.0 / 32;
}

static int compare_ages(const void *left, const void *right)
{
    return COMPARE((*(const struct recent_sample *const *)right)->time,
                   (*(const struct recent_sample *const *)left)->time);
}

/* Returns the site's promise, or 0 if it drew no line. */
static double draw_line(struct drawer *drawer, const struct activity *activity, struct live_decoder *decoder,
                        struct draw *draw)
{
    VEC(const struct recent_sample *) samples = { 0 };
    RECENT_EACH(cpu, sample, activity)
    if (sample->ip == draw->site)
        VEC_PUSH(&samples, sample);
    VEC_SORT(&samples, compare_ages);
    struct lottery lottery = { &drawer->random };
    double greatest = 0;
    for (size_t i = 0; i < MIN(samples.count, SITE_SAMPLES); i++) {
        const struct recent_sample *sample = samples.items[i];
        struct timer_reading reading;
        if (i && !live_decoder_knows(decoder, sample))
            continue;
        live_decoder_read(decoder, sample, &reading);
        for (const struct use *use = reading.uses; use < reading.uses + reading.count; use++) {
            if (!is_candidate(use))
                continue;
            double weight = suspicion(&reading, use) * worth(instruction_of(drawer, use->ip)->learnt);
            double learnt = line_of(drawer, sample->pid, use->addr)->learnt;
            greatest = MAX(greatest, weight);
            if (!takes_lead(&lottery, weight / (1 + learnt) / (double)(1 + i)))
                continue;
            draw->head = (struct burst_head){ .ip = use->ip,
                                              .words[0] = use->addr / WATCHED_WORD_SIZE * WATCHED_WORD_SIZE,
                                              .pid = sample->pid,
                                              .tid = sample->tid };
        }
    }
    VEC_FREE(&samples);
    return greatest;
}

/* The words that other threads' samples show in use: in this line, and in any. */
static void find_sampled_words(struct drawer *drawer, const struct activity *activity,
                               struct live_decoder *decoder, const struct burst_head *head, unsigned *here,
                               unsigned *anywhere)
{
    RECENT_EACH(cpu, sample, activity)
    {
        struct timer_reading reading;
        if (sample->tid == head->tid ||
            !(live_decoder_knows(decoder, sample) ||
              (sample->pid == head->pid && site_of(drawer, sample->ip)->weight * HOT_PART >= drawer->weight)))
            continue;
        live_decoder_read(decoder, sample, &reading);
        for (const struct use *use = reading.uses; use < reading.uses + reading.count; use++) {
            unsigned word = is_candidate(use) ? 1U << word_position(use->addr) : 0;
            *here |= (use->addr ^ head->words[0]) < WATCHED_LINE_SIZE ? word : 0;
            *anywhere |= use->blame ? word : 0;
        }
    }
}

/* The last word is never one of those known to be in use while there are others, so that each pair is seen
 * together in the end. */
static void draw_words(struct drawer *drawer, const struct activity *activity, struct live_decoder *decoder,
                       struct draw *draw)
{
    struct burst_head *head = &draw->head;
    const struct watched_instruction *user = instruction_of(drawer, head->ip);
    unsigned sampled = word_position(head->words[0]), taken = 1U << sampled, likely = 0;
    unsigned known = line_of(drawer, head->pid, head->words[0])->moved;
    unsigned untried = ~(user->tried >> (LINE_WORDS - sampled));
    unsigned alike = user->used_by_others >> (LINE_WORDS - sampled);
    find_sampled_words(drawer, activity, decoder, head, &known, &likely);
    for (size_t i = 1; i < BURST_WORDS; i++) {
        struct lottery lottery = { &drawer->random };
        unsigned drawn = 0;
        for (unsigned word = 0; word < LINE_WORDS; word++) {
            double weight = (known >> word & 1 ? i + 1 < BURST_WORDS ? 1e6 : 8 : 1) *
                            (alike >> word & 1 ? 16 : 1) * (untried >> word & 1 ? 4 : 1) *
                            (likely >> word & 1 ? 3 : 1);
            if (!(taken >> word & 1) && takes_lead(&lottery, weight))
                drawn = word;
        }
        taken |= 1U << drawn;
        head->words[i] = head->words[0] + ((uint64_t)drawn - sampled) * WATCHED_WORD_SIZE;
    }
}

bool drawer_draw(struct drawer *drawer, const struct activity *activity, struct live_decoder *decoder,
                 struct draw *draw)
{
    draw->site = draw_site(drawer, activity);
    if (!draw->site)
        return false;
    double promise = draw_line(drawer, activity, decoder, draw);
    struct sampled_site *site = site_of(drawer, draw->site);
    bool was_overrated = 2 * promise < (site->promise ?: 1);
    site->promise = promise ?: MIN(site->promise ?: 1, 1.0 / 4096);
    if (was_overrated || !promise)
        return false;
    const struct watched_instruction *user = instruction_of(drawer, draw->head.ip);
    draw->duration = user->duration ?: FIRST_BURST_NS;
    draw->hits_per_word = user->hits_per_word ?: FIRST_HITS_PER_WORD;
    draw->most_running = user->most_running ?: SIZE_MAX;
    draw_words(drawer, activity, decoder, draw);
    return true;
}

void drawer_learn(struct drawer *drawer, const struct draw *draw, const struct outcome *outcome)
{
    struct watched_instruction *user = instruction_of(drawer, draw->head.ip);
    struct watched_line *line = line_of(drawer, draw->head.pid, draw->head.words[0]);
    unsigned shift = LINE_WORDS - word_position(draw->head.words[0]);
    for (size_t i = 1; i < BURST_WORDS; i++)
        user->tried |= 1U << word_position(draw->head.words[i]) << shift;
    user->used_by_others |= outcome->used_by_others << shift;
    bool moved = outcome->is_shared && outcome->is_written;
    line->moved |= moved ? outcome->used : 0;
    user->quiet = moved ? 0 : user->quiet + 1;
    /* A pool's line may give few hits, and then it takes more bursts. Quiet code will most likely stay so. */
    double learnt = (outcome->hits >= TELLING_HITS ? 1 : 0.5) * (user->quiet > ENOUGH_BURSTS ? 3 : 1);
    user->learnt += learnt;
    line->learnt += learnt;
    uint64_t duration =
        outcome->ran_out ? MAX(2 * outcome->duration, draw->duration / 4) : 2 * draw->duration;
    user->duration = MIN(MAX(duration, SHORTEST_BURST_NS), LONGEST_BURST_NS);
    /* Many threads need their hits to last until all have begun. */
    size_t hits =
        draw->hits_per_word * MAX(WANTED_HITS, TELLING_HITS * outcome->running) / MAX(outcome->hits, 1);
    if (outcome->ran_out)
        user->hits_per_word = (unsigned)MAX(outcome->duration ? hits : 2 * draw->hits_per_word,
                                            FEWEST_HITS_PER_WORD + outcome->running);
    if (!outcome->duration && outcome->ran_out)
        user->most_running = MAX(outcome->running / 2, 2);
}
