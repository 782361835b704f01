#include "symbols/binary.h"

#include "symbols/store.h"
#include "target/jit.h"

#include <unistd.h>

enum {
    PAGE_BYTES = 4096,
};

struct binary_slot {
    uint64_t key; /* the image's index */
    struct binary *binary;
};

struct symbols *symbols_lock(struct symbols *symbols)
{
    pthread_mutex_lock(&symbols->lock);
    return symbols;
}

void symbols_unlock(struct symbols **symbols)
{
    pthread_mutex_unlock(&(*symbols)->lock);
}

/* Servers are slow, so one is asked only for what no local file has. */
static struct elf_file *debug_file(struct binary *binary, bool remote)
{
    bool has_dwarf = binary->debug_file && elf_file_has_dwarf(binary->debug_file);
    if (has_dwarf || binary->asked_servers || (binary->sought_debug_file && !remote))
        return binary->debug_file;
    binary->sought_debug_file = true;
    binary->asked_servers = remote;
    struct elf_file *found =
        locate_debug_file(&binary->symbols->locator, binary->image, binary->file, remote);
    if (found) {
        binary->symbol_file = binary->debug_file;
        binary->debug_file = found;
    }
    return binary->debug_file;
}

static void load_elf_symbols(struct binary *binary)
{
    struct symtab *symtab = &binary->symtab;
    const struct elf_file *file = binary->file;
    if (!file || !symtab_add_elf(symtab, file, SHT_SYMTAB)) {
        const struct elf_file *separate = debug_file(binary, binary->image->kind == IMAGE_FILE);
        if (separate && symtab_add_elf(symtab, separate, SHT_SYMTAB))
            file = NULL;
        else if (file && text_starts_with(binary->image->name, "libcoreclr"))
            symtab_add_clr(symtab, file);
        else if (file)
            symtab_add_go(symtab, file);
    }
    if (file)
        symtab_add_elf(symtab, file, SHT_DYNSYM);
    if (binary->file)
        symtab_add_plt(symtab, binary->file);
}

/* `name` is the file as the user knows it. One that is not there needs no warning. */
static char *read_list(const struct symbols *symbols, const char *path, const char *name)
{
    const char *fault;
    char *text = symtab_read_list(path, &fault);
    if (!text && access(path, F_OK) == 0)
        notes_add(symbols->locator.notes, NOTE_WARNING, "%s gives no names: %s", name, fault);
    return text;
}

static const char *kallsyms(struct symbols *symbols)
{
    if (symbols->kallsyms || symbols->sought_kallsyms)
        return symbols->kallsyms;
    symbols->sought_kallsyms = true;
    const struct image *kernel = symbols->kernel;
    AUTO_FREE char *path =
        locate_kallsyms(&symbols->locator, kernel ? &kernel->build_id : &(struct build_id){ 0 });
    if (path)
        symbols->kallsyms = read_list(symbols, path, "the recorded kernel's kallsyms");
    return symbols->kallsyms;
}

static void move_symbols(struct symtab *symtab, uint64_t distance)
{
    VEC_EACH(entry, &symtab->entries)
        entry->start += distance;
}

/* How far the recorded kernel lay from where a table has it. */
static uint64_t kernel_bias(const struct image *image, const struct symtab *symtab)
{
    if (!image->anchor_symbol || !image->anchor_address)
        return 0;
    const struct symtab_entry *anchor = symtab_find_name(symtab, image->anchor_symbol);
    return anchor ? image->anchor_address - anchor->start : 0;
}

/* For a machine that has no other names for the recorded kernel. */
static void load_kernel_copy(struct binary *binary)
{
    binary->has_recorded_names = true;
    VEC_EACH(function, &binary->symbols->kernel_copy->functions)
        symtab_add(&binary->symtab,
                   (struct symtab_entry){ function->address, function->size, function->name });
    binary->bias = 0 - kernel_address_of((struct place){ binary->image });
}

static void load_kernel(struct binary *binary)
{
    struct symbols *symbols = binary->symbols;
    struct symtab *symtab = &binary->symtab;
    load_elf_symbols(binary);
    binary->uses_bias = true;
    binary->bias = kernel_bias(binary->image, symtab);
    if (symtab->entries.count && !symbols->kallsyms_is_chosen)
        return;
    if (!symtab->entries.count) { /* nothing tells where such a file lay */
        elf_file_close(binary->file);
        binary->file = NULL;
    }
    symtab->entries.count = 0;
    if (kallsyms(symbols))
        symtab_add_kallsyms(symtab, symbols->kallsyms, NULL);
    move_symbols(symtab, kernel_bias(binary->image, symtab) - binary->bias);
    if (!symtab->entries.count && !symbols->kernel_copy->functions.count)
        notes_add(symbols->locator.notes, NOTE_DETAIL,
                  "the recorded kernel's symbols were not found: give its vmlinux with --vmlinux, or use "
                  "--kallsyms");
}

