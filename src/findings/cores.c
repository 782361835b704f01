#include "findings/cores.h"

#include "base/text.h"

static bool are_siblings(const struct features *features, long a, long b)
{
    return MIN(a, b) >= 0 && (size_t)MAX(a, b) < features->cores.count && features->cores.items[a] &&
           features->cores.items[a] == features->cores.items[b];
}

static bool is_one_core(const struct features *features, const struct bitset *cpus)
{
    BITSET_EACH(cpu, cpus)
        if (!are_siblings(features, bitset_next(cpus, 0), cpu))
            return false;
    return bitset_count(cpus) > 1;
}

/* Threads on separate cores may visit siblings for a moment, and the other way round. */
static bool kept_to_siblings(const struct features *features, const struct finding *finding)
{
    uint64_t within = 0, across = 0;
    for (size_t i = 0; i < finding->cpu_pair_count; i++) {
        const struct cpu_pair *pair = &finding->cpu_pairs[i];
        *(are_siblings(features, pair->cpus[0], pair->cpus[1]) ? &within : &across) += pair->count;
    }
    return within > 9 * across;
}

void cores_mark_findings(struct explanation *run, const struct trace *trace, const struct bitset *cpus)
{
    const struct features *features = &trace->recording->features;
    bool all = is_one_core(features, cpus);
    size_t count = 0;
    for (size_t i = 0; i < run->finding_count; i++)
        count += run->findings[i].one_core = all || kept_to_siblings(features, &run->findings[i]);
    if (count)
        notes_add(
            trace->notes, NOTE_WARNING,
            "%s: the threads of %zu finding%s ran on hyperthreads of one core, where no line moves, so the "
            "cost between cores is unknown; run them on separate cores",
            trace->recording->name, count, text_plural(count));
    else if (all)
        notes_add(trace->notes, NOTE_INFO,
                  "%s: its CPUs are hyperthreads of one core, where sharing costs less and is easier to miss",
                  trace->recording->name);
}
