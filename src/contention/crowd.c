#include "contention/crowd.h"

struct crowd crowd_new(const struct evidence *evidence)
{
    return (struct crowd){ .by_thread = xcalloc(evidence->thread_count, sizeof(struct crowd_sum)),
                           .by_cpu = xcalloc(evidence->cpu_count, sizeof(struct crowd_sum)) };
}

void crowd_free(struct crowd *crowd)
{
    free(crowd->by_thread);
    free(crowd->by_cpu);
}

static void add_visit(struct crowd_sum *sum, const struct visit *visit)
{
    for (int kind = 0; kind <= visit->writes; kind++) {
        sum->visits[kind]++;
        sum->weight[kind] += visit->weight;
    }
    sum->unstalled_writes += visit->unstalled_write ? visit->weight : 0;
    sum->stalls += visit->stalls ? visit->weight : 0;
}

void crowd_extend(struct crowd *crowd)
{
    const struct visit *visit = &crowd->visits[crowd->count++];
    crowd->cpus += !crowd->by_cpu[visit->cpu].visits[0];
    add_visit(&crowd->all, visit);
    add_visit(&crowd->by_thread[visit->thread], visit);
    add_visit(&crowd->by_cpu[visit->cpu], visit);
}

void crowd_set(struct crowd *crowd, const struct visit *visits, size_t count)
{
    for (size_t i = 0; i < crowd->count; i++)
        crowd->by_thread[crowd->visits[i].thread] = crowd->by_cpu[crowd->visits[i].cpu] =
            (struct crowd_sum){ 0 };
    *crowd = (struct crowd){ .by_thread = crowd->by_thread, .by_cpu = crowd->by_cpu, .visits = visits };
    while (crowd->count < count)
        crowd_extend(crowd);
}