/* A list from another boot has the module elsewhere, but its code begins on its first page. */
static void load_module_from_kallsyms(struct binary *binary)
{
    struct symtab *symtab = &binary->symtab;
    if (kallsyms(binary->symbols))
        symtab_add_kallsyms(symtab, binary->symbols->kallsyms, binary->image->name);
    uint64_t first = UINT64_MAX;
    VEC_EACH(entry, &symtab->entries)
        if (!entry->is_data)
            first = MIN(first, entry->start);
    binary->uses_bias = true;
    binary->bias = 0 - first / PAGE_BYTES * PAGE_BYTES;
}

static void load_perf_map(struct binary *binary)
{
    binary->uses_bias = true;
    AUTO_FREE char *copy = locate_saved_copy(&binary->symbols->locator, binary->image->path);
    const char *path = binary->image->path;
    AUTO_FREE char *text = read_list(binary->symbols, copy ? copy : path, path);
    if (text)
        symtab_add_perf_map(&binary->symtab, text);
}

struct symtab *binary_symtab(struct binary *binary)
{
    if (binary->has_symtab)
        return &binary->symtab;
    binary->has_symtab = true;
    enum image_kind kind = binary->image->kind;
    binary->symtab.keep_mangled = kind == IMAGE_GENERATED;
    if (kind == IMAGE_GENERATED)
        load_perf_map(binary);
    else if (kind == IMAGE_KERNEL)
        load_kernel(binary);
    else
        load_elf_symbols(binary);
    if (kind == IMAGE_MODULE && !binary->symtab.entries.count)
        load_module_from_kallsyms(binary);
    if (image_is_kernels(binary->image) && !binary->symtab.entries.count)
        load_kernel_copy(binary);
    symtab_sort(&binary->symtab);
    return &binary->symtab;
}

static struct elf_file *take_vmlinux(struct symbols *symbols, const struct image *image)
{
    struct elf_file *file = symbols->vmlinux;
    if (image->kind != IMAGE_KERNEL || !file)
        return NULL;
    symbols->vmlinux = NULL;
    if (!image->build_id.size || build_id_matches(&image->build_id, &file->build_id))
        return file;
    notes_add(symbols->locator.notes, NOTE_WARNING, "%s is not used: the recorded kernel has the build id %s",
              file->path, build_id_text(&image->build_id).digits);
    elf_file_close(file);
    return NULL;
}

static struct binary *adopt(struct binary *binary, struct symbols *symbols, const struct image *image)
{
    binary->symbols = symbols;
    binary->image = image;
    if (binary->debug_info)
        binary->debug_info->notes = symbols->locator.notes;
    return binary;
}

static struct binary *open_binary(struct symbols *symbols, const struct image *image)
{
    if (!image || image->kind == IMAGE_ANONYMOUS)
        return NULL;
    image = image->copy ? image->copy->home : image;
    uint64_t key = image->index;
    struct binary_slot *slot = TABLE_GET(&symbols->binaries, struct binary_slot, &key);
    if (slot->binary)
        return slot->binary;
    uint64_t store_key = 0;
    slot->binary = binary_store_take(symbols->store, image, &store_key);
    if (slot->binary)
        return adopt(slot->binary, symbols, image);
    struct binary *binary = slot->binary = xmalloc(sizeof *binary);
    *binary = (struct binary){ symbols, image, take_vmlinux(symbols, image), .store_key = store_key };
    if (!binary->file && image->kind != IMAGE_GENERATED)
        binary->file = locate_binary(&symbols->locator, image);
    return binary;
}

struct binary *binary_of(struct symbols *symbols, const struct image *image)
{
    struct binary *binary = open_binary(symbols, image);
    if (binary && binary->image->kind != IMAGE_FILE && binary->image->kind != IMAGE_VDSO)
        binary_symtab(binary); /* which gives the bias */
    return binary;
}

bool binary_may_have_file(struct symbols *symbols, const struct image *image)
{
    const struct binary *binary = open_binary(symbols, image);
    return binary && binary->file;
}

