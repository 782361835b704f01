#include "record/kernel/keeper.h"

#include "base/file.h"
#include "isa/isa.h"
#include "perfdata/inner_log.h"
#include "perfdata/pack.h"
#include "record/kernel/symbol_list.h"
#include "record/kernel/text.h"
#include "record/kernel/type_choice.h"
#include "target/kernel_copy.h"

enum {
    /* Reading the kernel takes a tenth of a second, which any program's start and end are not worth. */
    LEAST_SAMPLES = 100,
    LEAST_PERCENT = 1,
};

struct kept_function {
    const struct listed_function *key;
    uint8_t *code; /* NULL unless it was sampled, and could be read */
};

/* The functions that one calls for a pointer. */
struct pointer_sources {
    const struct listed_function *key;
    VEC(const struct listed_function *) callees;
};

struct keeping {
    struct symbol_list symbols;
    struct kernel_text text;
    struct type_choice types;
    struct table functions, pointer_sources;
    bool is_readable;
};

void kernel_keeper_forget_samples(struct kernel_keeper *keeper)
{
    table_free(&keeper->addresses);
    keeper->samples = 0;
    text_free(&keeper->copy);
    struct keeping *keeping = keeper->keeping;
    if (!keeping)
        return;
    TABLE_EACH(struct kept_function, kept, &keeping->functions)
        free(kept->code);
    table_free(&keeping->functions);
    table_free(&keeping->types.chosen);
}

void kernel_keeper_free(struct kernel_keeper *keeper)
{
    kernel_keeper_forget_samples(keeper);
    AUTO_FREE struct keeping *keeping = keeper->keeping;
    if (!keeping)
        return;
    TABLE_EACH(struct pointer_sources, sources, &keeping->pointer_sources)
        VEC_FREE(&sources->callees);
    table_free(&keeping->pointer_sources);
    type_choice_free(&keeping->types);
    kernel_text_close(&keeping->text);
    symbol_list_free(&keeping->symbols);
}

void kernel_keeper_see(struct kernel_keeper *keeper, const struct sample *sample)
{
    if ((int64_t)sample->ip >= 0)
        return;
    keeper->samples++;
    table_add_word(&keeper->addresses, sample->ip);
    for (uint32_t i = 0; i < sample->chain_length; i++) {
        uint64_t address = load_u64(sample->chain + i * sizeof address, false);
        if (address == (uint64_t)PERF_CONTEXT_USER)
            break;
        if (address != sample->ip)
            table_add_word(&keeper->addresses, address - 1);
    }
}

static uint8_t *read_code(struct keeping *keeping, const struct listed_function *function)
{
    uint8_t *code = keeping->is_readable ? xmalloc(function->size) : NULL;
    if (code && kernel_text_read(&keeping->text, function->address, code, function->size))
        return code;
    free(code);
    return NULL;
}

/* Decodes the instruction at `*at`, and moves past it. */
static bool next_instruction(struct kept_function function, size_t *at, struct instruction *instruction)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    bool found =
        isa && function.code && *at < function.key->size &&
        isa->decode(function.code + *at, function.key->size - *at, function.key->address + *at, instruction);
    *at += found ? instruction->length : 0;
    return found;
}

static struct btf_entry prototype_of(struct keeping *keeping, const struct listed_function *function)
{
    return type_choice_prototype(&keeping->types, function->module, function->name);
}

/* What a call returns has a type too. */
static void add_callees(struct keeping *keeping, struct kept_function caller)
{
    size_t known = keeping->pointer_sources.count;
    struct pointer_sources *sources =
        TABLE_GET(&keeping->pointer_sources, struct pointer_sources, &caller.key);
    struct instruction call;
    for (size_t at = 0; keeping->pointer_sources.count > known && next_instruction(caller, &at, &call);) {
        const struct listed_function *callee =
            call.flow == FLOW_CALL && call.has_target ? symbol_list_at(&keeping->symbols, call.target) : NULL;
        struct btf_entry prototype = callee ? prototype_of(keeping, callee) : (struct btf_entry){ 0 };
        if (prototype.kind && btf_entry(prototype.owner, prototype.type).kind == BTF_POINTER)
            VEC_PUSH(&sources->callees, callee);
    }
    VEC_EACH(callee, &sources->callees)
        TABLE_GET(&keeping->functions, struct kept_function, callee);
}

/* Most kernels list no variables. But gettid() has nothing else to fetch from its CPU's data. */
static uint64_t find_task_slot(struct keeping *keeping)
{
    const struct listed_function *function = symbol_list_named(&keeping->symbols, "__x64_sys_gettid");
    AUTO_FREE uint8_t *code = function ? read_code(keeping, function) : NULL;
    struct instruction fetch;
    for (size_t at = 0; next_instruction((struct kept_function){ function, code }, &at, &fetch);)
        if (fetch.memory_count && fetch.memory->per_cpu && fetch.memory->size == sizeof(uint64_t))
            return (uint64_t)fetch.memory->displacement;
    return 0;
}

