#include "decode/timer/plans.h"

#include <pthread.h>

enum {
    FILE_SHARDS = 8, /* the others are for generated code, so that it does not push the files' out */
    /* In bytes, for the plans of a shard. */
    FILE_ROOM = 16 << 20,
    GENERATED_ROOM = 4 << 20,
    /* For the functions of all readers, and of one at least. They only serve to make plans. */
    FUNCTION_ROOM = 32 << 20,
    LEAST_FUNCTION_ROOM = 4 << 20,
};

struct known_plan {
    struct plan_key key;
    const struct timer_plan *plan;
};

/* Plans that go together, once neither their shard nor any reader holds them. */
struct plan_batch {
    struct arena arena;
    unsigned holders;
};

/* A part of the plans, so that threads can make plans at once. */
struct shard {
    pthread_mutex_t lock;
    struct plan_batch *batch;
    struct table known; /* in that batch */
};

struct plans {
    struct function_reader functions; /* what each reader begins with */
    size_t function_room;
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
}

struct plans *plans_new(const struct isa *isa, const struct code_store *store, unsigned readers)
{
    struct plans *plans = xcalloc(1, sizeof *plans);
    plans->functions = (struct function_reader){ isa, store };
    plans->function_room = MAX(FUNCTION_ROOM / readers, LEAST_FUNCTION_ROOM);
    for (struct shard *shard = plans->shards; shard < plans->shards + PLAN_SHARDS; shard++) {
        pthread_mutex_init(&shard->lock, NULL);
        begin_batch(shard);
    }
    return plans;
}

void plans_free(struct plans *plans)
{
    for (struct shard *shard = plans->shards; shard < plans->shards + PLAN_SHARDS; shard++) {
        release(shard->batch);
        table_free(&shard->known);
        pthread_mutex_destroy(&shard->lock);
    }
    free(plans);
}

static void release_plans(struct plan_reader *reader)
{
    table_free(&reader->used);
    for (size_t i = 0; i < PLAN_SHARDS; i++)
        release(reader->held[i]);
    VEC_EACH(batch, &reader->stale)
        release(*batch);
    VEC_FREE(&reader->stale);
    memset(reader->held, 0, sizeof reader->held);
}

void plan_reader_release(struct plan_reader *reader)
{
    release_plans(reader);
    planner_free(&reader->planner);
    *reader = (struct plan_reader){ 0 };
}

/* Reading functions takes longer than planning, so the shard is left to other threads meanwhile. */
static void read_functions(const struct plans *plans, struct shard *shard, struct program *program,
                           const struct plan_key *key)
{
    pthread_mutex_unlock(&shard->lock);
    if (!program->reader.isa)
        program->reader = plans->functions;
    program_limit(program, plans->function_room);
    uint32_t index;
    program_function(program, key->place, &index);
    program_function(program, key->caller, &index);
    pthread_mutex_lock(&shard->lock);
}

static const struct timer_plan *make_plan(struct plans *plans, struct shard *shard, struct planner *planner,
                                          const struct plan_key *key, const struct timer_plan *any)
{
    if (shard->batch->arena.total > (key->place.image->copy ? GENERATED_ROOM : FILE_ROOM)) {
        begin_batch(shard);
        __atomic_add_fetch(&plans->drops, 1, __ATOMIC_RELAXED);
    }
    planner->arena = &shard->batch->arena;
    const struct timer_plan *plan =
        any ? timer_plan_make_called(planner, any, key->place, key->caller, key->to_caller)
            : timer_plan_make(planner, key->place);
    return TABLE_GET(&shard->known, struct known_plan, key)->plan = plan;
}

static const struct timer_plan *shared_plan(struct plans *plans, struct plan_reader *reader,
                                            const struct plan_key *key, const struct timer_plan *any)
{
    size_t index = hash_mix(key->place.image->index + key->caller.offset, key->place.offset << 20);
    index = key->place.image->copy ? FILE_SHARDS + index % (PLAN_SHARDS - FILE_SHARDS) : index % FILE_SHARDS;
    struct shard *shard = &plans->shards[index];
    pthread_mutex_lock(&shard->lock);
    if (!TABLE_FIND(&shard->known, struct known_plan, key))
        read_functions(plans, shard, &reader->planner.program, key);
    const struct known_plan *known = TABLE_FIND(&shard->known, struct known_plan, key);
    const struct timer_plan *plan = known ? known->plan : make_plan(plans, shard, &reader->planner, key, any);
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
        release_plans(reader);
        reader->drops = drops;
    }
    struct known_plan *known = TABLE_FIND(&reader->used, struct known_plan, key);
    if (!known) {
        known = TABLE_GET(&reader->used, struct known_plan, key);
        known->plan = shared_plan(plans, reader, key, any);
    }
    return known->plan;
}
