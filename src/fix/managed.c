#include "fix/managed.h"

#include "fix/java.h"

#include <inttypes.h>

/* What a language says about false sharing, and about true. Each returns the key of its pattern. */
struct adviser {
    const char *(*apart)(struct remedy *remedy, const struct managed *managed);
    const char *(*shared)(struct remedy *remedy, const struct managed *managed);
};

static const char *second_name(const struct remedy *remedy)
{
    return remedy->second ? remedy_name(remedy, remedy->second) : "what other threads use";
}

static const char *java_apart(struct remedy *remedy, const struct managed *managed)
{
    return java_advise_apart(remedy);
}

static const char *java_shared(struct remedy *remedy, const struct managed *managed)
{
    return java_advise_shared(remedy);
}

static const char *dotnet_apart(struct remedy *remedy, const struct managed *managed)
{
    text_printf(
        &remedy->text,
        "move %s and %s apart. For fields, give the type [StructLayout(LayoutKind.Explicit)], and each a "
        "[FieldOffset] %u bytes from the other and from the start; in an array, use a stride of as many "
        "bytes. ",
        remedy_name(remedy, remedy->first), second_name(remedy), 2 * remedy->naming->line_size);
    return "unnamed-bytes";
}

static const char *script_apart(struct remedy *remedy, const struct managed *managed)
{
    unsigned size = MAX(remedy->first->access->size, 1U), bytes = 2 * remedy->naming->line_size;
    if (managed->offset_count == 2)
        text_printf(&remedy->text,
                    "the workers use bytes %" PRIu64 " and %" PRIu64 " of a SharedArrayBuffer, counted "
                    "from the start of their typed array. ",
                    managed->offsets[0], managed->offsets[1]);
    else
        text_printf(&remedy->text, "the workers use neighbouring elements of a SharedArrayBuffer. ");
    text_printf(&remedy->text,
                "Give each its own %u bytes: use element i * %u for i, in a buffer that much larger. ", bytes,
                MAX(bytes / size, 1U));
    return "array-elements";
}

static const char *plain_apart(struct remedy *remedy, const struct managed *managed)
{
    text_printf(&remedy->text, "move %s and %s to different %u-byte lines, with padding. ",
                remedy_name(remedy, remedy->first), second_name(remedy), remedy->naming->line_size);
    return "unnamed-bytes";
}

static const char *plain_shared(struct remedy *remedy, const struct managed *managed)
{
    const char *user = managed->kind == MANAGED_JAVASCRIPT ? "worker" : "thread";
    const char *name = remedy_name(remedy, remedy->shared);
    if (managed->offset_count)
        name = arena_printf(remedy->naming->arena, "byte %" PRIu64 " of a SharedArrayBuffer's typed array",
                            managed->offsets[0]);
    if (!remedy->has_several_writers) {
        text_printf(
            &remedy->text,
            "one %s writes %s while others read it, which padding cannot change. Write it less often, or let "
            "the readers keep a copy, and look less often. ",
            user, name);
        return "contended-flag";
    }
    text_printf(
        &remedy->text,
        "several %ss write %s itself, which padding cannot change. Let each gather its changes in a local "
        "variable, and apply them in batches%s. ",
        user, name,
        managed->kind == MANAGED_JAVASCRIPT ? " with one Atomics.add"
        : managed->kind == MANAGED_DOTNET   ? " with one Interlocked.Add"
                                            : "");
    return "contended-counter";
}

static const struct adviser advisers[] = {
    [MANAGED_JAVA] = { java_apart, java_shared },
    [MANAGED_DOTNET] = { dotnet_apart, plain_shared },
    [MANAGED_JAVASCRIPT] = { script_apart, plain_shared },
    [MANAGED_GENERATED] = { plain_apart, plain_shared },
};

static const char *advise_runtime(struct remedy *remedy, const struct runtime *runtime)
{
    text_printf(&remedy->text,
                "the line belongs to %s, whose own code uses it, so your program cannot pad it. ",
                runtime->name);
    if (strstr(runtime->binary, "python"))
        text_printf(&remedy->text,
                    "It may be the reference count or the lock of an object that several threads use: "
                    "give each thread objects of its own, or use processes. ");
    else
        text_printf(&remedy->text,
                    "The functions above show which of its services the threads compete for: use that "
                    "less, or from fewer threads. ");
    return "runtime-internal";
}

static const char *advise(struct remedy *remedy, const struct managed *managed)
{
    enum verdict verdict = remedy->naming->finding->verdict;
    if (managed->kind == MANAGED_RUNTIME)
        return advise_runtime(remedy, managed->runtime);
    if (managed->kind == MANAGED_CARD_TABLE)
        return java_advise_cards(remedy);
    if (verdict == VERDICT_UNKNOWN) {
        text_printf(&remedy->text,
                    "the samples show that the line moves between CPUs, but not who writes which bytes. "
                    "Record for longer. ");
        return "unknown";
    }
    const struct adviser *adviser = &advisers[managed->kind];
    if (verdict == VERDICT_TRUE_SHARING)
        return adviser->shared(remedy, managed);
    const char *pattern = adviser->apart(remedy, managed);
    if (verdict == VERDICT_MIXED) {
        text_printf(&remedy->text, "That leaves the true sharing: ");
        adviser->shared(remedy, managed);
    }
    return pattern;
}

static void suggest_more(struct remedy *remedy, const struct managed *managed)
{
    const struct memory_ref *ref = remedy->naming->heaviest;
    if (managed->kind == MANAGED_JAVA || managed->kind == MANAGED_CARD_TABLE)
        java_suggest_more(remedy, managed->jvm);
    else if (managed->jvm && managed->kind == MANAGED_GENERATED)
        text_printf(
            &remedy->more,
            "The line is outside the Java heap. Unless it is in a direct buffer, it is the JVM's, such as "
            "a class's cache of its last interface check. ");
    else if (!ref->access->code.function && ref->code.image->kind == IMAGE_GENERATED)
        text_printf(&remedy->more, "For the names of methods, %s. ",
                    managed->kind == MANAGED_DOTNET       ? "run with DOTNET_PerfMapEnabled=1"
                    : managed->kind == MANAGED_JAVASCRIPT ? "run node with --perf-basic-prof"
                                                          : "have the runtime write a perf map");
}

void managed_advise(const struct naming *naming, const struct managed *managed)
{
    struct remedy remedy = remedy_begin(naming);
    const char *pattern = advise(&remedy, managed);
    suggest_more(&remedy, managed);
    remedy_finish(&remedy, pattern);
}
