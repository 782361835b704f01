/* Prints what symbols/ knows of a binary, without a recording, as tab-separated rows for tests and
 * benchmarks.
 *
 *   describe layouts BINARY      each member of each struct, class and union at file scope
 *   describe variables BINARY    each global and static
 *   describe variable BINARY ADDRESS
 *   describe accesses BINARY [N] each memory instruction, of every Nth function
 *   describe path BINARY VARIABLE (OFFSET SIZE)...
 *   describe access BINARY ADDRESS [RETURN_ADDRESS...]
 */
#include "names/dwarf/dataflow.h"

#include <inttypes.h>
#include <stdio.h>

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

static void print_position(struct source_position position)
{
    printf("\t%s:%u", or_dash(position.file), position.line);
}

static void print_layout(size_t number, const struct type *type)
{
    for (size_t i = 0; i < type->member_count; i++) {
        const struct member *member = &type->members[i];
        printf("%zu\t%s\t%" PRIu64 "\t%s\t%" PRIu64 "\t%" PRIu64 "\t%u\t%u\n", number, type->name, type->size,
               or_dash(member->name), member->offset, member->size, member->bit_offset, member->bit_size);
    }
}

struct printed {
    uint64_t key;
};

static int print_layouts(struct binary *binary, char **arguments)
{
    struct debug_info *info = binary_debug_info(binary);
    CLEANUP(table_free) struct table printed = { 0 };
    Dwarf_Die unit;
    for (Dwarf_CU *at = NULL; info && dwarf_get_units(info->dwarf, at, &at, NULL, NULL, &unit, NULL) == 0;) {
        DIE_EACH_CHILD(child, &unit) {
            bool is_named_definition =
                dwarf_hasattr(&child, DW_AT_byte_size) && dwarf_hasattr(&child, DW_AT_name);
            const struct type *type =
                is_named_definition ? type_read(binary->types, &child, LANGUAGE_C) : NULL;
            if (type && !TABLE_FIND(&printed, struct printed, &type->identity)) {
                TABLE_GET(&printed, struct printed, &type->identity);
                print_layout(printed.count, type);
            }
        }
    }
    return !info;
}

static int print_variables(struct binary *binary, char **arguments)
{
    static const char *const languages[] = { "-", "C", "C++", "Rust", "Go" };
    struct variable variable;
    VEC_EACH(symbol, &binary_symtab(binary)->entries) {
        if (!symbol->is_data || !binary_variable(binary, symbol->start, &variable))
            continue;
        printf("%s\t%s\t%" PRIu64 "\t%s\t%" PRIu64 "\t%s", variable.name, or_dash(variable.function),
               variable.size, variable.type ? variable.type->name : "-", variable.alignment,
               languages[variable.language]);
        print_position(variable.declared);
        putchar('\n');
    }
    return 0;
}

static int print_variable(struct binary *binary, char **arguments)
{
    struct variable variable;
    puts(binary_variable(binary, strtoull(arguments[0], NULL, 0), &variable) ? variable.name : "-");
    return 0;
}

static int print_path(struct binary *binary, char **arguments)
{
    static const char *const ends[] = { "leaf", "several", "hole" }, *const classes[] = { "plain", "atomic",
                                                                                          "lock" };
    struct variable variable;
    VEC_EACH(symbol, &binary_symtab(binary)->entries) {
        if (!symbol->is_data || !strstr(symbol->raw_name, arguments[0]) ||
            !binary_variable(binary, symbol->start, &variable) || !variable.type)
            continue;
        for (char **span = arguments + 1; span[0] && span[1]; span += 2) {
            struct type_path path;
            type_path_find(variable.type, strtoull(span[0], NULL, 0), strtoull(span[1], NULL, 0), &path);
            AUTO_FREE char *text = type_path_text(variable.name, &path, false);
            printf("%s\t%s\t%s\t%s\n", text, ends[path.end], classes[path.type->class], path.type->name);
        }
        return 0;
    }
    return 1;
}

static struct place place_of(const struct binary *binary, uint64_t address)
{
    const struct segment *segment = elf_file_segment(binary->file, address);
    return (struct place){ binary->image,
                           segment ? address - segment->address + segment->offset : UINT64_MAX };
}

