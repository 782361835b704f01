#include "isa/isa.h"

const struct isa *isa_for(enum arch arch)
{
    return arch == ARCH_X86_64 ? &isa_x86_64 : arch == ARCH_AARCH64 ? &isa_aarch64 : NULL;
}
