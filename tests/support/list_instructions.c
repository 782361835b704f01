/* Prints what isa/ makes of raw machine code at address 0, as one JSON object an instruction.
 *
 * Usage: list_instructions x86_64|aarch64 FILE */
#include "base/file.h"
#include "isa/isa.h"

#include <inttypes.h>
#include <stdio.h>

static void print_memory(const struct memory_operand *memory)
{
    printf("{\"use\": %d, \"size\": %d, \"base\": %d, \"displacement\": %" PRId64
           ", \"pc_relative\": %d, \"unknowable\": %d, \"index\": ",
           memory->use, memory->size, memory->base, memory->displacement, memory->pc_relative,
           memory->unknowable);
    const struct term *index = &memory->index;
    printf(index->kind ? "[%d, %d, %d, %d]}" : "null}", index->number, index->size, index->is_signed,
           index->shift);
}

static void print_instruction(const struct instruction *instruction, const char *text)
{
    printf("{\"address\": %" PRIu64 ", \"text\": \"%s\", \"flow\": %d, \"target\": %" PRId64
           ", \"written\": %" PRIu32 ", \"memory\": [",
           instruction->address, text, instruction->flow, (int64_t)instruction->target, instruction->written);
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        fputs(i ? ", " : "", stdout);
        print_memory(&instruction->memory[i]);
    }
    puts("]}");
}

int main(int argc, char **argv)
{
    size_t size;
    AUTO_FREE uint8_t *bytes = argc == 3 ? (uint8_t *)file_read_all(argv[2], 1 << 30, &size) : NULL;
    if (!bytes)
        return 2;
    const struct isa *isa = strcmp(argv[1], "aarch64") == 0 ? &isa_aarch64 : &isa_x86_64;
    struct instruction instruction;
    char text[ISA_TEXT_SIZE];
    for (size_t at = 0; at < size; at += instruction.length) {
        if (!isa->decode(bytes + at, size - at, at, &instruction) ||
            isa->format(bytes + at, size - at, at, text) != instruction.length)
            return 1;
        print_instruction(&instruction, text);
    }
    return 0;
}
