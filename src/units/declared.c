/* Variables and fields as a binary's symbols and debug information declare them. */
#include "names/names.h"
#include "symbols/ownership.h"
#include "units/provider.h"

struct declarations {
    struct symbols *symbols;
    struct resolver *resolver;
};

static void *declared_open(const struct trace *trace)
{
    struct declarations *state = xcalloc(1, sizeof *state);
    *state = (struct declarations){ trace->symbols, resolver_new(trace->target) };
    return state;
}

static void declared_close(void *context)
{
    struct declarations *state = context;
    resolver_free(state->resolver);
    free(state);
}

static bool find_variable(const struct declarations *state, const struct unit_query *query,
                          struct variable *variable)
{
    return names_variable(state->symbols, state->resolver, query->pid, query->address, query->time, variable);
}

static bool declared_variable(void *state, const struct unit_query *query, struct variable_key *found)
{
    struct variable variable;
    if (!find_variable(state, query, &variable))
        return false;
    *found = (struct variable_key){ variable.image, variable.linked_address };
    return true;
}

static bool declared_is_constant(void *context, const struct unit_query *query)
{
    const struct declarations *state = context;
    return names_is_kernel_constant(state->symbols, state->resolver, query->address);
}

/* Distributions give their libraries' sources relative paths. Rust and Go give none. */
static bool is_librarys(const struct type *type, bool by_system)
{
    const char *file = type->declared.file;
    return file ? ownership_is_library_file(file) || (by_system && file[0] != '/')
                : ownership_is_library_name(type->name);
}

/* What a library's template holds for its user, as `RwLock<Table>` does, can be padded by the user. It may
 * lie in a cell, which has the same arguments. */
static bool is_payload(const struct type *part, const struct type *whole)
{
    const char *arguments = strchr(whole->name, '<'), *own = strchr(part->name, '<');
    return arguments && part->class == CLASS_PLAIN &&
           (strstr(arguments, part->name) ||
            (part->kind != TYPE_STRUCT && own && strcmp(arguments, own) == 0));
}

/* The leaf, and all of the library's structs that lie directly around it. */
static struct unit_field field_on(const struct type_path *path, bool by_system)
{
    struct unit_field field = { path->offset, path->type->size, path->type->class == CLASS_LOCK };
    const struct type *part = path->type;
    for (size_t i = path->count; i-- > 0;) {
        const struct type_step *step = &path->steps[i];
        field.is_whole = !step->member || !is_librarys(step->from, by_system) || is_payload(part, step->from);
        if (field.is_whole)
            break;
        part = step->from;
        field.before += step->member->offset;
        field.size = part->size;
    }
    return field;
}

static bool declared_field(void *context, const struct unit_query *query, struct unit_field *found)
{
    const struct declarations *state = context;
    struct variable variable;
    struct typed_access typed;
    const struct image *typed_by = NULL;
    if (find_variable(state, query, &variable) && variable.type) {
        type_path_find(variable.type, query->address - variable.start, query->size, &typed.path);
        typed_by = variable.image;
    } else if (names_typed_access(state->symbols, query->code, query->op & ACCESS_WRITE, query->callers,
                                  query->caller_count, &typed)) {
        typed_by = typed.callers_used ? query->callers[typed.callers_used - 1].image : query->code.image;
    }
    if (!typed_by || typed.path.end != PATH_LEAF)
        return false;
    *found = field_on(&typed.path, ownership_is_system_image(typed_by));
    return found->size;
}

const struct unit_provider declared_units = {
    .open = declared_open,
    .close = declared_close,
    .variable = declared_variable,
    .is_constant = declared_is_constant,
    .field = declared_field,
};