static int compare_functions(const void *left, const void *right)
{
    return COMPARE(((const struct kept_function *)left)->key, ((const struct kept_function *)right)->key);
}

static void pack_padded(struct text *out, const void *bytes, size_t size)
{
    pack_bytes(out, bytes, size);
    pack_bytes(out, &(uint64_t){ 0 }, -out->length % 8);
}

static void pack_copy(struct keeping *keeping, struct text *out)
{
    struct table *functions = &keeping->functions;
    struct kernel_copy_head head = { find_task_slot(keeping),
                                     type_choice_add(&keeping->types, type_choice_task(&keeping->types)),
                                     (uint32_t)functions->count };
    pack_padded(out, &head, sizeof head);
    sort(functions->entries, functions->count, sizeof(struct kept_function), compare_functions);
    TABLE_EACH(struct kept_function, kept, functions) {
        const struct listed_function *function = kept->key;
        struct kernel_function_head entry = {
            function->address,
            (uint32_t)function->size,
            type_choice_add(&keeping->types, prototype_of(keeping, function)),
            (uint32_t)strlen(function->name) + 1,
            kept->code ? (uint32_t)function->size : 0,
        };
        pack_padded(out, &entry, sizeof entry);
        pack_padded(out, function->name, entry.name_size);
        pack_padded(out, kept->code ?: (const uint8_t *)"", entry.code_size);
    }
    type_choice_write(&keeping->types, out);
    pack_padded(out, "", 0);
}

/* So that a module's file, which has its source lines, is known when it is found. */
static void write_module_ids(const struct keeping *keeping, struct writer *writer)
{
    const size_t head = 16; /* of an ELF note, with the name "GNU" */
    const char *last = "";
    TABLE_EACH(struct kept_function, kept, &keeping->functions) {
        if (!kept->key->module || strcmp(kept->key->module, last) == 0)
            continue;
        last = kept->key->module;
        AUTO_FREE char *name = xasprintf("[%s]", last);
        AUTO_FREE char *path = xasprintf("/sys/module/%s/notes/.note.gnu.build-id", last);
        struct build_id id = { 0 };
        size_t size;
        AUTO_FREE char *note = file_read_all(path, head + sizeof id.bytes, &size);
        if (note && size > head) {
            id.size = (uint8_t)(size - head);
            memcpy(id.bytes, note + head, id.size);
            writer_build_id(writer, name, &id, true);
        }
    }
}

static struct keeping *keeping_new(void)
{
    struct keeping *keeping = xcalloc(1, sizeof *keeping);
    keeping->is_readable = kernel_text_open(&keeping->text);
    symbol_list_read(&keeping->symbols);
    return keeping;
}

void kernel_keeper_prepare(struct kernel_keeper *keeper, uint64_t samples)
{
    if (keeper->copy.length || keeper->samples < LEAST_SAMPLES ||
        100 * keeper->samples < LEAST_PERCENT * samples)
        return;
    struct keeping *keeping = keeper->keeping = keeper->keeping ?: keeping_new();
    TABLE_EACH(struct table_word, address, &keeper->addresses) {
        const struct listed_function *function = symbol_list_at(&keeping->symbols, address->key);
        struct kept_function *kept =
            function ? TABLE_GET(&keeping->functions, struct kept_function, &function) : NULL;
        if (kept && !kept->code)
            kept->code = read_code(keeping, function);
    }
    for (size_t i = 0, sampled = keeping->functions.count; i < sampled; i++)
        add_callees(keeping, *TABLE_AT(&keeping->functions, struct kept_function, i));
    pack_copy(keeping, &keeper->copy);
}

void kernel_keeper_write(struct kernel_keeper *keeper, uint64_t samples, struct writer *writer,
                         struct notes *notes)
{
    kernel_keeper_prepare(keeper, samples);
    if (!keeper->copy.length)
        return;
    if (!keeper->keeping->is_readable)
        notes_add(
            notes, NOTE_INFO,
            "the kernel does not let c2c read its code, which takes root and no lockdown; to examine it, "
            "give `c2c explain` the kernel's file with --vmlinux");
    CLEANUP(text_free) struct text records = { 0 };
    write_module_ids(keeper->keeping, writer);
    inner_log_pack(&records, INNER_LOG_KERNEL, keeper->copy.chars, keeper->copy.length);
    writer_kernel_records(writer, records.chars, records.length);
}
