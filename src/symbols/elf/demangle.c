/* libiberty has its own xmalloc. So this file stays apart from base/, and avoids cplus_demangle, which would
 * link that in. */
#include "symbols/elf/demangle.h"

#include <libiberty/demangle.h>

char *demangle(const char *name)
{
    if (name[0] != '_')
        return NULL;
    /* Rust's older names are valid C++ ones too. */
    char *demangled = rust_demangle(name, DMGL_NO_OPTS);
    return demangled ? demangled : cplus_demangle_v3(name, DMGL_NO_OPTS);
}
