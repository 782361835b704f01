#include "symbols/binary.h"
#include "symbols/generated.h"

#include <dwarf.h>
#include <errno.h>
#include <sys/stat.h>

struct known_frames {
    struct {
        uint64_t image, offset;
    } key;
    const struct frame *frames;
    size_t count;
};

static const char *open_failure(void)
{
    return errno == ENOEXEC ? "not an ELF file" : errno == EINVAL ? "not a regular file" : strerror(errno);
}

static bool open_chosen_files(struct symbols *symbols, const struct symbols_options *options,
                              struct error *error)
{
    struct stat status;
    bool is_root = options->symfs && stat(options->symfs, &status) == 0 && S_ISDIR(status.st_mode);
    symbols->locator.symfs = is_root ? options->symfs : "";
    if (options->symfs && !is_root && !bundle_read(&symbols->locator.bundle, options->symfs, error))
        return false;
    if (options->vmlinux && !(symbols->vmlinux = elf_file_open(options->vmlinux))) {
        error_set(error, "%s: %s", options->vmlinux, open_failure());
        return error_hint(error, "--vmlinux takes the uncompressed vmlinux of the recorded kernel");
    }
    symbols->kallsyms_is_chosen = options->kallsyms;
    if (!options->kallsyms)
        return true;
    const char *fault;
    symbols->kallsyms = symtab_read_list(options->kallsyms, &fault);
    if (!symbols->kallsyms || !*symbols->kallsyms) {
        error_set(error, "%s: %s", options->kallsyms, fault ?: "it is empty");
        return error_hint(error,
                          "--kallsyms takes what `sudo cat /proc/kallsyms` prints on the recorded machine");
    }
    return true;
}

static void close_chosen_files(struct symbols *symbols)
{
    elf_file_close(symbols->vmlinux);
    free(symbols->kallsyms);
    bundle_free(&symbols->locator.bundle);
}

bool symbols_check_options(const struct symbols_options *options, struct error *error)
{
    CLEANUP(close_chosen_files) struct symbols symbols = { 0 };
    return open_chosen_files(&symbols, options, error);
}

static const struct image *find_kernel(const struct target *target)
{
    for (size_t i = 0; i < target_image_count(target); i++)
        if (target_image(target, i)->kind == IMAGE_KERNEL)
            return target_image(target, i);
    return NULL;
}

