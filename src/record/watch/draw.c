#include "record/watch/draw.h"

enum {
    FIRST_PAGE_END = 4096,
    OLDEST_SAMPLE_NS = 30000000,
    SITE_SAMPLES = 8, /* the latest of a site, whose lines are candidates */
    /* Below this part of all samples, code is hardly worth a burst. */
    LEAST_PART = 400,
    HOT_PART = 16, /* from which on it is decoded just to learn which words it uses */
    SHORTEST_BURST_NS = 500000,
    FIRST_BURST_NS = 2000000,
    LONGEST_BURST_NS = 16000000,
};

/* An address at which samples fall. Its words are bits, by their distance from the sampled one, plus
 * LINE_WORDS: the elements of a pool are alike in that. */
struct sampled_site {
    uint64_t key;
    double weight;
    uint64_t samples;
    double learnt;  /* about the number of bursts */
    double doubt;   /* from 0 to 1: that its time is spent on memory; 0 until it has been decoded */
    unsigned quiet; /* bursts in a row that showed no move */
    unsigned tried, used_by_others;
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
    table_free(&drawer->lines);
    *drawer = (struct drawer){ .random = drawer->random };
}

static struct sampled_site *site_of(struct drawer *drawer, uint64_t address)
{
    return TABLE_GET(&drawer->sites, struct sampled_site, &address);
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

/* A site's bursts then grow with the cube root of its time. */
static uint64_t draw_site(struct drawer *drawer, const struct activity *activity)
{
    struct lottery lottery = { &drawer->random };
    uint64_t drawn = 0;
    RECENT_EACH(cpu, sample, activity)
    {
        const struct sampled_site *site = site_of(drawer, sample->ip);
        bool matters = site->samples > 1 && site->weight * LEAST_PART >= drawer->weight;
        double weight =
            (double)sample->weight * (1 - site->doubt) / ((1 + site->learnt) * (1 + site->learnt));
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
    unsigned blame = use->blame, most = 0;
    for (const struct use *other = reading->uses; other < reading->uses + reading->count; other++) {
        most = MAX(most, other->on_stack ? 0 : other->blame);
        if (other->ip == use->ip && other->certainty == ADDRESS_LOST)
            blame = MAX(blame, other->blame);
    }
    if (blame)
        return blame == most ? 1 : 1.0 / 2;
    return use->certainty != ADDRESS_CERTAIN ? 1.0 / 1024 : 1.0 / 32;
}

static int compare_ages(const void *left, const void *right)
{
    return COMPARE((*(const struct recent_sample *const *)right)->time,
                   (*(const struct recent_sample *const *)left)->time);
}

/* Returns the greatest suspicion of any line, or 0 if it drew none. */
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
            double weight = suspicion(&reading, use),
                   learnt = line_of(drawer, sample->pid, use->addr)->learnt;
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
    const struct sampled_site *site = site_of(drawer, draw->site);
    unsigned sampled = word_position(head->words[0]), taken = 1U << sampled, likely = 0;
    unsigned known = line_of(drawer, head->pid, head->words[0])->moved;
    unsigned untried = ~(site->tried >> (LINE_WORDS - sampled));
    unsigned alike = site->used_by_others >> (LINE_WORDS - sampled);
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
    double suspected = draw_line(drawer, activity, decoder, draw);
    struct sampled_site *site = site_of(drawer, draw->site);
    /* It was drawn on a hope that it does not fulfil. */
    bool disappoints = 2 * suspected < 1 - site->doubt;
    site->doubt = 1 - MAX(suspected, 1.0 / 1024);
    if (disappoints)
        return false;
    draw->duration = site->duration ?: FIRST_BURST_NS;
    draw->most_running = site->most_running ?: SIZE_MAX;
    draw_words(drawer, activity, decoder, draw);
    return true;
}

void drawer_learn(struct drawer *drawer, const struct draw *draw, const struct outcome *outcome)
{
    struct sampled_site *site = site_of(drawer, draw->site);
    struct watched_line *line = line_of(drawer, draw->head.pid, draw->head.words[0]);
    unsigned shift = LINE_WORDS - word_position(draw->head.words[0]);
    for (size_t i = 1; i < BURST_WORDS; i++)
        site->tried |= 1U << word_position(draw->head.words[i]) << shift;
    site->used_by_others |= outcome->used_by_others << shift;
    bool moved = outcome->is_shared && outcome->is_written;
    line->moved |= moved ? outcome->used : 0;
    site->quiet = moved ? 0 : site->quiet + 1;
    /* A pool's line gives few hits, so it takes more bursts. Quiet code will most likely stay so. */
    double learnt = (outcome->ran_out ? 1 : 0.5) * (1 + site->quiet);
    site->learnt += learnt;
    line->learnt += learnt;
    uint64_t duration =
        outcome->ran_out ? MAX(2 * outcome->duration, draw->duration / 4) : 2 * draw->duration;
    site->duration = MIN(MAX(duration, SHORTEST_BURST_NS), LONGEST_BURST_NS);
    if (!outcome->duration && outcome->ran_out)
        site->most_running = MAX(outcome->running / 2, 2);
}
