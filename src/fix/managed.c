#include "fix/managed.h"

#include "fix/java.h"

#include <inttypes.h>

/* What a language says about false sharing, and about true. Each returns its pattern. */
struct language_advice {
    enum pattern (*apart)(struct advice *advice, const struct managed *managed);
    enum pattern (*shared)(struct advice *advice, const struct managed *managed);
};

static const char *second_name(const struct advice *advice)
{
    return advice->parties.second ? phrase_name(advice, advice->parties.second) : "what other threads use";
}

static enum pattern java_apart(struct advice *advice, const struct managed *managed)
{
    return java_advise_apart(advice);
}

static enum pattern java_shared(struct advice *advice, const struct managed *managed)
{
    return java_advise_shared(advice);
}

static enum pattern dotnet_apart(struct advice *advice, const struct managed *managed)
{
    text_printf(
        &advice->text,
        "move %s and %s apart. For fields, give the type [StructLayout(LayoutKind.Explicit)], and each a "
        "[FieldOffset] %u bytes from the other and from the start; in an array, use a stride of as many "
        "bytes. ",
        phrase_name(advice, advice->parties.first), second_name(advice), 2 * advice->naming->line_size);
    return PATTERN_UNNAMED;
}

static enum pattern script_apart(struct advice *advice, const struct managed *managed)
{
    unsigned size = MAX(advice->parties.first->access->size, 1U), bytes = 2 * advice->naming->line_size;
    if (managed->offset_count == 2)
        text_printf(&advice->text,
                    "the workers use bytes %" PRIu64 " and %" PRIu64 " of a SharedArrayBuffer, counted "
                    "from the start of their typed array. ",
                    managed->offsets[0], managed->offsets[1]);
    else
        text_printf(&advice->text, "the workers use neighbouring elements of a SharedArrayBuffer. ");
    text_printf(&advice->text,
                "Give each its own %u bytes: use element i * %u for i, in a buffer that much larger. ", bytes,
                MAX(bytes / size, 1U));
    return PATTERN_ELEMENTS;
}

static enum pattern plain_apart(struct advice *advice, const struct managed *managed)
{
    text_printf(&advice->text, "move %s and %s to different %u-byte lines, with padding. ",
                phrase_name(advice, advice->parties.first), second_name(advice), advice->naming->line_size);
    return PATTERN_UNNAMED;
}

static enum pattern plain_shared(struct advice *advice, const struct managed *managed)
{
    const char *user = managed->kind == MANAGED_JAVASCRIPT ? "worker" : "thread";
    const char *name = phrase_name(advice, advice->parties.shared);
    if (managed->offset_count)
        name = arena_printf(advice->naming->arena, "byte %" PRIu64 " of a SharedArrayBuffer's typed array",
                            managed->offsets[0]);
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
        user, name,
        managed->kind == MANAGED_JAVASCRIPT ? " with one Atomics.add"
        : managed->kind == MANAGED_DOTNET   ? " with one Interlocked.Add"
                                            : "");
    return PATTERN_COUNTER;
}

static const struct language_advice languages[] = {
    [MANAGED_JAVA] = { java_apart, java_shared },
    [MANAGED_DOTNET] = { dotnet_apart, plain_shared },
    [MANAGED_JAVASCRIPT] = { script_apart, plain_shared },
    [MANAGED_GENERATED] = { plain_apart, plain_shared },
};

static enum pattern advise_runtime(struct advice *advice, const struct runtime *runtime)
{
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

static enum pattern advise(struct advice *advice, const struct managed *managed)
{
    enum verdict verdict = advice->naming->finding->verdict;
    if (managed->kind == MANAGED_RUNTIME)
        return advise_runtime(advice, managed->runtime);
    if (managed->kind == MANAGED_CARD_TABLE)
        return java_advise_cards(advice);
    if (verdict == VERDICT_UNKNOWN) {
        text_printf(&advice->text,
                    "the samples show that the line moves between CPUs, but not who writes which bytes. "
                    "Record for longer. ");
        return PATTERN_UNKNOWN;
    }
    const struct language_advice *language = &languages[managed->kind];
    if (verdict == VERDICT_TRUE_SHARING)
        return language->shared(advice, managed);
    enum pattern pattern = language->apart(advice, managed);
    if (verdict == VERDICT_MIXED) {
        text_printf(&advice->text, "That leaves the true sharing: ");
        language->shared(advice, managed);
    }
    return pattern;
}

static void suggest_more(struct advice *advice, const struct managed *managed)
{
    const struct memory_ref *ref = advice->naming->heaviest;
    if (managed->kind == MANAGED_JAVA || managed->kind == MANAGED_CARD_TABLE)
        java_suggest_more(advice, managed->jvm);
    else if (managed->jvm && managed->kind == MANAGED_GENERATED)
        text_printf(
            &advice->more,
            "The line is outside the Java heap. Unless it is in a direct buffer, it is the JVM's, such as "
            "a class's cache of its last interface check. ");
    else if (!ref->access->code.function && ref->code.image->kind == IMAGE_GENERATED)
        text_printf(&advice->more, "For the names of methods, %s. ",
                    managed->kind == MANAGED_DOTNET       ? "run with DOTNET_PerfMapEnabled=1"
                    : managed->kind == MANAGED_JAVASCRIPT ? "run node with --perf-basic-prof"
                                                          : "have the runtime write a perf map");
}

enum pattern managed_advise(struct advice *advice, const struct managed *managed)
{
    enum pattern pattern = advise(advice, managed);
    suggest_more(advice, managed);
    return pattern;
}
