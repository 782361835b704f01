#include "names/dwarf/variables.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MAX_GUESSED_BYTES = 16 << 20, /* a longer gap after a symbol is not its data */
    MAX_BSS_MAPPINGS = 8,
    LARGEST_PAGE_BYTES = 1 << 16,
};

/* Compilers tell statics of one name apart as "count.0", "count.lto_priv.0" or "count.llvm.123". */
static const char *without_suffix(struct arena *arena, const char *name)
{
    for (const char *dot = name; (dot = strpbrk(dot + 1, ".@"));)
        if (*dot == '@' || isdigit((unsigned char)dot[1]) || text_starts_with(dot, ".lto_priv.") ||
            text_starts_with(dot, ".llvm."))
            return arena_strndup(arena, name, (size_t)(dot - name));
    return name;
}

/* Gives the variable the name and the type of the one member that is left at its address. */
static void narrow_to_part(struct arena *arena, const struct static_variable *part, struct variable *variable)
{
    struct type_path path;
    type_path_find(variable->type, part->part_offset, part->part_size, &path);
    bool is_exact = !path.offset && path.type->size == part->part_size;
    AUTO_FREE char *name = type_path_text(variable->name, &path, false);
    variable->name = arena_strdup(arena, name);
    variable->type = is_exact ? path.type : NULL;
    if (path.count && path.steps[path.count - 1].member)
        variable->declared = path.steps[path.count - 1].member->declared;
}

static void describe(struct binary *binary, struct variable *variable)
{
    struct debug_info *info = binary_debug_info(binary);
    struct static_variable found;
    if (!info || !units_static(info, variable->linked_address, &found))
        return;
    const char *name = debug_info_name(info, &found.die);
    variable->name = name ? name : variable->name;
    variable->function = found.function.addr ? debug_info_name(info, &found.function) : NULL;
    variable->declared = debug_info_declaration(info, &found.die);
    variable->language = die_language(&found.die);
    variable->type = type_of_die(binary->types, &found.die, variable->language);
    if (variable->type && found.part_size)
        narrow_to_part(&binary->symbols->arena, &found, variable);
    if (!variable->type)
        return;
    variable->language = variable->type->language;
    variable->alignment = MAX(die_number(&found.die, DW_AT_alignment, 0), variable->type->alignment);
    if (variable->size_is_guessed && variable->type->size) {
        variable->size = variable->type->size;
        variable->size_is_guessed = false;
    }
}

/* A slot of the GOT is named after what the loader puts in it. */
static bool got_variable(struct binary *binary, uint64_t address, struct variable *variable)
{
    const struct symtab_entry *slot = binary_got_slot(binary, address);
    if (slot)
        *variable = (struct variable){
            .name = arena_printf(&binary->symbols->arena, "%s@GOT", *slot->name ? slot->name : "*ABS*"),
            .start = slot->start,
            .size = slot->size,
            .image = binary->image,
            .linked_address = slot->start,
            .is_linkers = true,
        };
    return slot;
}

bool binary_variable(struct binary *binary, uint64_t address, struct variable *variable)
{
    struct symtab *symtab = binary_symtab(binary);
    const struct symtab_entry *symbol = symtab_find_sized(symtab, address);
    if (!symbol && binary->image->kind == IMAGE_KERNEL &&
        (!binary->file || binary->symbols->kallsyms_is_chosen))
        symbol = symtab_find(symtab, address);
    if (!symbol || !symbol->is_data || !*symbol->name ||
        (symbol->size_is_guessed && symbol->size > MAX_GUESSED_BYTES))
        return got_variable(binary, address, variable);
    *variable = (struct variable){
        .name = without_suffix(&binary->symbols->arena, symbol->name),
        .start = symbol->start,
        .size = symbol->size,
        .size_is_guessed = symbol->size_is_guessed,
        .image = binary->image,
        .linked_address = symbol->start,
    };
    describe(binary, variable);
    return address - variable->start < variable->size;
}

struct process_view {
    struct resolver *resolver;
    int32_t pid;
    uint64_t time;
};

static const struct mapping *mapping_at(struct process_view process, uint64_t addr)
{
    return resolver_mapping(process.resolver, process.pid, addr, process.time);
}

