#include "decode/timer/plans.h"

#include <pthread.h>

enum {
    SHARD_BITS = 18, /* of a stretch of code that belongs to one shard */
    FILE_SHARDS = 8, /* the others are for generated code, so that it does not push the files' out */
};

/* Of a shard, in bytes. Functions only serve to make plans, and take several times their room. */
struct shard_room {
    size_t functions, plans;
};

static const struct shard_room file_room = { 4 << 20, 16 << 20 }, generated_room = { 1 << 20, 4 << 20 };

struct known_plan {
    struct plan_key key;
    const struct timer_plan *plan;
};

/* Plans that go together, once neither their shard nor any reader holds them. */
struct plan_batch {
    struct arena arena;
    unsigned holders;
};

/* The plans for a part of the code, so that threads can make plans at once. */
struct shard {
    pthread_mutex_t lock;
    struct planner planner;
    struct plan_batch *batch;
    struct table known; /* in that batch */
};

struct plans {
    unsigned drops; /* of batches by their shards */
    char apart[128];
    struct shard shards[PLAN_SHARDS];
};

static void release(struct plan_batch *batch)
{
    if (!batch || __atomic_sub_fetch(&batch->holders, 1, __ATOMIC_ACQ_REL))
        return;
    arena_free(&batch->arena);
    free(batch);
}

static void begin_batch(struct shard *shard)
{
    release(shard->batch);
    table_free(&shard->known);
    shard->batch = xcalloc(1, sizeof *shard->batch);
    shard->batch->holders = 1;
    shard->planner.arena = &shard->batch->arena;
}

struct plans *plans_new(const struct isa *isa, const struct code_store *store)
{
    struct plans *plans = xcalloc(1, sizeof *plans);
    for (struct shard *shard = plans->shards; shard < plans->shards + PLAN_SHARDS; shard++) {
        shard->planner.program = (struct program){ { isa, store } };
        pthread_mutex_init(&shard->lock, NULL);
        begin_batch(shard);
    }
    return plans;
}

void plans_free(struct plans *plans)
{
    for (struct shard *shard = plans->shards; shard < plans->shards + PLAN_SHARDS; shard++) {
        planner_free(&shard->planner);
        release(shard->batch);
        table_free(&shard->known);
        pthread_mutex_destroy(&shard->lock);
    }
    free(plans);
}

void plan_reader_release(struct plan_reader *reader)
{
    table_free(&reader->used);
    for (size_t i = 0; i < PLAN_SHARDS; i++)
        release(reader->held[i]);
    VEC_EACH(batch, &reader->stale)
        release(*batch);
    VEC_FREE(&reader->stale);
    *reader = (struct plan_reader){ 0 };
}

static const struct timer_plan *make_plan(struct plans *plans, struct shard *shard,
                                          const struct plan_key *key, const struct timer_plan *any)
{
    const struct shard_room *room = key->place.image->copy ? &generated_room : &file_room;
    if (shard->batch->arena.total > room->plans) {
        begin_batch(shard);
        __atomic_add_fetch(&plans->drops, 1, __ATOMIC_RELAXED);
    }
    struct planner *planner = &shard->planner;
    const struct timer_plan *plan =
        any ? timer_plan_make_called(planner, any, key->place, key->caller, key->to_caller)
            : timer_plan_make(planner, key->place);
    program_limit(&planner->program, room->functions);
    return TABLE_GET(&shard->known, struct known_plan, key)->plan = plan;
}

static const struct timer_plan *shared_plan(struct plans *plans, struct plan_reader *reader,
                                            const struct plan_key *key, const struct timer_plan *any)
{
    size_t index = key->place.image->index + (key->place.offset >> SHARD_BITS);
    index = key->place.image->copy ? FILE_SHARDS + index % (PLAN_SHARDS - FILE_SHARDS) : index % FILE_SHARDS;
    struct shard *shard = &plans->shards[index];
    pthread_mutex_lock(&shard->lock);
    const struct known_plan *known = TABLE_FIND(&shard->known, struct known_plan, key);
    const struct timer_plan *plan = known ? known->plan : make_plan(plans, shard, key, any);
    if (reader->held[index] != shard->batch) {
        if (reader->held[index])
            VEC_PUSH(&reader->stale, reader->held[index]);
        reader->held[index] = shard->batch;
        __atomic_add_fetch(&shard->batch->holders, 1, __ATOMIC_RELAXED);
    }
    pthread_mutex_unlock(&shard->lock);
    return plan;
}

const struct timer_plan *plans_find(struct plans *plans, struct plan_reader *reader,
                                    const struct plan_key *key, const struct timer_plan *any)
{
    unsigned drops = __atomic_load_n(&plans->drops, __ATOMIC_RELAXED);
    if (UNLIKELY(drops != reader->drops) && !any) {
        plan_reader_release(reader);
        reader->drops = drops;
    }
    struct known_plan *known = TABLE_FIND(&reader->used, struct known_plan, key);
    if (!known) {
        known = TABLE_GET(&reader->used, struct known_plan, key);
        known->plan = shared_plan(plans, reader, key, any);
    }
    return known->plan;
}
