#include "compare/timing.h"

#include "compare/claims.h"
#include "decode/schedule.h"
#include "decode/time_profile.h"

#include <inttypes.h>

enum {
    ENTRY_INSTRUCTIONS = 4, /* of a function, where the stall of a call or of a load before it shows */
    BUSY_PART = 10          /* a thread is busy if it ran for one such part of the busiest one's time */
};

struct function_time *timing_of_kernel(struct timing *timing)
{
    uint64_t key = code_map_named(KERNEL_FUNCTION).region.function;
    struct function_time *kernel = TABLE_GET(&timing->functions, struct function_time, &key);
    kernel->function = KERNEL_FUNCTION;
    return kernel;
}

static void name_function(struct function_time *entry, const struct trace *trace, struct place place,
                          const struct function *function, struct arena *arena)
{
    struct symbol symbol;
    bool has_binary = place.image && place.image->kind != IMAGE_GENERATED;
    entry->binary = has_binary ? arena_strdup(arena, place.image->name) : NULL;
    if (place.image && symbols_function(trace->symbols, place, &symbol))
        entry->function = arena_strdup(arena, symbol.name);
    else if (function)
        entry->function = arena_printf(arena, "%s+0x%" PRIx64, entry->binary, function->place.offset);
    else
        entry->function = entry->binary ?: "unknown code";
}

static uint64_t spinning_time(struct code_position position, const struct instruction_time *sampled)
{
    if (!position.function)
        return 0;
    if (position.index && function_instruction(position.function, position.index - 1)->pauses)
        return sampled->time;
    bool spins = sampled->unchanged_time && position.region.loop != NO_BLOCK &&
                 loop_may_spin(position.function, position.loops, (uint32_t)position.region.loop);
    return spins ? sampled->unchanged_time : 0;
}

static void add_instruction(struct timing *timing, struct code_map *map, const struct claims *claims,
                            const struct instruction_time *sampled)
{
    const struct image *image = sampled->key.place.image;
    double time = (double)sampled->time;
    if (image_is_kernels(image)) {
        bool claimed = claims->in_kernel && claims_divide(claims, map, code_map_find(map, sampled->key.place),
                                                          time, timing->by_finding);
        timing_of_kernel(timing)->time += time;
        timing_of_kernel(timing)->unclaimed += claimed ? 0 : time;
        return;
    }
    struct code_position position = code_map_find(map, sampled->key.place);
    struct function_time *entry =
        TABLE_GET(&timing->functions, struct function_time, &position.region.function);
    if (!entry->function)
        name_function(entry, map->trace, sampled->key.place, position.function, &timing->arena);
    entry->time += time;
    bool is_entry = position.function && position.index < ENTRY_INSTRUCTIONS && sampled->key.caller.image;
    bool claimed = claims_divide(claims, map, position, time, timing->by_finding) ||
                   (is_entry && claims_divide(claims, map, code_map_find(map, sampled->key.caller), time,
                                              timing->by_finding));
    if (!claims_is_at_access(claims, position))
        claims_divide(claims, map, position, time, timing->beside);
    entry->unclaimed += claimed ? 0 : time;
    entry->spinning += (double)spinning_time(position, sampled);
    timing->clock_time += image && image->kind == IMAGE_VDSO ? time : 0;
}

static void divide_time(struct timing *timing, const struct trace *trace, const struct time_profile *profile,
                        const struct explanation *explanation)
{
    timing->by_finding = ARENA_NEW(&timing->arena, double, explanation->finding_count);
    timing->beside = ARENA_NEW(&timing->arena, double, explanation->finding_count);
    timing->homes = ARENA_NEW(&timing->arena, uint64_t, explanation->finding_count);
    CLEANUP(code_map_free) struct code_map map = code_map_new(trace);
    CLEANUP(claims_free) struct claims claims = { 0 };
    claims_make(&claims, &map, explanation, timing->homes);
    TABLE_EACH(struct instruction_time, sampled, &profile->instructions)
        add_instruction(timing, &map, &claims, sampled);
    double unsampled = timing->total - (double)profile->time;
    timing_of_kernel(timing)->time += unsampled;
    timing_of_kernel(timing)->unclaimed += unsampled;
}

static size_t count_busy_threads(const struct time_profile *profile)
{
    uint64_t most = 0;
    size_t count = 0;
    TABLE_EACH(struct thread_time, thread, &profile->threads)
        most = MAX(most, thread->time);
    TABLE_EACH(struct thread_time, thread, &profile->threads)
        count += thread->time * BUSY_PART >= most;
    return count;
}

bool timing_read(struct timing *timing, const struct trace *trace, uint64_t cpu_time,
                 const struct explanation *explanation, struct error *error)
{
    CLEANUP(time_profile_free) struct time_profile profile = { 0 };
    CLEANUP(schedule_free) struct schedule schedule = { 0 };
    if (!time_profile_read(&profile, trace, error))
        return false;
    struct listener listener = schedule_listen(&schedule, trace, &profile.cpus, profile.span);
    bool is_read = listener_read(listener, trace->recording, error);
    schedule_finish(listener);
    if (!is_read)
        return false;
    *timing = (struct timing){
        .total = (double)MAX(profile.time, cpu_time),
        .period = (double)profile.time / (double)MAX(profile.samples, 1),
        .duration = (double)(profile.span.last - profile.span.first),
        .samples = profile.samples,
        .started_threads = 1 + trace->recording->record_counts[PERF_RECORD_FORK],
        .busy_threads = count_busy_threads(&profile),
        .busiest_cpu = profile.busiest_cpu,
        .elsewhere = (double)(profile.time - profile.busiest_cpu_time) / (double)MAX(profile.time, 1),
        .lost = recording_lost_share(trace->recording),
        .crowded_out = bitset_count(&profile.cpus) > 1 ? schedule.crowded_out : 1,
    };
    divide_time(timing, trace, &profile, explanation);
    return true;
}

void timing_free(struct timing *timing)
{
    table_free(&timing->functions);
    arena_free(&timing->arena);
}

struct function_time timing_of_function(const struct timing *timing, uint64_t key)
{
    const struct function_time *entry = TABLE_FIND(&timing->functions, struct function_time, &key);
    return entry ? *entry : (struct function_time){ 0 };
}
