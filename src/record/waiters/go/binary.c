#include "record/waiters/go/binary.h"

#include "base/file.h"
#include "decode/locks/functions.h"
#include "isa/isa.h"
#include "symbols/elf/symtab.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SEARCHED_INSTRUCTIONS = 64
};

static uint64_t entry_point(int32_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/auxv", pid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    for (uint64_t pair[2]; read(fd, pair, sizeof pair) == sizeof pair;)
        if (pair[0] == AT_ENTRY)
            return pair[1];
    return 0;
}

static uint64_t value_of(struct term term, const uint64_t *registers)
{
    return term.kind == TERM_REGISTER ? registers[term.number]
           : term.kind == TERM_MEMORY ? 0
                                      : (uint64_t)term.value;
}

/* The address that an instruction reads or works out, or 0. AArch64 takes two to make one, of which the first
 * gives only its page. */
static uint64_t address_in(const struct instruction *instruction, uint64_t *registers)
{
    const struct memory_operand *memory = instruction->memory;
    const struct effect *effect = instruction->effects;
    uint64_t address = 0, page = 0;
    if (instruction->memory_count) {
        uint64_t base = memory->base < ISA_REGISTER_LIMIT ? registers[memory->base] : 0;
        address = memory->pc_relative || base ? base + (uint64_t)memory->displacement : 0;
    } else if (instruction->effect_count && effect->left.kind == TERM_ADDRESS) {
        *(HOST_ARCH == ARCH_AARCH64 ? &page : &address) = (uint64_t)effect->left.value;
    } else if (instruction->effect_count && effect->operation <= OPERATION_ADD &&
               effect->left.kind == TERM_REGISTER && value_of(effect->left, registers)) {
        address = value_of(effect->left, registers) + value_of(effect->right, registers);
    }
    for (unsigned i = 0; i < ISA_REGISTER_LIMIT; i++)
        registers[i] = instruction->written & register_bit(i) ? page : registers[i];
    return address;
}

/* The first variables that a function uses, as linked. Those that are not found stay as they are. */
static void find_variables(const struct elf_file *file, const struct symtab *symbols, const char *function,
                           uint64_t *variables, size_t count)
{
    const struct isa *isa = isa_for(HOST_ARCH);
    const struct symtab_entry *entry = symtab_find_name(symbols, function);
    struct loaded_bytes code;
    if (!isa || !entry || !elf_file_bytes(file, entry->start, &code))
        return;
    uint64_t registers[ISA_REGISTER_LIMIT] = { 0 }, at = entry->start - code.address;
    struct instruction instruction;
    for (size_t i = 0, found = 0;
         i < SEARCHED_INSTRUCTIONS && found < count && at < code.size &&
         isa->decode(code.bytes + at, code.size - at, code.address + at, &instruction);
         i++, at += instruction.length) {
        uint64_t address = address_in(&instruction, registers);
        const struct segment *segment = address ? elf_file_segment(file, address) : NULL;
        if (segment && segment->writable)
            variables[found++] = address;
    }
}

static enum go_function_kind kind_of(const char *name)
{
    if (!strstr(name, "sync.") || !function_role_is_lock(lock_function_role(name)))
        return GO_OTHER;
    return strstr(name, "Semacquire")                  ? GO_AWAITS_LOCK
           : text_ends_with(name, "(*Mutex).lockSlow") ? GO_MUTEX_LOCK
           : text_ends_with(name, "(*RWMutex).Lock")   ? GO_RW_MUTEX_LOCK
                                                       : GO_OTHER;
}

static void read_file(struct go_binary *binary, const struct elf_file *file, uint64_t bias)
{
    CLEANUP(symtab_free) struct symtab symbols = { 0 };
    symtab_add_go(&symbols, file);
    uint64_t table = 0, all[2] = { 0 }, end = 0;
    find_variables(file, &symbols, "runtime.semrelease1", &table, 1);
    find_variables(file, &symbols, "runtime.forEachGRace", all, 2);
    if (!table)
        return;
    binary->semaphores = table + bias;
    binary->goroutine_count = all[1] ? all[0] + bias : 0;
    binary->goroutines = all[1] ? all[1] + bias : 0;
    VEC_EACH(entry, &symbols.entries) {
        VEC_PUSH(&binary->functions, (struct go_function){ entry->start + bias, kind_of(entry->raw_name) });
        end = entry->start + entry->size + bias;
    }
    VEC_PUSH(&binary->functions, (struct go_function){ end });
}

bool go_binary_read(struct go_binary *binary, int32_t pid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    struct elf_file *file = elf_file_open(path);
    if (file && elf_file_section(file, ".go.buildinfo", NULL))
        read_file(binary, file, entry_point(pid) - file->header.e_entry);
    elf_file_close(file);
    return binary->semaphores;
}

void go_binary_free(struct go_binary *binary)
{
    VEC_FREE(&binary->functions);
}

const struct go_function *go_binary_caller(const struct go_binary *binary, uint64_t return_address)
{
    size_t low = 0;
    for (size_t high = binary->functions.count; low < high;) {
        size_t middle = (low + high) / 2;
        if (binary->functions.items[middle].start < return_address)
            low = middle + 1;
        else
            high = middle;
    }
    return low && low < binary->functions.count ? &binary->functions.items[low - 1] : NULL;
}
