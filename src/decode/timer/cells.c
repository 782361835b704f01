#include "decode/timer/cells.h"

struct register_layout register_layout_of(const struct isa *isa, uint64_t mask)
{
    struct register_layout layout = { .flags = (int16_t)sample_register_offset(mask, isa->perf_flags) };
    for (unsigned i = 0; i < isa->register_count; i++) {
        int16_t offset = (int16_t)sample_register_offset(mask, isa->perf_registers[i]);
        layout.recorded[i] = offset >= 0;
        layout.registers[i] = MAX(offset, 0);
    }
    return layout;
}

void cells_load(struct cells *cells, const struct isa *isa, const struct register_layout *layout,
                const struct sample *sample)
{
    const uint8_t *block = sample->user_regs;
    for (unsigned i = 0, count = isa->register_count; i < count; i++) {
        cells->values[i] = isa_load(block + layout->registers[i], 8);
        cells->valid[i] = layout->recorded[i] && cells->values[i] != REDACTED_WORD;
    }
    cells->valid[CELL_ZERO] = cells->valid[CELL_BIAS] = true;
    cells->conditions = layout->flags < 0 ? UINT32_MAX : isa->read_flags(isa_load(block + layout->flags, 8));
    cells->stack = sample->user_stack;
    cells->stack_pointer = cells->values[isa->stack_pointer];
    cells->stack_size = cells->valid[isa->stack_pointer] && sample->user_stack ? sample->user_stack_size : 0;
}
