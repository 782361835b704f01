/* Advice for C#. */
#include "fix/runtimes/languages.h"

static enum pattern advise_apart(struct advice *advice, const struct managed *managed)
{
    text_printf(
        &advice->text,
        "move %s and %s apart. For fields, give the type [StructLayout(LayoutKind.Explicit)], and each a "
        "[FieldOffset] %u bytes from the other and from the start; in an array, use a stride of as many "
        "bytes. ",
        phrase_name(advice, advice->parties.first), plain_second_name(advice), 2 * advice->naming->line_size);
    return PATTERN_UNNAMED;
}

static enum pattern advise_shared(struct advice *advice, const struct managed *managed)
{
    return plain_advise_shared(advice, phrase_name(advice, advice->parties.shared), "thread",
                               " with one Interlocked.Add");
}

static void suggest_more(struct advice *advice, const struct managed *managed)
{
    plain_suggest_names(advice, "run with DOTNET_PerfMapEnabled=1");
}

const struct language_advice dotnet_advice = { NULL, advise_apart, advise_shared, suggest_more };
