/* Advice for generated code, whichever language it is of. */
#include "fix/runtimes/languages.h"

const char *plain_second_name(const struct advice *advice)
{
    return advice->parties.second ? phrase_name(advice, advice->parties.second) : "what other threads use";
}

enum pattern plain_apart(struct advice *advice, const struct managed *managed)
{
    text_printf(&advice->text, "move %s and %s to different %u-byte lines, with padding. ",
                phrase_name(advice, advice->parties.first), plain_second_name(advice),
                advice->naming->line_size);
    return PATTERN_UNNAMED;
}

enum pattern plain_advise_shared(struct advice *advice, const char *name, const char *user, const char *batch)
{
    if (advice->parties.writer_count < 2) {
        text_printf(&advice->text,
                    "%s, which padding cannot change. Write it less often, or let "
                    "the readers keep a copy, and look less often. ",
                    phrase_one_writer(advice, user, name));
        return PATTERN_FLAG;
    }
    text_printf(
        &advice->text,
        "several %ss write %s itself, which padding cannot change. Let each gather its changes in a local "
        "variable, and apply them in batches%s. ",
        user, name, batch);
    return PATTERN_COUNTER;
}

enum pattern plain_shared(struct advice *advice, const struct managed *managed)
{
    return plain_advise_shared(advice, phrase_name(advice, advice->parties.shared), "thread", "");
}

void plain_suggest_names(struct advice *advice, const char *how)
{
    const struct memory_ref *ref = advice->naming->heaviest;
    if (!ref->access->code.function && ref->code.image->kind == IMAGE_GENERATED)
        text_printf(&advice->more, "For the names of methods, %s. ", how);
}

static void suggest_more(struct advice *advice, const struct managed *managed)
{
    plain_suggest_names(advice, "have the runtime write a perf map");
}

const struct language_advice generated_advice = { NULL, plain_apart, plain_shared, suggest_more };
