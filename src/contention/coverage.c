#include "contention/coverage.h"

enum {
    TICK_NS = 10000000, /* threads that are sampled on two CPUs within one tick ran at once */
};

static struct extremes widest(struct extremes a, struct extremes b)
{
    return (struct extremes){ MIN(a.least, b.least), MAX(a.most, b.most) };
}

static void add_tick(struct table *ticks, const struct tick *part)
{
    struct tick *tick = TABLE_GET(ticks, struct tick, &part->key);
    tick->actors = tick->samples ? widest(tick->actors, part->actors) : part->actors;
    tick->cpus = tick->samples ? widest(tick->cpus, part->cpus) : part->cpus;
    tick->samples += part->samples;
}

static void add_place(struct table *places, const struct hot_place *part)
{
    struct hot_place *sum = TABLE_GET(places, struct hot_place, &part->key);
    sum->samples += part->samples;
    sum->cost += part->cost;
}

static void add_hot_places(struct table *places, struct resolver *resolver, const struct access *access,
                           uint64_t cost)
{
    bool undecoded = origin_is_undecoded(access->origin);
    if (!undecoded && !(access->op & ACCESS_ATOMIC))
        return;
    struct place place = resolver_place(resolver, access->pid, access->ip, access->time);
    if (undecoded)
        add_place(places, &(struct hot_place){ { place, true }, 1, cost });
    if (access->op & ACCESS_ATOMIC)
        add_place(places, &(struct hot_place){ { place, false }, 1, cost });
}

void coverage_add(struct coverage *coverage, struct resolver *resolver, const struct access *access,
                  uint64_t cost, bool idle)
{
    coverage->first_time = coverage->samples++ ? MIN(coverage->first_time, access->time) : access->time;
    coverage->last_time = MAX(coverage->last_time, access->time);
    coverage->origins[access->origin]++;
    coverage->cost += cost;
    coverage->squared_cost += (unsigned __int128)cost * cost;
    coverage->idle += idle;
    lost_loads_add(&coverage->lost_loads, access);
    add_hot_places(&coverage->hot_places, resolver, access, cost);
    if (access->cpu >= 0)
        bitset_add(&coverage->cpus, (size_t)access->cpu);
    if (idle)
        return;
    int32_t actor = actor_of(access->tid, access->cpu);
    int32_t cpu = access->cpu >= 0 ? access->cpu : actor;
    table_add_word(&coverage->actors, (uint32_t)actor);
    add_tick(&coverage->ticks, &(struct tick){ access->time / TICK_NS, 1, { actor, actor }, { cpu, cpu } });
}

void coverage_add_nearby(struct coverage *coverage, const struct access *access)
{
    lost_loads_add(&coverage->lost_loads, access);
}

void coverage_merge(struct coverage *into, const struct coverage *from)
{
    if (!from->samples)
        return;
    TABLE_EACH(struct tick, tick, &from->ticks)
        add_tick(&into->ticks, tick);
    TABLE_EACH(struct table_word, actor, &from->actors)
        table_add_word(&into->actors, actor->key);
    TABLE_EACH(struct hot_place, place, &from->hot_places)
        add_place(&into->hot_places, place);
    lost_loads_merge(&into->lost_loads, &from->lost_loads);
    bitset_merge(&into->cpus, &from->cpus);
    for (int origin = 0; origin < ORIGIN_COUNT; origin++)
        into->origins[origin] += from->origins[origin];
    into->first_time = into->samples ? MIN(into->first_time, from->first_time) : from->first_time;
    into->last_time = MAX(into->last_time, from->last_time);
    into->samples += from->samples;
    into->idle += from->idle;
    into->cost += from->cost;
    into->squared_cost += from->squared_cost;
}

void coverage_free(struct coverage *coverage)
{
    table_free(&coverage->ticks);
    table_free(&coverage->actors);
    table_free(&coverage->hot_places);
    lost_loads_free(&coverage->lost_loads);
    bitset_free(&coverage->cpus);
}
