/* Any bytes as AArch64 code. What comes out must be safe for the timer's evaluator to use unchecked. */
#include "fuzz.h"

#include "isa/isa.h"

static void check_term(const struct instruction *instruction, struct term term)
{
    REQUIRE(term.kind <= TERM_MEMORY && term.shift > -64 && term.shift < 64);
    if (term.kind != TERM_REGISTER && term.kind != TERM_MEMORY)
        return;
    REQUIRE(term.size == 1 || term.size == 2 || term.size == 4 || term.size == 8);
    REQUIRE(term.number <
            (term.kind == TERM_MEMORY ? instruction->memory_count : isa_aarch64.register_count));
}

static void check_instruction(const struct instruction *instruction)
{
    REQUIRE(instruction->length == 4 && instruction->flow <= FLOW_STOP);
    REQUIRE(instruction->memory_count <= ISA_MAX_MEMORY && instruction->effect_count <= ISA_MAX_EFFECTS);
    for (unsigned i = 0; i < instruction->memory_count; i++) {
        const struct memory_operand *memory = &instruction->memory[i];
        REQUIRE(memory->use & (MEMORY_READ | MEMORY_WRITE));
        REQUIRE(memory->base == ISA_NO_REGISTER || memory->base < isa_aarch64.register_count);
        check_term(instruction, memory->index);
    }
    for (unsigned i = 0; i < instruction->effect_count; i++) {
        const struct effect *effect = &instruction->effects[i];
        const struct term terms[] = { effect->target, effect->left, effect->right, effect->addend };
        for (size_t j = 0; j < ARRAY_SIZE(terms); j++)
            check_term(instruction, terms[j]);
        REQUIRE(effect->target.kind == TERM_MEMORY ||
                instruction->written & register_bit(effect->target.number));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t at = 0; at < size; at += 4) {
        uint64_t address = (uint64_t)(size % 4) << 62 ^ (at - 8); /* near each place where sums wrap */
        struct instruction instruction;
        if (isa_aarch64.decode(data + at, size - at, address, &instruction)) {
            REQUIRE(size - at >= 4 && instruction.address == address);
            check_instruction(&instruction);
        }
        char text[ISA_TEXT_SIZE];
        if (isa_aarch64.format(data + at, size - at, address, text))
            REQUIRE(strnlen(text, sizeof text) < sizeof text);
    }
    return 0;
}
