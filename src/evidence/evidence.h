/* What was seen of memory: lines, each with what the samples and the watchpoints showed of it.
 *
 * A *sighting* is one access, shown by a sample or by a watchpoint's hit. Sightings are collected in parts
 * (sightings.h), by worker or by slice of time, and any parts merge into evidence (lines.h). From then on
 * nothing changes it: the judge (contention/judge.h) only reads. */
#pragma once

#include "base/arena.h"
#include "evidence/coverage.h"
#include "units/units.h"

enum sighting_flag {
    SIGHTING_FIRST = 1,     /* of its sample's on this line */
    SIGHTING_MAY_STALL = 2, /* as in struct access */
    SIGHTING_INFERRED = 4,  /* its address, or that the cost is its own, is inferred */
    SIGHTING_HITM = 8,
    SIGHTING_PEER = 16,
    SIGHTING_REMOTE = 32,
    SIGHTING_FROM_MEMORY = 64, /* no cache had the line, so it was no transfer */
    SIGHTING_FROM_OWN_CACHE = 128,
    SIGHTING_SPINS = 256,     /* as in struct access */
    SIGHTING_UNSTALLED = 512, /* a plain store, in a sample of time in which nothing waited for memory */
    SIGHTING_HIT = 1024,      /* a watchpoint's */
    SIGHTING_SNOOP = SIGHTING_HITM | SIGHTING_PEER,
};

/* Who made an access, and to which generation of its line. */
struct actor {
    int32_t thread;
    uint32_t stack, generation;
    int32_t cpu; /* -1 if unknown */
};

struct sighting {
    uint64_t time;
    uint64_t cost; /* its sample's, if it may stall */
    struct actor actor;
    float weight;        /* how many events it stands for */
    uint32_t period;     /* ns from one sample of a busy CPU to its next, at that time */
    uint32_t site, line; /* indexes */
    uint32_t source;     /* the number of its sample; of a hit, that of its burst */
    uint32_t samples;    /* how many bear its cost */
    uint16_t offset;
    uint16_t flags;
    uint8_t size, op;
    uint8_t rank;  /* among its sample's, the likeliest to have stalled first */
    uint8_t shift; /* one in 2^shift of its kind was kept */
};

/* All that one sample shows of one line. */
struct line_sample {
    uint64_t time;
    const struct sighting *sightings;
    float weight;         /* that of its heaviest sighting */
    uint32_t thread, cpu; /* dense; an unknown one goes by the other */
    uint16_t flags;       /* of all its sightings */
    uint8_t sighting_count;
    bool writes : 1;
    bool stalls : 1; /* it may bear a cost */
};

/* A short time in which some words of one line were watched. */
struct line_burst {
    uint64_t begin, duration;
    uint64_t hit_cost;                /* ns for which a hit holds its thread up */
    uint64_t words;                   /* a bit for each 8 bytes that were watched */
    const struct sighting *sightings; /* its hits */
    uint32_t sighting_count;
};

/* Samples without an address. */
struct lost_samples {
    uint64_t count, cost;
};

static inline void lost_samples_add(struct lost_samples *sum, struct lost_samples part)
{
    sum->count += part.count;
    sum->cost += part.cost;
}

/* An instruction, reached through one chain of callers in one process. */
struct site {
    struct place place;
    int32_t pid;
    uint32_t code;               /* equal for the sites of one instruction under one `user` */
    const struct place *callers; /* return addresses, innermost first */
    size_t caller_count;
    struct place user; /* the caller that tells two uses of a library's or a lock's code apart, or nothing */
    struct lost_samples lost;
};

struct line {
    /* How its earliest sighting reached it. */
    uint64_t time, address;
    const struct mapping *mapping;
    int32_t pid;

    uint32_t page; /* equal for the lines of one page, which are neighbours in the evidence */
    /* Each in order of time; the hits come after the other sightings. */
    const struct sighting *sightings;
    const struct line_sample *samples;
    const struct line_burst *bursts;
    uint32_t sighting_count, sample_count, burst_count;
};

