#include "fix/runtimes/languages.h"

static enum pattern advise_runtime(struct advice *advice, const struct managed *managed)
{
    const struct runtime *runtime = managed->runtime;
    text_printf(&advice->text,
                "the line belongs to %s, whose own code uses it, so your program cannot pad it. ",
                runtime->name);
    if (strstr(runtime->binary, "python"))
        text_printf(&advice->text,
                    "It may be the reference count or the lock of an object that several threads use: "
                    "give each thread objects of its own, or use processes. ");
    else
        text_printf(&advice->text,
                    "The functions above show which of its services the threads compete for: use that "
                    "less, or from fewer threads. ");
    return PATTERN_RUNTIME;
}

static const struct language_advice *const languages[] = {
    [MANAGED_JAVA] = &java_advice,
    [MANAGED_CARD_TABLE] = &java_card_advice,
    [MANAGED_BESIDE_JAVA] = &beside_java_advice,
    [MANAGED_DOTNET] = &dotnet_advice,
    [MANAGED_JAVASCRIPT] = &javascript_advice,
    [MANAGED_PYTHON] = &python_advice,
    [MANAGED_GENERATED] = &generated_advice,
    [MANAGED_RUNTIME] = &(const struct language_advice){ advise_runtime },
};

static enum pattern advise(struct advice *advice, const struct managed *managed,
                           const struct language_advice *language)
{
    enum verdict verdict = advice->naming->finding->verdict;
    if (language->whatever)
        return language->whatever(advice, managed);
    if (verdict == VERDICT_UNKNOWN) {
        text_printf(&advice->text,
                    "the samples show that the line moves between CPUs, but not who writes which bytes. "
                    "Record for longer. ");
        return PATTERN_UNKNOWN;
    }
    if (verdict == VERDICT_TRUE_SHARING)
        return language->shared(advice, managed);
    enum pattern pattern = language->apart(advice, managed);
    if (verdict == VERDICT_MIXED) {
        text_printf(&advice->text, "That leaves the true sharing: ");
        language->shared(advice, managed);
    }
    return pattern;
}

enum pattern managed_advise(struct advice *advice, const struct managed *managed)
{
    const struct language_advice *language = languages[managed->kind];
    enum pattern pattern = advise(advice, managed, language);
    if (language->more)
        language->more(advice, managed);
    return pattern;
}
