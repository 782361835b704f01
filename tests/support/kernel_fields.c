/* Prints the field that each memory instruction of a recording's kernel functions uses, or "-".
 *
 *   kernel_fields RECORDING [VMLINUX]
 */
#include "decode/trace.h"
#include "isa/isa.h"
#include "names/names.h"

#include <stdio.h>

static void print_function(const struct trace *trace, struct resolver *resolver,
                           const struct kernel_function *function)
{
    const struct isa *isa = isa_for(target_arch(trace->target));
    struct instruction next;
    for (size_t at = 0;
         at < function->size && isa->decode(function->code + at, function->size - at, 0, &next);
         at += next.length) {
        if (!next.memory_count || next.memory->base == isa->stack_pointer || next.memory->per_cpu)
            continue;
        struct typed_access typed;
        bool is_typed =
            names_typed_access(trace->symbols, resolver_place(resolver, -1, function->address + at, 0),
                               next.memory->use & MEMORY_WRITE, NULL, 0, &typed);
        AUTO_FREE char *field = is_typed ? type_path_text(typed.type->name, &typed.path, true) : NULL;
        printf("%s+%zu\t%s\n", function->name, at, field ?: "-");
    }
}

int main(int argc, char **argv)
{
    struct trace_options options = { argv[1], .symbols.vmlinux = argc > 2 ? argv[2] : NULL };
    CLEANUP(notes_free) struct notes notes = { 0 };
    struct error error = { "usage: kernel_fields RECORDING [VMLINUX]" };
    AUTO_TRACE struct trace *trace = argc > 1 ? trace_open(&options, &notes, &error) : NULL;
    if (!trace)
        return fprintf(stderr, "%s\n", error.cause) > 0;
    struct resolver *resolver = resolver_new(trace->target);
    VEC_EACH(function, &target_kernel_copy(trace->target)->functions)
        if (function->code)
            print_function(trace, resolver, function);
    resolver_free(resolver);
    return 0;
}