static void print_typed_access(struct binary *binary, uint64_t address, const struct place *callers,
                               size_t count)
{
    static const char *const reaches[] = { "pointer", "local", "global" };
    struct typed_access access;
    if (!names_typed_access(binary->symbols, place_of(binary, address), false, callers, count, &access)) {
        printf("-\t-\t-\t-\t-\n");
        return;
    }
    AUTO_FREE char *path = type_path_label(NULL, &access.path, false);
    printf("%s%s\t%s\t%" PRIu64 "\t%s\t%s\n", access.type->name, access.is_element ? "[]" : "", path,
           access.offset, reaches[access.reach], or_dash(access.variable));
}

static int print_access(struct binary *binary, char **arguments)
{
    struct place callers[8];
    size_t count = 0;
    for (; count < ARRAY_SIZE(callers) && arguments[count + 1]; count++)
        callers[count] = place_of(binary, strtoull(arguments[count + 1], NULL, 16));
    print_typed_access(binary, strtoull(arguments[0], NULL, 16), callers, count);
    return 0;
}

/* Pushes, pops, calls and returns are left out, unless they name memory too. */
static bool names_memory(const struct isa *isa, const struct instruction *instruction)
{
    unsigned base = instruction->memory[0].base;
    bool moves_stack = instruction->written & register_bit(isa->stack_pointer);
    return instruction->memory_count &&
           !(moves_stack && (base == isa->stack_pointer || base == isa->frame_pointer));
}

static void print_function(struct binary *binary, const struct isa *isa, const struct code *code)
{
    struct instruction instruction;
    for (size_t at = 0;
         at < code->size && isa->decode(code->bytes + at, code->size - at, code->address + at, &instruction);
         at += instruction.length) {
        if (!names_memory(isa, &instruction))
            continue;
        char text[ISA_TEXT_SIZE];
        const struct frame *frames;
        size_t count = symbols_frames(binary->symbols, place_of(binary, instruction.address), &frames);
        isa->format(code->bytes + at, code->size - at, instruction.address, text);
        struct frame outer = count ? frames[count - 1] : (struct frame){ 0 };
        printf("%" PRIx64 "\t%s", instruction.address, or_dash(outer.function));
        print_position((struct source_position){ outer.file, outer.line });
        printf("\t%s\t", text);
        print_typed_access(binary, instruction.address, NULL, 0);
    }
}

static int print_accesses(struct binary *binary, char **arguments)
{
    const struct isa *isa = binary_isa(binary);
    if (!isa)
        return 1;
    uint64_t every = arguments[0] ? MAX(strtoull(arguments[0], NULL, 0), 1) : 1, seen = 0, last = 0;
    struct code code;
    VEC_EACH(symbol, &binary_symtab(binary)->entries) {
        if (symbol->is_data || symbol->is_stub || symbol->start == last ||
            !binary_code(binary, symbol->start, &code) || !code.is_function || code.at)
            continue;
        last = symbol->start;
        if (seen++ % every == 0)
            print_function(binary, isa, &code);
    }
    return 0;
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        int least_arguments;
        int (*print)(struct binary *binary, char **arguments);
    } modes[] = {
        { "layouts", 0, print_layouts },   { "variables", 0, print_variables },
        { "accesses", 0, print_accesses }, { "path", 3, print_path },
        { "access", 1, print_access },     { "variable", 1, print_variable },
    };
    struct recording recording = { .name = "describe" };
    struct notes notes = { 0 };
    struct error error;
    struct target *target = target_build(&recording, &notes);
    struct symbols_options options = { .symfs = getenv("SYMFS") };
    struct symbols *symbols = symbols_new(&recording, target, &options, &notes, &error);
    int status = 2;
    for (size_t i = 0; symbols && i < ARRAY_SIZE(modes); i++) {
        if (count < 3 + modes[i].least_arguments || strcmp(words[1], modes[i].name) != 0)
            continue;
        struct image image = { .kind = IMAGE_FILE, .path = words[2], .name = words[2] };
        struct binary *binary = binary_of(symbols, &image);
        status = binary->file ? modes[i].print(binary, words + 3) : 1;
    }
    VEC_EACH(note, &notes.list)
        fprintf(stderr, "%s\n", note->text);
    symbols_free(symbols);
    target_free(target);
    notes_free(&notes);
    return status;
}
