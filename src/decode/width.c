#include "decode/width.h"

#include "isa/isa.h"

_Static_assert((int)MEMORY_READ == ACCESS_READ && (int)MEMORY_WRITE == ACCESS_WRITE &&
                   (int)MEMORY_ATOMIC == ACCESS_ATOMIC,
               "an operand's use is an access's op");

bool access_shape_at(const struct trace *trace, struct place place, unsigned sampled_op,
                     struct access_shape *shape)
{
    const struct isa *isa = isa_for(target_arch(trace->target));
    struct code code;
    struct instruction instruction;
    if (!isa || !place.image || !symbols_code(trace->symbols, place, &code) ||
        !isa->decode(code.bytes + code.at, code.size - code.at, code.address + code.at, &instruction))
        return false;
    for (unsigned i = 0; i < instruction.memory_count; i++) {
        const struct memory_operand *memory = &instruction.memory[i];
        if (!sampled_op || memory->use & sampled_op) {
            *shape = (struct access_shape){ MIN(memory->size, UINT8_MAX), memory->use };
            return true;
        }
    }
    return false;
}
