#include "findings/managed.h"

#include "base/text.h"
#include "code/program.h"
#include "decode/indexes.h"
#include "findings/java.h"

#include <ctype.h>
#include <inttypes.h>

enum {
    MAX_FIELD_OFFSET = 1 << 16,
    MAX_LOOK_BACK = 4, /* instructions, for the one that took a field's address */
};

static const struct runtime runtimes[] = {
    { "libjvm", "the JVM", MANAGED_GENERATED },
    { "libcoreclr", "the .NET runtime", MANAGED_DOTNET },
    { "libclrgc", "the .NET runtime", MANAGED_DOTNET },
    { "node", "Node", MANAGED_JAVASCRIPT },
    { "libnode", "Node", MANAGED_JAVASCRIPT },
    { "deno", "Deno", MANAGED_JAVASCRIPT },
    { "python", "the Python interpreter", MANAGED_GENERATED },
    { "libpython", "the Python interpreter", MANAGED_GENERATED },
    { "ruby", "the Ruby interpreter", MANAGED_GENERATED },
    { "libruby", "the Ruby interpreter", MANAGED_GENERATED },
    { "perl", "the Perl interpreter", MANAGED_GENERATED },
    { "libperl", "the Perl interpreter", MANAGED_GENERATED },
    { "php", "the PHP interpreter", MANAGED_GENERATED },
    { "libphp", "the PHP interpreter", MANAGED_GENERATED },
    { "beam.smp", "Erlang's virtual machine", MANAGED_GENERATED },
};

/* The name may go on with a version or a suffix: "python3.13t", "libjvm.so", but not "node_pool". */
static const struct runtime *runtime_named(const char *binary)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (!text_starts_with(binary, runtimes[i].binary))
            continue;
        const char *rest = binary + strlen(runtimes[i].binary);
        if (!*rest || text_starts_with(rest, ".so") || (isdigit((unsigned char)*rest) && strchr(rest, '.')))
            return &runtimes[i];
    }
    return NULL;
}

/* An image knows only the first process that mapped it, so a later one goes by the others'. */
static enum managed_kind kind_of_generator(const struct target *target, int32_t pid)
{
    enum managed_kind kind = MANAGED_GENERATED;
    for (size_t i = 0; i < target_image_count(target); i++) {
        const struct image *image = target_image(target, i);
        const struct runtime *runtime = image->kind == IMAGE_FILE ? runtime_named(image->name) : NULL;
        if (runtime && runtime->kind != MANAGED_GENERATED && (image->pid == pid || kind == MANAGED_GENERATED))
            kind = runtime->kind;
    }
    return kind;
}

static struct finding_access *access_of(const struct naming *naming, const struct memory_ref *ref)
{
    return &naming->finding->accesses[ref->access - naming->finding->accesses];
}

static void set_object(const struct naming *naming, const char *title)
{
    struct finding_object *object = &naming->finding->object;
    *object = (struct finding_object){ .kind = OBJECT_HEAP, .mapping = object->mapping, .title = title };
}

/* V8 reaches an element as the typed array's start plus an index. */
static void name_elements(const struct naming *naming, struct managed *managed)
{
    AUTO_FREE struct index_query *queries = xcalloc(naming->count, sizeof *queries);
    for (size_t i = 0; i < naming->count; i++)
        queries[i] =
            (struct index_query){ naming->refs[i].pid, naming->refs[i].code, naming->refs[i].address };
    indexes_find(naming->evidence->trace, queries, naming->count);
    for (size_t i = 0; i < naming->count; i++) {
        if (!queries[i].found)
            continue;
        if (managed->offset_count < 2 && (!managed->offset_count || managed->offsets[0] != queries[i].offset))
            managed->offsets[managed->offset_count++] = queries[i].offset;
        struct finding *finding = naming->finding;
        const struct finding_access *known = naming->refs[i].access;
        for (struct finding_access *access = finding->accesses;
             access < finding->accesses + finding->access_count; access++)
            if (access->offset == known->offset && known->size)
                access->field = access->label =
                    finding->line_count > 1
                        ? "[]"
                        : arena_printf(naming->arena, "[%" PRIu64 "]", queries[i].offset / known->size);
    }
}

/* A field's offset is in the instruction, or in one just before that took its address:
 *
 *     lea  rax, [rbx+8]
 *     lock inc dword [rax] */