struct symbols *symbols_new(const struct recording *recording, const struct target *target,
                            const struct symbols_options *options, struct notes *notes, struct error *error)
{
    struct symbols *symbols = xcalloc(1, sizeof *symbols);
    pthread_mutexattr_t recursive;
    pthread_mutexattr_init(&recursive);
    pthread_mutexattr_settype(&recursive, PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_init(&symbols->lock, &recursive);
    pthread_mutexattr_destroy(&recursive);
    symbols->store = options->store;
    symbols->kernel = find_kernel(target);
    symbols->kernel_copy = target_kernel_copy(target);
    symbols->arch = target_arch(target);
    symbols->has_jvm = jit_has_jvm(target);
    symbols->locator = (struct locator){ .features = &recording->features,
                                         .notes = notes,
                                         .offline = options->offline,
                                         .is_live = options->store };
    struct stat status;
    if (stat(recording->name, &status) == 0)
        symbols->locator.recorded_at = status.st_mtime;
    if (open_chosen_files(symbols, options, error))
        return symbols;
    symbols_free(symbols);
    return NULL;
}

void symbols_free(struct symbols *symbols)
{
    if (!symbols)
        return;
    if (symbols->forget_analyses)
        symbols->forget_analyses(symbols);
    binary_free_all(symbols);
    btf_types_free(symbols->kernel_types);
    locator_free(&symbols->locator);
    close_chosen_files(symbols);
    table_free(&symbols->frames);
    arena_free(&symbols->arena);
    pthread_mutex_destroy(&symbols->lock);
    free(symbols);
}

bool symbols_function(struct symbols *symbols, struct place place, struct symbol *symbol)
{
    const struct code_copy *copy = generated_copy_at(place);
    if (copy && generated_function(copy, place.offset, symbol))
        return true;
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    struct binary *binary = binary_at(symbols, place, &address);
    const struct symtab_entry *entry = binary ? symtab_find(binary_symtab(binary), address) : NULL;
    if (entry)
        *symbol = (struct symbol){ entry->name, address - entry->start, entry->size };
    return entry;
}

const struct kernel_function *symbols_kernel_function(const struct symbols *symbols, struct place place)
{
    return image_is_kernels(place.image) ? kernel_copy_find(symbols->kernel_copy, kernel_address_of(place))
                                         : NULL;
}

bool symbols_source_line(struct symbols *symbols, struct place place, struct frame *frame)
{
    const struct frame *frames;
    if (generated_copy_at(place) && symbols_frames(symbols, place, &frames)) {
        *frame = (struct frame){ NULL, frames->file, frames->line };
        return frames->file;
    }
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    struct binary *binary = binary_at(symbols, place, &address);
    struct debug_info *info = binary ? binary_debug_info(binary) : NULL;
    struct source_position position = info ? debug_info_line(info, address) : (struct source_position){ 0 };
    *frame = (struct frame){ NULL, position.file, position.line };
    return position.file;
}

static const char *function_name(struct debug_info *info, Dwarf_Die *function)
{
    const char *mangled = die_string(function, DW_AT_linkage_name);
    if (mangled && mangled[0] == '_' && (mangled[1] == 'Z' || mangled[1] == 'R'))
        return symtab_demangle(&info->arena, mangled);
    return debug_info_name(info, function);
}

static void find_frames(struct binary *binary, uint64_t address, struct known_frames *known)
{
    struct scopes scopes = { .count = 0 };
    struct source_position position = { 0 };
    struct debug_info *info = binary_debug_info(binary);
    if (info) {
        position = debug_info_line(info, address);
        debug_info_scopes(info, address, &scopes);
    }
    struct frame *frames = ARENA_NEW(&binary->symbols->arena, struct frame, scopes.count + 1);
    known->frames = frames;
    for (size_t i = scopes.count; i-- > 1;) {
        if (dwarf_tag(&scopes.dies[i]) != DW_TAG_inlined_subroutine)
            continue;
        frames[known->count++] =
            (struct frame){ function_name(info, &scopes.dies[i]), position.file, position.line };
        position = debug_info_call_site(info, &scopes.dies[i]);
    }
    const struct symtab_entry *symbol = symtab_find(binary_symtab(binary), address);
    const char *name = symbol ? symbol->name : scopes.count ? function_name(info, &scopes.dies[0]) : NULL;
    if (name || position.file)
        frames[known->count++] = (struct frame){ name, position.file, position.line };
}

size_t symbols_frames(struct symbols *symbols, struct place place, const struct frame **frames)
{
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    *frames = NULL;
    struct binary *binary = binary_at(symbols, place, &address);
    if (!binary)
        return 0;
    const uint64_t key[] = { place.image->index, place.offset };
    struct known_frames *known = TABLE_GET(&symbols->frames, struct known_frames, key);
    const struct code_copy *copy = known->frames ? NULL : generated_copy_at(place);
    struct frame logged[JIT_MAX_INLINING];
    if (copy && (known->count = generated_frames(copy, address, logged)))
        known->frames = arena_copy(&symbols->arena, logged, known->count * sizeof *logged);
    if (!known->frames)
        find_frames(binary, address, known);
    *frames = known->frames;
    return known->count;
}

bool symbols_code(struct symbols *symbols, struct place place, struct code *code)
{
    const struct code_copy *copy = generated_copy_at(place);
    if (copy) {
        struct symbol symbol;
        bool is_mapped = !copy->head->name && symbols_function(symbols, place, &symbol);
        *code = generated_code(copy, place.offset, is_mapped ? &symbol : NULL);
        return true;
    }
    /* The kernel patches its own code, so a copy goes before the file. */
    const struct kernel_function *kept = symbols_kernel_function(symbols, place);
    if (kept && kept->code) {
        *code = (struct code){ kept->code, kept->size, kernel_address_of(place) - kept->address,
                               kept->address, true };
        return true;
    }
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    struct binary *binary =
        binary_may_have_file(symbols, place.image) ? binary_at(symbols, place, &address) : NULL;
    return binary && binary_code(binary, address, code);
}

const uint8_t *symbols_constants(struct symbols *symbols, const struct image *image, uint64_t address,
                                 size_t *size)
{
    SYMBOLS_LOCK(symbols);
    const struct binary *binary = binary_may_have_file(symbols, image) ? binary_of(symbols, image) : NULL;
    const struct segment *segment = binary && binary->file ? elf_file_segment(binary->file, address) : NULL;
    struct loaded_bytes loaded;
    if (!segment || segment->writable || !elf_file_bytes(binary->file, address, &loaded))
        return NULL;
    *size = loaded.size - (address - loaded.address);
    return loaded.bytes + (address - loaded.address);
}
