/* What the judge concludes: groups of lines that are contended alike, with their cost and their kind; and why
 * other lines were turned down. */
#pragma once

#include "contention/verdict.h"
#include "evidence/evidence.h"

/* Sums over contended accesses. A zeroed one is empty. */
struct weight {
    uint64_t samples, cost;
    double sightings; /* each counted by how much of its stall is contention */
    /* Of the cost and of the sightings: the parts that are false sharing, and that are known to be either. */
    double false_cost, known_cost, false_sightings, known_sightings;
};

enum charge_flag {
    CHARGE_INFERRED = 1, /* as SIGHTING_INFERRED */
    CHARGE_RIVALLED = 2, /* other users write the same bytes at the same time */
    CHARGE_WAITS = 4,    /* not an access, but time in the slow path of the lock at these bytes */
    CHARGE_HIT = 8,      /* a watchpoint saw it */
};

#define FALSE_PART_UNKNOWN (-1.0f)

/* What contention cost one thread at some bytes of a line, in one piece of code, at one time. */
struct charge {
    const struct line *line;
    const struct site *site;
    const struct memory_unit *unit; /* may be NULL */
    uint64_t time, cost;
    uint32_t samples;
    float sightings;  /* as in struct weight */
    float false_part; /* from 0 to 1: how much of it would go if each unit had a line of its own */
    int32_t tid;
    int16_t cpu;
    uint16_t offset;
    uint8_t size, op, flags;
};

static inline struct unit_query charge_query(const struct charge *charge)
{
    return line_query(charge->line, charge->site, charge->offset, charge->time);
}

struct group {
    VEC(const struct line *) lines; /* the best known first */
    VEC(struct charge) charges;     /* line by line, in that order */
    struct weight weight;
    enum verdict verdict; /* with its locks */
    uint64_t snoops, remote_snoops, inferred_cost;
    double stores;       /* the weight of its plain stores */
    uint64_t line_count; /* with those of a pool that were never sampled */
    bool is_pool;        /* it has lines that were sampled too seldom to be judged alone */
    bool is_aligned;     /* its objects move, so its charges' offsets are those in the object */
    bool proven;         /* else its samples are too few to rule out chance */
    /* Of a watched line, on average; 0 if none was seen to move. Watching slows busy users down, and then
     * this is only the least that it can be. */
    double moves_per_second;
    bool moves_are_least;
    struct group_locks *locks; /* NULL unless threads went beyond a lock's line for it: see locks.h */
};

enum reason {
    REASON_NONE,
    REASON_TOOK_TURNS,  /* seen: meetings within an instant; expected: by chance */
    REASON_STAYED,      /* seen: moves; expected: the bursts in which they were looked for */
    REASON_HANDED_OVER, /* seen: moves that carried data from one user to the next; expected: all moves */
    REASON_PASSING,     /* see struct memory_unit */
    REASON_CONSTANT,
    REASON_COUNT,
};

struct rejection {
    enum reason reason;
    double seen, expected;
    const struct line *line; /* the best known */
    size_t line_count;
    uint64_t cost; /* of the stalls at its accesses */
};

/* A zeroed one is empty. */
struct judgement {
    VEC(struct group) groups; /* costliest first, but for their locks: see locks_conclude */
    VEC(struct rejection) rejections;
};

void weight_add(struct weight *sum, struct weight part);
void weight_add_charge(struct weight *weight, const struct charge *charge);

/* A part's importance in a whole: the mean of its shares of the cost and of the sightings, since a cheap
 * store causes stalls that others pay for. */
double weight_share(struct weight part, struct weight whole);

/* From 0 to 1: how much of the cost is false sharing; of the sightings, if they cost nothing. */
double weight_false_share(struct weight weight);

/* `run_cost` is that of the whole run, or 0 to judge the weight by itself. */
enum verdict weight_verdict(struct weight weight, uint64_t run_cost);

void group_free(struct group *group);
void judgement_free(struct judgement *judgement);
