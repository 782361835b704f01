/* .NET keeps the monitors of all objects side by side in a table of its own. No program can part them, so a
 * line of that table is one field. */
#include "base/text.h"
#include "decode/locks/functions.h"
#include "units/provider.h"

static bool is_runtime(const struct image *image)
{
    return image && text_starts_with(image->name, "libcoreclr");
}

static void *dotnet_open(const struct trace *trace)
{
    for (size_t i = 0; i < target_image_count(trace->target); i++)
        if (is_runtime(target_image(trace->target, i)))
            return (void *)trace;
    return NULL;
}

static bool dotnet_field(void *state, const struct unit_query *query, struct unit_field *found)
{
    const struct trace *trace = state;
    *found = (struct unit_field){ query->address % trace->line_size, trace->line_size, .is_lock = true };
    for (size_t i = 0; i <= query->caller_count; i++) {
        struct place place = i ? query->callers[i - 1] : query->code;
        struct symbol symbol;
        if (!is_runtime(place.image))
            break;
        if (symbols_function(trace->symbols, place, &symbol) &&
            function_role_is_lock(lock_function_role(symbol.name)))
            return true;
    }
    return false;
}

const struct unit_provider dotnet_units = { dotnet_open, .field = dotnet_field };
