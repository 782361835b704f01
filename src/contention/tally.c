#include "contention/tally.h"

#include "contention/model.h"

struct user_tally tally_new(const struct evidence *evidence)
{
    return (struct user_tally){ .by_thread = xcalloc(evidence->thread_count, sizeof(struct tally_sum)),
                                .by_cpu = xcalloc(evidence->cpu_count, sizeof(struct tally_sum)) };
}

void tally_free(struct user_tally *tally)
{
    free(tally->by_thread);
    free(tally->by_cpu);
}

static void add_sample(struct tally_sum *sum, const struct line_sample *sample)
{
    for (int kind = 0; kind <= sample->writes; kind++) {
        sum->samples[kind]++;
        sum->weight[kind] += sample->weight;
    }
    sum->unstalled += sample->flags & SIGHTING_UNSTALLED ? sample->weight : 0;
    sum->stalls += sample->stalls ? sample->weight : 0;
}

void tally_extend(struct user_tally *tally)
{
    const struct line_sample *sample = &tally->samples[tally->count++];
    tally->cpus += !tally->by_cpu[sample->cpu].samples[0];
    add_sample(&tally->all, sample);
    add_sample(&tally->by_thread[sample->thread], sample);
    add_sample(&tally->by_cpu[sample->cpu], sample);
}

void tally_set(struct user_tally *tally, const struct line_sample *samples, size_t count)
{
    for (size_t i = 0; i < tally->count; i++)
        tally->by_thread[tally->samples[i].thread] = tally->by_cpu[tally->samples[i].cpu] =
            (struct tally_sum){ 0 };
    *tally =
        (struct user_tally){ .by_thread = tally->by_thread, .by_cpu = tally->by_cpu, .samples = samples };
    while (tally->count < count)
        tally_extend(tally);
}

/* A thread that spins until a store comes is sampled for the whole wait, which the store does not explain:
 * the line moves only once. */
struct exposure tally_exposure(const struct user_tally *tally, const struct line_sample *sample, bool guesses)
{
    const struct tally_sum *own = tally_own(tally, sample);
    double rivals = tally->all.weight[!sample->writes] - own->weight[!sample->writes];
    if (guesses && !(sample->flags & SIGHTING_SPINS))
        rivals += (STALLS_A_STORE - 1) * (tally->all.unstalled - own->unstalled);
    return (struct exposure){ MAX(own->stalls / sample->weight - sample->stalls, 0),
                              tally_meetings(tally, sample) ? MAX(rivals, 0) / sample->weight : 0 };
}

double exposure_share(struct exposure exposure)
{
    double ratio = exposure.rivals / (exposure.own + 1);
    return MIN(ratio * (1 + STALLS_A_STALL * ratio), 1);
}
