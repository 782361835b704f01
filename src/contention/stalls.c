#include "contention/stalls.h"

#include "contention/concurrency.h"

enum {
    LEAST_VISITS = 16,    /* of a line, and */
    LEAST_CPU_VISITS = 4, /* for each CPU, to tell its own use from the others' */
    /* A stretch is judged as one. It is short, so that phases stay apart; but has enough visits for each CPU
     * that one sampled store among them accounts for all. */
    STRETCH_CPU_VISITS = 64,
    OUTNUMBER = 4,
    RECENT_CPU_VISITS = 8, /* a CPU that had the line within so many visits for each CPU has not left it */
    SNOOP_REACH = 4,       /* in mean gaps: 98% of the time between random snoops is that near to the next */
};

void stalls_raise(const struct visit *visit, double share)
{
    EACH_TOUCH(touch, visit)
        if (!(touch->flags & TOUCH_FROM_MEMORY))
            touch->share = MAX(touch->share, (float)MIN(share, 1));
}

void stalls_find_readers(const struct crowd *crowd, struct visit *visits)
{
    for (struct visit *visit = visits; visit < visits + crowd->count; visit++) {
        const struct crowd_sum *own = crowd_own(crowd, visit);
        uint32_t writes = crowd->all.visits[1] - own->visits[1];
        visit->readers_disturb = visit->writes && crowd_meetings(crowd, visit) - writes > OUTNUMBER * writes;
    }
}

/* Whether the line comes back to a CPU that had lost it, and does not only go on from user to user. `crowd`
 * is that of the visits. */
static bool comes_back(const struct crowd *crowd)
{
    size_t moves = 0;
    for (size_t i = 1; i < crowd->count; i++)
        moves += visits_move(&crowd->visits[i - 1], &crowd->visits[i]);
    return moves >= crowd->cpus;
}

/* The part of a user's stalls that the others cause. `most` allows for waits that their CPUs hid,
 * which is a guess: for each stall of a reader, a busy writer loses from 1.1 to 3.5. A guess must not make a
 * finding of a glance, so it counts for less where the others are hardly seen. */
static double caused_part(double stalls, double least, double most)
{
    return stalls > most ? (least + (most - least) * MIN(OUTNUMBER * most / stalls, 1)) / stalls : 1;
}

static void judge_stretch(const struct evidence *evidence, struct crowd *crowd, struct visit *visits,
                          size_t count)
{
    struct concurrency concurrency = { 0 };
    concurrency_add(&concurrency, evidence, crowd, visits, count,
                    (double)(visits[count - 1].time - visits->time));
    crowd_set(crowd, visits, count);
    double at_once = comes_back(crowd) ? MIN(concurrency_bound(&concurrency, concurrency.by_span),
                                             concurrency_bound(&concurrency, concurrency.by_slice))
                                       : 0;
    stalls_find_readers(crowd, visits);
    for (const struct visit *visit = visits; at_once > 0 && visit < visits + count; visit++) {
        /* Without itself: one that stands for many lost samples is all there is of them here, by chance. */
        double stalls = crowd_own(crowd, visit)->stalls - visit->stalls * visit->weight;
        double pressure = crowd_pressure(crowd, visit, STALLS_A_STALL);
        if (pressure <= 0)
            continue;
        stalls_raise(visit, at_once * caused_part(stalls, crowd_pressure(crowd, visit, 1), pressure));
        /* Readers leave the only writer its copy, so its loads do not miss. */
        if (crowd->all.visits[1] == crowd_own(crowd, visit)->visits[1])
            EACH_TOUCH(touch, visit)
                if (touch->op == ACCESS_READ && !(touch->flags & TOUCH_SNOOP))
                    touch->cost = touch->samples = 0;
    }
}

static void judge_stretches(const struct evidence *evidence, struct crowd *crowd, const struct line *line)
{
    for (size_t first = 0, count; first < line->visit_count; first += count) {
        size_t left = line->visit_count - first;
        crowd_set(crowd, line->visits + first, 0);
        while (crowd->count < left && crowd->count < STRETCH_CPU_VISITS * MAX(crowd->cpus, 2))
            crowd_extend(crowd);
        count = !evidence->trace->sampler.has_times || left < crowd->count * 3 / 2 ? left : crowd->count;
        judge_stretch(evidence, crowd, line->visits + first, count);
    }
}

/* A hot line stays in its user's cache unless another core writes it. So if a CPU that has not left the line
 * gets it from a peer again, it has a writer, sampled or not, and the slow loads around are waits for it. The
 * only writer's are not: those of an atomic update are slow anyway. `crowd` is that of the line. */
static void follow_snoops(const struct crowd *crowd, struct line *line, const struct visit **last_of_cpu)
{
    VEC(size_t) recurring = { 0 };
    EACH_VISIT(visit, line) {
        const struct visit *last = last_of_cpu[visit->cpu];
        if (visit->flags & TOUCH_SNOOP && last && last >= line->visits &&
            (size_t)(visit - last) <= RECENT_CPU_VISITS * crowd->cpus)
            VEC_PUSH(&recurring, (size_t)(visit - line->visits));
        last_of_cpu[visit->cpu] = visit;
    }
    line->recurring = (uint32_t)recurring.count;
    size_t done = 0;
    for (size_t i = 0; recurring.count > 1 && i < recurring.count; i++) {
        size_t at = recurring.items[i];
        size_t gap = (recurring.items[recurring.count - 1] - recurring.items[0]) / (recurring.count - 1);
        size_t reach = SNOOP_REACH * gap;
        for (done = MAX(done, at - MIN(at, reach)); done < MIN(at + reach, line->visit_count); done++) {
            const struct visit *visit = &line->visits[done];
            if (!crowd->all.visits[1] || crowd->all.visits[1] > crowd_own(crowd, visit)->visits[1])
                stalls_raise(visit, 1);
        }
    }
    VEC_FREE(&recurring);
}

static bool has_meeting(const struct line *line)
{
    struct sweep sweep = { 0 };
    EACH_VISIT(visit, line) {
        if (sweep_other(&sweep, visit, !visit->writes))
            return true;
        sweep_pass(&sweep, visit);
    }
    return false;
}

void stalls_judge(struct evidence *evidence, struct crowd *crowd)
{
    AUTO_FREE const struct visit **last_of_cpu = xcalloc(evidence->cpu_count, sizeof *last_of_cpu);
    /* With four times a cached line's even share of the samples, a line surely stays in the cache. */
    size_t least = MAX(LEAST_VISITS, 4 * evidence->touch_count / CACHED_LINES);
    VEC_EACH(line, &evidence->lines) {
        EACH_TOUCH(touch, line)
            touch->share = touch->flags & TOUCH_SNOOP ? 1 : 0;
        line->met = has_meeting(line);
        line->thin = line->visit_count < least;
        if (line->thin)
            continue;
        crowd_set(crowd, line->visits, line->visit_count);
        line->thin = line->visit_count < LEAST_CPU_VISITS * crowd->cpus;
        follow_snoops(crowd, line, last_of_cpu);
        if (line->met && !line->thin)
            judge_stretches(evidence, crowd, line);
    }
    crowd_set(crowd, NULL, 0);
}
