#include "names/btf/prototypes.h"

static struct btf_types *types_of(struct symbols *symbols)
{
    return symbols->kernel_types = symbols->kernel_types ?: btf_types_new(symbols->kernel_copy->types);
}

static struct btf_entry prototype_of(struct symbols *symbols, const struct kernel_function *function)
{
    struct btf_entry entry = btf_entry(btf_types_entries(types_of(symbols)), function->prototype);
    return entry.kind == BTF_PROTOTYPE ? entry : (struct btf_entry){ 0 };
}

void prototypes_locate_arguments(struct locations *locations, struct symbols *symbols, const struct isa *isa,
                                 const struct kernel_function *function)
{
    struct btf_entry prototype = prototype_of(symbols, function);
    for (uint32_t i = 0; i < MIN(prototype.count, (uint32_t)ISA_ARGUMENTS); i++) {
        const struct type *type = btf_types_get(types_of(symbols), btf_part(prototype, i).type);
        /* What follows a struct that is passed by value depends on the architecture. */
        if (!type || type->size > sizeof(uint64_t))
            return;
        if (type_pointee(type))
            VEC_PUSH(&locations->list,
                     (struct variable_location){ function->address, function->address, LOCATION_VALUE,
                                                 isa->arguments[i], .type = type_pointee(type) });
    }
}

static bool fetches_task(const struct kernel_copy *copy, const struct instruction *instruction)
{
    const struct memory_operand *memory = instruction->memory;
    return instruction->reads_task ||
           (instruction->memory_count && memory->per_cpu && !memory_registers(memory) &&
            instruction->written && memory->size == sizeof(uint64_t) &&
            (uint64_t)memory->displacement == copy->head.task_slot);
}

const struct type *prototypes_pointee_after(struct symbols *symbols, const struct instruction *instruction)
{
    if (fetches_task(symbols->kernel_copy, instruction))
        return btf_types_get(types_of(symbols), symbols->kernel_copy->head.task_type);
    const struct kernel_function *callee = instruction->flow == FLOW_CALL && instruction->has_target
                                               ? kernel_copy_find(symbols->kernel_copy, instruction->target)
                                               : NULL;
    const struct type *result = callee && callee->address == instruction->target
                                    ? btf_types_get(types_of(symbols), prototype_of(symbols, callee).type)
                                    : NULL;
    return result ? type_pointee(result) : NULL;
}