/* A debug file has lost its segments' offsets. Linkers keep code at the same distance from the first segment
 * in the file as in memory, but for lld and mold, whose segments do not begin on a page. */
static bool address_without_binary(struct binary *binary, uint64_t offset, uint64_t *address)
{
    const struct elf_file *file = debug_file(binary, binary->image->kind == IMAGE_FILE);
    if (!file || !file->segments.count)
        return false;
    if (file->module)
        return elf_file_address(file, offset, address);
    *address = file->segments.items[0].address + offset;
    const struct segment *segment = elf_file_segment(file, *address);
    return segment && segment->executable && segment->address % PAGE_BYTES == 0;
}

struct binary *binary_at(struct symbols *symbols, struct place place, uint64_t *address)
{
    struct binary *binary = binary_of(symbols, place.image);
    if (!binary)
        return NULL;
    if (binary->uses_bias) {
        *address = place.offset - binary->bias;
        return binary;
    }
    bool known = binary->file ? elf_file_address(binary->file, place.offset, address)
                              : address_without_binary(binary, place.offset, address);
    return known ? binary : NULL;
}

struct debug_info *binary_debug_info(struct binary *binary)
{
    if (binary->sought_debug_info || binary->image->kind == IMAGE_GENERATED)
        return binary->debug_info;
    binary->sought_debug_info = true;
    /* Without an ELF symbol table, the addresses of the kernel's code as linked are unknown. */
    if (binary->uses_bias && !binary->file && !binary->debug_file)
        return NULL;
    struct elf_file *file =
        binary->file && elf_file_has_dwarf(binary->file) ? binary->file : debug_file(binary, true);
    if (file && elf_file_has_dwarf(file))
        binary->debug_info = debug_info_open(&binary->symbols->locator, file);
    if (binary->debug_info)
        binary->types = type_reader_new(binary->debug_info, binary_symtab(binary));
    return binary->debug_info;
}

const struct symtab_entry *binary_got_slot(struct binary *binary, uint64_t address)
{
    if (!binary->has_got && binary->file) {
        binary->has_got = true;
        symtab_add_got(&binary->got, binary->file);
        symtab_sort(&binary->got);
    }
    return symtab_find(&binary->got, address);
}

static const struct symtab_entry *function_bounds(struct binary *binary, uint64_t address)
{
    const struct symtab_entry *symbol = symtab_find_sized(binary_symtab(binary), address);
    if (symbol)
        return symbol;
    if (!binary->has_unwind_entries) {
        binary->has_unwind_entries = true;
        symtab_add_unwind_entries(&binary->unwind_entries, binary->file);
        symtab_sort(&binary->unwind_entries);
    }
    return symtab_find(&binary->unwind_entries, address);
}

bool binary_code(struct binary *binary, uint64_t address, struct code *code)
{
    struct loaded_bytes loaded;
    if (!binary->file || !elf_file_bytes(binary->file, address, &loaded) || !loaded.executable)
        return false;
    const struct symtab_entry *function = function_bounds(binary, address);
    uint64_t start = loaded.address, end = start + loaded.size;
    bool is_function = function && function->start >= start && function->size <= end - function->start;
    if (is_function) {
        start = function->start;
        end = start + function->size;
    } else if (!function) {
        symtab_narrow_to_gap(&binary->unwind_entries, address, &start, &end);
        symtab_narrow_to_gap(&binary->symtab, address, &start, &end);
    }
    *code = (struct code){
        loaded.bytes + (start - loaded.address), end - start, address - start, start, is_function, !function
    };
    return true;
}

void binary_free_all(struct symbols *symbols)
{
    TABLE_EACH(struct binary_slot, slot, &symbols->binaries)
        if (!binary_store_put(symbols->store, slot->binary))
            binary_free(slot->binary);
    binary_store_tidy(symbols->store);
    table_free(&symbols->binaries);
}

void symbols_add_source_paths(struct symbols *symbols, struct source_access *access)
{
    SYMBOLS_LOCK(symbols);
    TABLE_EACH(struct binary_slot, slot, &symbols->binaries) {
        const struct binary *binary = slot->binary;
        if (binary->debug_info &&
            (binary->image->build_id.size || (binary->file && binary->file->is_kept_copy)))
            VEC_EACH(path, &binary->debug_info->source_paths)
                VEC_PUSH(&access->known_paths, xstrdup(*path));
    }
}