/* .bss goes on in anonymous memory after the file's last page. */
static const struct mapping *file_mapping_before(struct process_view process, uint64_t addr)
{
    const struct mapping *mapping = mapping_at(process, addr);
    for (unsigned hops = 0; mapping && mapping->image->kind != IMAGE_FILE; hops++)
        mapping = hops < MAX_BSS_MAPPINGS ? mapping_at(process, mapping->start - 1) : NULL;
    return mapping && !mapping->shared ? mapping : NULL;
}

static bool has_code_at(struct process_view process, const struct binary *binary, uint64_t bias)
{
    VEC_EACH(segment, &binary->file->segments) {
        const struct mapping *code =
            segment->executable ? mapping_at(process, bias + segment->address) : NULL;
        if (code && code->executable && code->image == binary->image &&
            mapping_place(code, bias + segment->address).offset == segment->offset)
            return true;
    }
    return false;
}

/* Two segments can share a page of the file, and a program can map its own file as data. The right reading of
 * a mapping is the one by which the code lies where it does. */
static bool find_load_bias(struct process_view process, const struct binary *binary,
                           const struct mapping *mapping, uint64_t *bias)
{
    VEC_EACH(segment, &binary->file->segments) {
        *bias = mapping->start - mapping->file_offset + segment->offset - segment->address;
        if (mapping->file_offset + LARGEST_PAGE_BYTES > segment->offset &&
            mapping->file_offset <= segment->offset + segment->file_size &&
            has_code_at(process, binary, *bias))
            return true;
    }
    return false;
}

static struct binary *binary_with_data(struct symbols *symbols, struct process_view process, uint64_t addr,
                                       uint64_t *bias)
{
    if (resolver_is_kernel(process.resolver, addr)) { /* whose mapping may end with its code */
        const struct mapping *mapping = mapping_at(process, addr);
        bool in_module = mapping && mapping->image->kind == IMAGE_MODULE;
        struct binary *kernel = in_module ? NULL : binary_of(symbols, symbols->kernel);
        *bias = kernel ? kernel->bias : 0;
        return kernel;
    }
    const struct mapping *mapping = file_mapping_before(process, addr);
    struct binary *binary = mapping ? binary_of(symbols, mapping->image) : NULL;
    bool is_loaded = binary && binary->file && find_load_bias(process, binary, mapping, bias);
    return is_loaded && elf_file_segment(binary->file, addr - *bias) ? binary : NULL;
}

bool names_is_kernel_constant(struct symbols *symbols, struct resolver *resolver, uint64_t addr)
{
    if (!resolver_is_kernel(resolver, addr))
        return false;
    SYMBOLS_LOCK(symbols);
    uint64_t bias;
    struct binary *kernel = binary_with_data(symbols, (struct process_view){ resolver, -1, 0 }, addr, &bias);
    if (!kernel)
        return false;
    const struct symtab *symtab = binary_symtab(kernel);
    for (size_t i = 0; i + 1 < symtab->constants.count; i += 2)
        if (addr - bias >= symtab->constants.items[i] && addr - bias < symtab->constants.items[i + 1])
            return true;
    const struct segment *segment = kernel->file ? elf_file_segment(kernel->file, addr - bias) : NULL;
    return segment && !segment->writable;
}

bool names_variable(struct symbols *symbols, struct resolver *resolver, int32_t pid, uint64_t addr,
                    uint64_t time, struct variable *variable)
{
    SYMBOLS_LOCK(symbols);
    uint64_t bias;
    struct binary *binary =
        binary_with_data(symbols, (struct process_view){ resolver, pid, time }, addr, &bias);
    if (!binary || !binary_variable(binary, addr - bias, variable))
        return false;
    variable->start += bias;
    return true;
}

const struct image *names_static_data(struct symbols *symbols, struct resolver *resolver, int32_t pid,
                                      uint64_t addr, uint64_t time, uint64_t *linked_address)
{
    SYMBOLS_LOCK(symbols);
    uint64_t bias = 0;
    struct binary *binary =
        binary_with_data(symbols, (struct process_view){ resolver, pid, time }, addr, &bias);
    *linked_address = addr - bias;
    return binary && binary->image->kind == IMAGE_FILE ? binary->image : NULL;
}

enum language names_language(struct symbols *symbols, struct place code)
{
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    Dwarf_Die function;
    struct binary *binary = binary_at(symbols, code, &address);
    struct debug_info *info = binary ? binary_debug_info(binary) : NULL;
    return info && units_function_at(info, address, &function) ? die_language(&function) : LANGUAGE_UNKNOWN;
}