static uint64_t field_offset(struct program *program, struct place place)
{
    uint32_t index;
    struct function *function = place.image ? program_function(program, place, &index) : NULL;
    const struct instruction *use = function ? function_instruction(function, index) : NULL;
    if (!use || !use->memory_count || use->memory[0].index.kind || use->memory[0].base == ISA_NO_REGISTER)
        return 0;
    if (use->memory[0].displacement)
        return (uint64_t)use->memory[0].displacement;
    for (uint32_t back = 1; back <= MIN(index, (uint32_t)MAX_LOOK_BACK); back++) {
        const struct instruction *earlier = function_instruction(function, index - back);
        const struct effect *effect = &earlier->effects[0];
        if (earlier->written & register_bit(use->memory[0].base))
            return earlier->effect_count && effect->operation == OPERATION_ADD &&
                           effect->right.kind == TERM_CONSTANT
                       ? (uint64_t)(effect->right.value + effect->addend.value)
                       : 0;
    }
    return 0;
}

static void name_by_offsets(const struct naming *naming)
{
    const struct trace *trace = naming->evidence->trace;
    CLEANUP(program_free) struct program program = { { isa_for(target_arch(trace->target)), &trace->code } };
    for (const struct memory_ref *ref = naming->refs;
         program.reader.isa && ref < naming->refs + naming->count; ref++) {
        uint64_t offset = field_offset(&program, ref->code);
        if (offset && offset < MAX_FIELD_OFFSET && (ref->address - offset) % 8 == 0)
            access_of(naming, ref)->field = access_of(naming, ref)->label =
                arena_printf(naming->arena, "+%" PRIu64, offset);
    }
}

static bool is_atomics_call(const struct memory_ref *ref)
{
    const char *function = ref->access->stacks->frames->function;
    return function && text_starts_with(function, "Builtins_Atomics");
}

/* As V8's functions for Atomics look in a stripped build. */
static bool is_nameless_atomic(const struct naming *naming)
{
    for (const struct memory_ref *ref = naming->refs; ref < naming->refs + naming->count; ref++)
        if (ref->access->atomic && !ref->access->stacks->frames->function)
            return true;
    return false;
}

struct managed managed_name(const struct naming *naming)
{
    const struct memory_ref *ref = naming->heaviest;
    const struct target *target = naming->evidence->trace->target;
    const struct image *image = ref->code.image;
    struct managed managed = { .runtime = image ? runtime_named(image->name) : NULL,
                               .jvm = jit_jvm(target, ref->pid, ref->time) };
    if (managed.jvm && jvm_cards_hold(&managed.jvm->facts, ref->address)) {
        set_object(naming, "the card table (the JVM's collector)");
        naming->finding->object.name = "card table";
        managed.kind = MANAGED_CARD_TABLE;
    } else if (managed.jvm && (ref->java.class || jvm_heap_holds(&managed.jvm->facts, ref->address))) {
        java_name(naming);
        bool is_collector = managed.runtime && !java_is_lock(ref);
        managed.kind = is_collector ? MANAGED_RUNTIME : MANAGED_JAVA;
    } else if (image && image->kind == IMAGE_GENERATED) {
        managed.kind = managed.jvm ? MANAGED_GENERATED : kind_of_generator(target, ref->pid);
    } else if (managed.runtime && managed.runtime->kind != MANAGED_JAVASCRIPT) {
        managed.kind = MANAGED_RUNTIME;
    } else if (managed.runtime && !ref->type) { /* with a type, it is more likely the user's own `node` */
        managed.kind =
            is_atomics_call(ref) || is_nameless_atomic(naming) ? MANAGED_JAVASCRIPT : MANAGED_RUNTIME;
    }
    if (managed.kind == MANAGED_JAVASCRIPT) {
        name_elements(naming, &managed);
        /* Workers have a heap each, so their compiled code meets nowhere else. */
        if (managed.offset_count || is_atomics_call(ref) || image->kind == IMAGE_GENERATED)
            set_object(naming, "SharedArrayBuffer (JavaScript)");
        else
            managed.kind = MANAGED_RUNTIME;
    } else if (managed.kind == MANAGED_DOTNET) {
        name_by_offsets(naming);
        set_object(naming, arena_printf(naming->arena, "0x%" PRIx64 " (.NET)", naming->finding->address));
    }
    return managed;
}