struct evidence {
    struct trace *trace;
    struct units *units;
    unsigned line_size;           /* doubled under --double-cl */
    bool count_samples;           /* there are no latencies, so the mean sample costs 1 */
    bool cost_is_time, has_times; /* as in struct sampler */
    struct coverage coverage;
    double cost_scale;  /* what a kept cost is worth in the total, beside its shift */
    double stores;      /* the weight of all plain stores */
    uint64_t busy_time; /* during which there are samples */
    uint64_t period;    /* the samples' mean */
    uint64_t slice;     /* time is cut into slices this long, each kept or left out whole */
    uint64_t stride;    /* the time that a kept slice stands for; 0 if all are kept */

    VEC(struct line) lines;
    VEC(struct site) sites;
    struct sighting *sightings;
    struct memory_unit *sighted_units; /* of each sighting; NULL if all would be zeroed */
    struct line_sample *samples;
    struct line_burst *bursts;
    size_t sighting_count, sample_count, burst_count;
    size_t source_count, thread_count, cpu_count;
    struct arena arena;
};

void evidence_free(struct evidence *evidence);

#define EACH_SIGHTING(item, of) \
    for (const struct sighting *item = (of)->sightings; item < (of)->sightings + (of)->sighting_count; item++)
#define EACH_SAMPLE(item, of) \
    for (const struct line_sample *item = (of)->samples; item < (of)->samples + (of)->sample_count; item++)
#define EACH_BURST(item, of) \
    for (const struct line_burst *item = (of)->bursts; item < (of)->bursts + (of)->burst_count; item++)

/* Within so many ns of a sample, each other busy CPU has one: clocks of one rate keep their distance, which
 * is half a period at most, give or take a tenth. Turns under 125 us are contention at any rate. */
static inline uint64_t instant_of(uint64_t period)
{
    return MAX(period * 11 / 20, 125000);
}

static inline bool line_is_kernels(const struct line *line)
{
    return (int64_t)line->address < 0;
}

/* Whether memory had to move between two accesses. A goroutine that is now on another thread has only taken
 * its own data along, and in another generation the memory is another object's. */
static inline bool actors_are_rivals(struct actor a, struct actor b)
{
    return actor_of(a.thread, a.cpu) != actor_of(b.thread, b.cpu) && (a.cpu != b.cpu || a.cpu < 0) &&
           a.generation == b.generation && a.generation != GENERATION_NONE &&
           !access_same_stack(a.stack, b.stack);
}

static inline bool samples_are_rivals(const struct line_sample *a, const struct line_sample *b)
{
    return a->thread != b->thread && actors_are_rivals(a->sightings->actor, b->sightings->actor);
}

static inline bool sightings_overlap(const struct sighting *a, const struct sighting *b)
{
    return a->offset < b->offset + MAX(b->size, 1) && b->offset < a->offset + MAX(a->size, 1);
}

static inline uint32_t sighting_code(const struct evidence *evidence, const struct sighting *sighting)
{
    return evidence->sites.items[sighting->site].code;
}

/* NULL if it would be zeroed. */
static inline const struct memory_unit *sighting_unit(const struct evidence *evidence,
                                                      const struct sighting *sighting)
{
    return evidence->sighted_units ? &evidence->sighted_units[sighting - evidence->sightings] : NULL;
}

/* In the run's total. */
static inline double sighting_cost(const struct evidence *evidence, const struct sighting *sighting)
{
    return (double)sighting->cost * evidence->cost_scale * (double)(UINT64_C(1) << sighting->shift);
}

/* Each process may have shared memory at an address of its own. The line knows only the first one's. */
static inline struct unit_query line_query(const struct line *line, const struct site *site, unsigned offset,
                                           uint64_t time)
{
    bool elsewhere = line->mapping && line->mapping->shared_memory;
    return (struct unit_query){ site->place,
                                site->callers,
                                (uint32_t)site->caller_count,
                                .address = line->address + offset,
                                .time = elsewhere ? line->time : time,
                                .pid = line->pid };
}

static inline struct unit_query sighting_query(const struct evidence *evidence,
                                               const struct sighting *sighting)
{
    struct unit_query query =
        line_query(&evidence->lines.items[sighting->line], &evidence->sites.items[sighting->site],
                   sighting->offset, sighting->time);
    query.line = sighting->line;
    query.tid = sighting->actor.thread;
    query.size = sighting->size;
    query.op = sighting->op;
    return query;
}
