#include "view/findings/pprof.h"

#include "base/table.h"
#include "base/vec.h"
#include "findings/blindness.h"
#include "pprof.pb-c.h"
#include "view/findings/stacks.h"

#include <libdeflate.h>

enum {
    GZIP_LEVEL = 6,
};

/* What a unit of cost is called in a profile. */
static const struct {
    const char *cost_unit, *name, *unit;
} cost_measures[] = {
    { "ns", "contended_cpu", "nanoseconds" },
    { "cycles", "contended_latency", "cycles" },
};

/* An entry's index in its table is its place in the profile's list. */
struct known {
    uint64_t key[4];
};

struct pprof_profile {
    struct arena arena;
    struct table known_strings, known_binaries, known_functions, known_frames;
    VEC(char *) strings;
    VEC(Pprof__Binary *) binaries;
    VEC(Pprof__Function *) functions;
    VEC(Pprof__Frame *) frames;
    VEC(Pprof__Sample *) samples;
    VEC(Pprof__Measure *) measures;
    VEC(int64_t) comments;
    bool has_cost;
};

#define KEEP(profile, message) \
    ((__typeof__(message) *)arena_copy(&(profile)->arena, &(message), sizeof(message)))

static void profile_free(struct pprof_profile *profile)
{
    table_free(&profile->known_strings);
    table_free(&profile->known_binaries);
    table_free(&profile->known_functions);
    table_free(&profile->known_frames);
    VEC_FREE(&profile->strings);
    VEC_FREE(&profile->binaries);
    VEC_FREE(&profile->functions);
    VEC_FREE(&profile->frames);
    VEC_FREE(&profile->samples);
    VEC_FREE(&profile->measures);
    VEC_FREE(&profile->comments);
    arena_free(&profile->arena);
}

/* From 1. A new key gets the next. */
static uint64_t id_of(struct table *table, struct known wanted)
{
    const struct known *entry = TABLE_GET(table, struct known, wanted.key);
    return TABLE_INDEX(table, entry) + 1;
}

static int64_t add_string(struct pprof_profile *profile, const char *text)
{
    text = text ? text : "";
    uint64_t id =
        id_of(&profile->known_strings, (struct known){ { hash_bytes(text, strlen(text)), strlen(text) } });
    if (id > profile->strings.count)
        VEC_PUSH(&profile->strings, arena_strdup(&profile->arena, text));
    return (int64_t)id - 1;
}

/* It claims to have all names, so that pprof does not look for more in whatever file has this one's name. */
static uint64_t add_binary(struct pprof_profile *profile, const char *name)
{
    Pprof__Binary binary = PPROF__BINARY__INIT;
    binary.name = add_string(profile, name ? name : "unknown");
    binary.id = id_of(&profile->known_binaries, (struct known){ { binary.name } });
    binary.end = UINT64_MAX;
    binary.has_functions = binary.has_files = binary.has_lines = binary.has_inlined_frames = true;
    if (binary.id > profile->binaries.count)
        VEC_PUSH(&profile->binaries, KEEP(profile, binary));
    return binary.id;
}

static uint64_t add_function(struct pprof_profile *profile, const struct location *location)
{
    AUTO_FREE char *name = stacks_frame_name(location);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.name = add_string(profile, name);
    function.file = add_string(profile, location->file);
    function.id = id_of(&profile->known_functions, (struct known){ { function.name, function.file } });
    if (function.id > profile->functions.count)
        VEC_PUSH(&profile->functions, KEEP(profile, function));
    return function.id;
}

static uint64_t add_frame(struct pprof_profile *profile, const struct location *location)
{
    Pprof__Line line = PPROF__LINE__INIT;
    line.function_id = add_function(profile, location);
    line.number = location->line;
    Pprof__Frame frame = PPROF__FRAME__INIT;
    frame.binary_id = add_binary(profile, location->binary);
    frame.address = location->offset;
    frame.id = id_of(&profile->known_frames,
                     (struct known){ { line.function_id, line.number, frame.binary_id, frame.address } });
    if (frame.id > profile->frames.count) {
        frame.lines = ARENA_NEW(&profile->arena, Pprof__Line *, 1);
        frame.lines[frame.n_lines++] = KEEP(profile, line);
        VEC_PUSH(&profile->frames, KEEP(profile, frame));
    }
    return frame.id;
}

