#include "names/dwarf/dataflow.h"

#include "base/text.h"
#include "decode/locks/functions.h"

enum {
    WRAPPER_LINES = 8, /* from a wrapper's name to what it wraps */
};

/* Whether a type is nothing but a lock or an atomic, or a guard that points to a lock. */
static bool is_bare(const struct type *type, unsigned depth)
{
    if (!type || depth == MAX_TYPE_DEPTH)
        return false;
    if (type->kind == TYPE_LEAF)
        return type->class || (depth && is_bare(type_pointee(type), depth + 1));
    const struct type *content = NULL;
    for (size_t i = 0; type->kind == TYPE_STRUCT && i < type->member_count; i++) {
        if (type->members[i].type->is_empty)
            continue;
        if (content)
            return false;
        content = type->members[i].type;
    }
    return is_bare(content, depth + 1);
}

static bool takes_bare_type(struct binary *binary, Dwarf_Die function)
{
    Dwarf_Die declared = die_first_declaration(function);
    DIE_EACH_CHILD(child, &declared) {
        if (dwarf_tag(&child) != DW_TAG_formal_parameter)
            continue;
        const struct type *type = type_of_die(binary->types, &child, die_language(&function));
        const struct type *pointee = type ? type_pointee(type) : NULL;
        /* A lambda that captures one counter is no wrapper of it. */
        return pointee && !record_of(pointee)->is_anonymous && !strchr(pointee->name, '{') &&
               is_bare(pointee, 0);
    }
    return false;
}

static bool has_wrapper_name(Dwarf_Die *function)
{
    const char *name = die_string(function, DW_AT_name);
    const char *dot = name ? strrchr(name, '.') : NULL;
    AUTO_FREE char *plain = name ? xstrdup(dot ? dot + 1 : name) : NULL;
    if (plain)
        plain[strcspn(plain, "<")] = '\0';
    return plain && lock_function_may_wrap(plain);
}

bool names_is_wrapper(struct symbols *symbols, struct place code, size_t depth)
{
    SYMBOLS_LOCK(symbols);
    uint64_t address;
    struct scopes scopes;
    const struct frame *frames;
    struct binary *binary = binary_at(symbols, code, &address);
    struct debug_info *info = binary ? binary_debug_info(binary) : NULL;
    if (!info || depth >= symbols_frames(symbols, code, &frames) ||
        !debug_info_scopes(info, address, &scopes))
        return false;
    size_t at = scopes.count - 1;
    for (size_t passed = 0; at; at--)
        if (dwarf_tag(&scopes.dies[at]) == DW_TAG_inlined_subroutine && passed++ == depth)
            break;
    Dwarf_Die *function = &scopes.dies[at];
    uint64_t first_line = die_number(function, DW_AT_decl_line, frames[depth].line);
    return frames[depth].line <= first_line + WRAPPER_LINES &&
           (has_wrapper_name(function) || takes_bare_type(binary, *function));
}

bool names_callee(struct symbols *symbols, struct place return_address, struct callee *callee)
{
    SYMBOLS_LOCK(symbols);
    struct evaluator evaluator;
    struct place call = { return_address.image, return_address.offset - 1 };
    uint64_t address;
    *callee = (struct callee){ 0 };
    if (!binary_at(symbols, call, &address) || !dataflow_seek(symbols, call, &evaluator) ||
        evaluator.instruction->flow != FLOW_CALL)
        return false;
    const char *name;
    uint64_t target = evaluator_callee(&evaluator, &name);
    if (name)
        callee->imported = printable_copy(&symbols->arena, name);
    else if (target)
        callee->entry = (struct place){ call.image, call.offset + (target - address) };
    return name || target;
}
