#include "record/kernel/type_choice.h"

#include "base/file.h"
#include "perfdata/pack.h"

enum {
    MOST_BTF_BYTES = 256 << 20,
    /* From an argument to its struct, and on as in `file->f_mapping->host`. Each step more adds half a
     * megabyte, since all of the kernel hangs together. */
    MOST_POINTERS = 3,
};

struct type_source {
    char *module, *bytes;
    struct btf btf;
    struct table functions;
    struct btf_entry task;
};

struct named_function {
    uint64_t key;
    uint32_t prototype;
    bool is_ambiguous; /* static functions of one name */
};

struct chosen_type {
    struct {
        const struct btf *owner;
        uint64_t id;
    } key;
};

struct kept_name {
    uint64_t key;
    uint32_t offset;
};

void type_choice_free(struct type_choice *choice)
{
    VEC_EACH(source, &choice->sources) {
        btf_close(&(*source)->btf);
        table_free(&(*source)->functions);
        free((*source)->module);
        free((*source)->bytes);
        free(*source);
    }
    VEC_FREE(&choice->sources);
    table_free(&choice->chosen);
}

static void index_source(struct type_source *source)
{
    for (uint32_t id = btf_first_id(&source->btf); id < btf_end_id(&source->btf); id++) {
        struct btf_entry entry = btf_entry(&source->btf, id);
        if (entry.kind == BTF_STRUCT && !source->task.kind && strcmp(entry.name, "task_struct") == 0)
            source->task = entry;
        if (entry.kind != BTF_FUNCTION)
            continue;
        struct named_function *function =
            TABLE_GET(&source->functions, struct named_function, &(uint64_t){ hash_text(0, entry.name) });
        function->is_ambiguous |= function->prototype && function->prototype != entry.type;
        function->prototype = entry.type;
    }
}

static const struct type_source *source_of(struct type_choice *choice, const char *module)
{
    const struct btf *base = module ? &source_of(choice, NULL)->btf : NULL;
    module = module ?: "vmlinux";
    VEC_EACH(source, &choice->sources)
        if (strcmp((*source)->module, module) == 0)
            return *source;
    struct type_source *source = xcalloc(1, sizeof *source);
    AUTO_FREE char *path = xasprintf("/sys/kernel/btf/%s", module);
    size_t size = 0;
    source->module = xstrdup(module);
    source->bytes = file_read_all(path, MOST_BTF_BYTES, &size);
    btf_open(&source->btf, cursor_over(source->bytes ?: "", source->bytes ? size : 0, false), base);
    index_source(source);
    VEC_PUSH(&choice->sources, source);
    return source;
}

struct btf_entry type_choice_prototype(struct type_choice *choice, const char *module, const char *function)
{
    /* clang numbers a static function in this way. Other suffixes mean that its arguments have changed. */
    AUTO_FREE char *name =
        xasprintf("%.*s", (int)((strstr(function, ".llvm.") ?: strchr(function, '\0')) - function), function);
    const struct type_source *source = source_of(choice, module);
    const struct named_function *found =
        TABLE_FIND(&source->functions, struct named_function, &(uint64_t){ hash_text(0, name) });
    return btf_entry(&source->btf, found && !found->is_ambiguous ? found->prototype : 0);
}

struct btf_entry type_choice_task(struct type_choice *choice)
{
    return source_of(choice, NULL)->task;
}

uint32_t type_choice_add(struct type_choice *choice, struct btf_entry entry)
{
    if (!entry.kind)
        return 0;
    struct chosen_type wanted = { { entry.owner, entry.id } };
    const struct chosen_type *chosen = TABLE_GET(&choice->chosen, struct chosen_type, &wanted.key);
    return (uint32_t)TABLE_INDEX(&choice->chosen, chosen) + 1;
}

static struct btf_entry chosen_at(const struct type_choice *choice, size_t index)
{
    const struct chosen_type *chosen = TABLE_AT(&choice->chosen, struct chosen_type, index);
    return btf_entry(chosen->key.owner, (uint32_t)chosen->key.id);
}

static uint32_t part_count(struct btf_entry entry)
{
    bool has_parts = entry.kind == BTF_STRUCT || entry.kind == BTF_UNION || entry.kind == BTF_ARRAY ||
                     entry.kind == BTF_PROTOTYPE;
    return has_parts ? entry.count : 0;
}

