#include "findings/frames.h"

#include "base/text.h"
#include "names/names.h"

#include <ctype.h>

/* Parts of the paths of source that comes with a compiler or a system, and not from the user. */
static const char *const library_paths[] = {
    "/usr/include/",     "/usr/lib/gcc",  "/include/c++/",   "/lib/clang/",
    "/lib/gcc/",         "/sysdeps/",     "/nptl/",          "/rustc/",
    "/library/core/",    "/library/std/", "/library/alloc/", "/.cargo/registry/",
    "/src/sync/atomic/", "/include/asm",  "/include/linux/", "/kernel/locking/",
};

/* Go's own source lies wherever Go is installed, so it is known by its packages. */
static const char *const library_functions[] = { "sync.", "sync/atomic.", "runtime.", "runtime/",
                                                 "internal/" };

static const char *const library_binaries[] = { "libc.so", "libc-",   "libpthread", "libstdc++", "libc++",
                                                "libgomp", "libomp",  "libatomic",  "libgcc",    "ld-linux",
                                                "ld-musl", "libstd-", "[vdso]" };

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (text_starts_with(text, prefixes[i]))
            return true;
    return false;
}

static bool is_own(const struct location *frame)
{
    if (frame->binary && text_starts_with(frame->binary, "[JIT]"))
        return !java_is_library(frame->function);
    if (!frame->binary || starts_with_any(frame->binary, library_binaries, ARRAY_SIZE(library_binaries)) ||
        starts_with_any(frame->function, library_functions, ARRAY_SIZE(library_functions)))
        return false;
    for (size_t i = 0; frame->file && i < ARRAY_SIZE(library_paths); i++)
        if (strstr(frame->file, library_paths[i]))
            return false;
    return true;
}

size_t frames_first_own(const struct location *frames, size_t count)
{
    size_t first = 0;
    while (first < count && !is_own(&frames[first]))
        first++;
    return first;
}

/* Whether the rest of a name is a symbol's version, or a mark that gcc gives its specialised copies. Go's
 * names have dots too, but no number after them: "main.part.Add". */
static bool is_mark(const char *rest)
{
    static const char *const numbered[] = { ".isra.", ".constprop.", ".part.", ".cold.", ".lto_priv." };
    for (size_t i = 0; i < ARRAY_SIZE(numbered); i++)
        if (text_starts_with(rest, numbered[i]))
            return isdigit((unsigned char)rest[strlen(numbered[i])]);
    return *rest == '@' ? strcmp(rest, "@plt") != 0 : strcmp(rest, ".cold") == 0;
}

/* .NET's perf map has "instance void [App] Queue::Push(int32)[OptimizedTier1]", and a name for each tier.
 * NULL if the name is of another form. */
static const char *dotnet_name(const char *function, struct arena *arena)
{
    const char *method = strstr(function, "::"), *class = strstr(function, "] ");
    if (!method || !class || class > method || !text_ends_with(function, "]") || !strstr(method, ")["))
        return NULL;
    for (const char *next; (next = strstr(class + 1, "] ")) && next < method;)
        class = next;
    return arena_printf(arena, "%.*s.%.*s", (int)(method - class - 2), class + 2,
                        (int)strcspn(method + 2, "("), method + 2);
}

static const char *plain_name(const char *function, struct arena *arena)
{
    const char *managed = function ? dotnet_name(function, arena) : NULL;
    if (managed)
        return managed;
    for (const char *rest = function; rest && *rest && (rest = strpbrk(rest + 1, "@."));)
        if (is_mark(rest))
            return arena_strndup(arena, function, (size_t)(rest - function));
    return arena_strdup(arena, function);
}

struct location frames_library_entry(struct symbols *symbols, struct place place,
                                     const struct location *innermost, struct arena *arena)
{
    struct symbol symbol;
    if (!starts_with_any(innermost->binary, library_binaries, ARRAY_SIZE(library_binaries)) ||
        !symbols_function(symbols, place, &symbol))
        return *innermost;
    const char *name = symbol.name + (text_starts_with(symbol.name, "__GI_") ? strlen("__GI_") : 0);
    return (struct location){ plain_name(name, arena), .binary = innermost->binary,
                              .offset = innermost->offset };
}

size_t frames_unfold(struct symbols *symbols, const struct place *instruction, const struct place *callers,
                     size_t caller_count, struct arena *arena, struct location **frames)
{
    VEC(struct location) all = { 0 };
    for (ptrdiff_t i = instruction ? -1 : 0; i < (ptrdiff_t)caller_count; i++) {
        struct place place = i < 0 ? *instruction : callers[i];
        struct location location = { .binary = place.image ? arena_strdup(arena, place.image->name) : NULL,
                                     .image = place.image ? place.image->index : 0,
                                     .offset = place.offset };
        place.offset -= i >= 0; /* into the call */
        const struct frame *inlined = NULL;
        size_t count = place.image ? symbols_frames(symbols, place, &inlined) : 0;
        if (!count)
            VEC_PUSH(&all, location);
        for (size_t j = 0; j < count; j++) {
            location.function = plain_name(inlined[j].function, arena);
            location.file = arena_strdup(arena, inlined[j].file);
            location.line = inlined[j].line;
            VEC_PUSH(&all, location);
        }
    }
    *frames = arena_copy(arena, all.items, all.count * sizeof *all.items);
    free(all.items);
    return all.count;
}

uint64_t frames_hash_source(uint64_t hash, const struct location *frame)
{
    hash = hash_text(hash_text(hash_text(hash, frame->binary), frame->function), frame->file);
    return hash_mix(hash, frame->function ? frame->line : frame->offset);
}