static void add_labels(struct pprof_profile *profile, Pprof__Sample *sample,
                       const struct weighted_stack *stack)
{
    const struct finding_access *access = stack->access;
    const char *const labels[][2] = {
        { "verdict", verdict_labels[stack->finding->verdict].key },
        { "object", stacks_object_name(stack->finding) },
        { "field", access ? access->field ?: access->label : NULL },
        { "access", !access          ? "wait"
                    : access->writes ? "write"
                    : access->reads  ? "read"
                                     : NULL },
    };
    sample->labels = ARENA_NEW(&profile->arena, Pprof__Label *, ARRAY_SIZE(labels));
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        Pprof__Label label = PPROF__LABEL__INIT;
        label.key = add_string(profile, labels[i][0]);
        label.text = add_string(profile, labels[i][1]);
        if (label.text)
            sample->labels[sample->n_labels++] = KEEP(profile, label);
    }
}

static void add_sample(const struct weighted_stack *stack, void *context)
{
    struct pprof_profile *profile = context;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.values = ARENA_NEW(&profile->arena, int64_t, profile->measures.count);
    sample.values[sample.n_values++] = (int64_t)stack->samples;
    if (profile->has_cost)
        sample.values[sample.n_values++] = (int64_t)stack->cost;
    sample.values[sample.n_values++] = (int64_t)stack->asleep;
    sample.frame_ids = ARENA_NEW(&profile->arena, uint64_t, stack->frame_count + 1);
    for (size_t i = 0; i < stack->frame_count; i++)
        sample.frame_ids[sample.n_frame_ids++] = add_frame(profile, &stack->frames[i]);
    if (!stack->frame_count) /* pprof would pass over it */
        sample.frame_ids[sample.n_frame_ids++] = add_frame(profile, &(struct location){ 0 });
    add_labels(profile, &sample, stack);
    VEC_PUSH(&profile->samples, KEEP(profile, sample));
}

static void add_measure(struct pprof_profile *profile, const char *name, const char *unit)
{
    Pprof__Measure measure = PPROF__MEASURE__INIT;
    measure.name = add_string(profile, name);
    measure.unit = add_string(profile, unit);
    VEC_PUSH(&profile->measures, KEEP(profile, measure));
}

static void add_heading(struct pprof_profile *profile, const struct explanation *explanation)
{
    add_string(profile, "");
    add_measure(profile, "samples", "count");
    for (size_t i = 0; i < ARRAY_SIZE(cost_measures); i++)
        if (strcmp(explanation->cost_unit, cost_measures[i].cost_unit) == 0)
            add_measure(profile, cost_measures[i].name, cost_measures[i].unit);
    profile->has_cost = profile->measures.count > 1;
    add_measure(profile, "asleep", "nanoseconds");
    if (explanation->blindness)
        VEC_PUSH(&profile->comments, add_string(profile, blindness_words(explanation)));
    for (size_t i = 0; i < explanation->note_count; i++)
        VEC_PUSH(&profile->comments, add_string(profile, explanation->notes[i]));
}

static void write_gzipped(FILE *out, const uint8_t *bytes, size_t size)
{
    libdeflate_set_memory_allocator(xmalloc, free);
    struct libdeflate_compressor *compressor = libdeflate_alloc_compressor(GZIP_LEVEL);
    size_t room = libdeflate_gzip_compress_bound(compressor, size);
    AUTO_FREE uint8_t *packed = xmalloc(room);
    fwrite(packed, 1, libdeflate_gzip_compress(compressor, bytes, size, packed, room), out);
    libdeflate_free_compressor(compressor);
}

void findings_print_pprof(FILE *out, const struct explanation *explanation)
{
    CLEANUP(profile_free) struct pprof_profile profile = { 0 };
    add_heading(&profile, explanation);
    stacks_visit(explanation, add_sample, &profile);

    Pprof__Profile message = PPROF__PROFILE__INIT;
#define LEND(list) (message.list = profile.list.items, message.n_##list = profile.list.count)
    LEND(measures);
    LEND(samples);
    LEND(binaries);
    LEND(frames);
    LEND(functions);
    LEND(strings);
    LEND(comments);
    message.default_measure = profile.measures.items[profile.has_cost]->name;
    message.duration_ns = (int64_t)explanation->duration;
    AUTO_FREE uint8_t *bytes = xmalloc(pprof__profile__get_packed_size(&message));
    write_gzipped(out, bytes, pprof__profile__pack(&message, bytes));
}