static bool names_type(struct btf_entry entry)
{
    return entry.kind == BTF_POINTER || entry.kind == BTF_TYPEDEF || entry.kind == BTF_PROTOTYPE;
}

/* What is only pointed to by a function pointer is of no use. */
static void add_target(struct type_choice *choice, struct btf_entry entry, uint32_t id)
{
    struct btf_entry target = btf_entry(entry.owner, id);
    if (target.kind != BTF_PROTOTYPE)
        type_choice_add(choice, target);
}

static void add_reachable(struct type_choice *choice)
{
    for (size_t step = 0, first = 0; step <= MOST_POINTERS; step++) {
        for (size_t i = first; i < choice->chosen.count; i++) {
            struct btf_entry entry = chosen_at(choice, i);
            if (names_type(entry) && entry.kind != BTF_POINTER)
                add_target(choice, entry, entry.type);
            for (uint32_t j = 0; j < part_count(entry); j++)
                add_target(choice, entry, btf_part(entry, j).type);
        }
        for (size_t end = choice->chosen.count; step < MOST_POINTERS && first < end; first++)
            if (chosen_at(choice, first).kind == BTF_POINTER)
                add_target(choice, chosen_at(choice, first), chosen_at(choice, first).type);
    }
}

struct btf_writer {
    const struct type_choice *choice;
    struct text types, names;
    struct table offsets;
};

static void write_name(struct btf_writer *writer, const char *name)
{
    struct kept_name *kept = TABLE_GET(&writer->offsets, struct kept_name, &(uint64_t){ hash_text(0, name) });
    if (*name && !kept->offset) {
        kept->offset = (uint32_t)writer->names.length;
        pack_bytes(&writer->names, name, strlen(name) + 1);
    }
    pack_u32(&writer->types, kept->offset);
}

static void write_id(struct btf_writer *writer, struct btf_entry user, uint32_t id)
{
    struct btf_entry entry = btf_entry(user.owner, id);
    struct chosen_type wanted = { { entry.owner, entry.id } };
    const struct chosen_type *chosen = TABLE_FIND(&writer->choice->chosen, struct chosen_type, &wanted.key);
    pack_u32(&writer->types, chosen ? (uint32_t)TABLE_INDEX(&writer->choice->chosen, chosen) + 1 : 0);
}

/* An enum goes without its values. */
static void write_entry(struct btf_writer *writer, struct btf_entry entry)
{
    struct text *out = &writer->types;
    write_name(writer, entry.name);
    pack_u32(out, (uint32_t)entry.flag << BTF_FLAG_SHIFT | entry.kind << BTF_KIND_SHIFT |
                      (entry.kind == BTF_ARRAY ? 0 : part_count(entry)));
    if (names_type(entry))
        write_id(writer, entry, entry.type);
    else
        pack_u32(out, entry.size);
    if (entry.kind == BTF_INT)
        pack_bytes(out, entry.rest, sizeof(uint32_t));
    for (uint32_t i = 0; i < part_count(entry); i++) {
        struct btf_part part = btf_part(entry, i);
        if (entry.kind != BTF_ARRAY)
            write_name(writer, entry.kind == BTF_PROTOTYPE ? "" : part.name);
        write_id(writer, entry, part.type);
        if (entry.kind == BTF_ARRAY)
            pack_u32(out, 0); /* the type of its index */
        if (entry.kind != BTF_PROTOTYPE)
            pack_u32(out, part.value);
    }
}

void type_choice_write(struct type_choice *choice, struct text *out)
{
    add_reachable(choice);
    struct btf_writer writer = { choice };
    pack_bytes(&writer.names, "", 1);
    for (size_t i = 0; i < choice->chosen.count; i++)
        write_entry(&writer, chosen_at(choice, i));
    const uint32_t types = (uint32_t)writer.types.length;
    const uint32_t header[] = { BTF_MAGIC_AND_VERSION,        BTF_HEADER_BYTES, 0, types, types,
                                (uint32_t)writer.names.length };
    pack_bytes(out, header, sizeof header);
    pack_bytes(out, writer.types.chars, types);
    pack_bytes(out, writer.names.chars, writer.names.length);
    text_free(&writer.types);
    text_free(&writer.names);
    table_free(&writer.offsets);
}
