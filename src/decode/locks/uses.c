#include "decode/locks/uses.h"

enum {
    /* The uses of a stretch from which on further locks, and further threads, are no longer told apart. */
    MOST_WITH_OWN_WORD = 256,
    MOST_WITH_OWN_THREAD = 768,
    MOST_HOLDINGS = 1 << 15,
};

struct first_use {
    struct {
        int32_t pid;
        uint32_t stack, stretch, waits;
    } key;
    uint64_t word;
    int32_t tid;
    bool is_set;
};

struct known_holding {
    struct {
        const struct place *frames;
        uint64_t word;
        int32_t tid;
        uint32_t waiter_stack;
        uint64_t state;
    } key;
};

void use_store_free(struct use_store *store)
{
    table_free(&store->firsts);
    table_free(&store->holdings);
}

uint32_t use_store_add(struct use_store *store, struct record_stamp stamp, uint64_t word, uint32_t stack,
                       bool waits)
{
    struct table *uses = &store->result->uses;
    uint64_t time = use_store_clamp(store, stamp.time);
    uint32_t stretch = (uint32_t)((time - store->times.first) /
                                  ((store->times.last - store->times.first) / LOCK_STRETCHES + 1));
    struct lock_use wanted = { { word, stamp.tid, stack, stretch, waits }, stamp.pid, time };
    struct lock_use *use = TABLE_FIND(uses, struct lock_use, &wanted.key);
    if (use)
        return (uint32_t)TABLE_INDEX(uses, use);
    struct first_use own = { { stamp.pid, stack, stretch, waits }, word, stamp.tid, true };
    struct first_use *first = TABLE_GET(&store->firsts, struct first_use, &own.key);
    if (!first->is_set)
        *first = own;
    wanted.key.word = store->counts[stretch] < MOST_WITH_OWN_WORD ? word : first->word;
    wanted.key.tid = store->counts[stretch] < MOST_WITH_OWN_THREAD ? stamp.tid : first->tid;
    size_t count = uses->count;
    use = TABLE_GET(uses, struct lock_use, &wanted.key);
    if (uses->count > count) {
        *use = wanted;
        store->counts[stretch]++;
    }
    return (uint32_t)TABLE_INDEX(uses, use);
}

void use_store_add_holding(struct use_store *store, struct lock_holding holding)
{
    const struct lock_use *waiter = use_store_at(store, holding.use);
    struct known_holding wanted = { { holding.stack.frames, waiter->key.word, holding.tid, waiter->key.stack,
                                      holding.asleep | holding.inferred << 1 | holding.preempted << 2 } };
    if (store->holdings.count >= MOST_HOLDINGS &&
        !TABLE_FIND(&store->holdings, struct known_holding, &wanted.key))
        wanted.key.word = wanted.key.tid = 0;
    const struct known_holding *known = TABLE_GET(&store->holdings, struct known_holding, &wanted.key);
    size_t index = TABLE_INDEX(&store->holdings, known);
    if (index == store->result->holdings.count)
        VEC_PUSH(&store->result->holdings, holding);
    store->result->holdings.items[index].sightings++;
}
