#include "findings/frames.h"

#include "base/pattern.h"
#include "base/text.h"
#include "decode/locks/functions.h"
#include "names/names.h"
#include "symbols/ownership.h"
#include "target/scripts.h"

#include <ctype.h>

size_t frames_first_own(const struct location *frames, size_t count)
{
    size_t wrapper = count;
    for (size_t i = 0; i < count; i++) {
        if (frames[i].role == FRAME_OWN)
            return i;
        wrapper = frames[i].role == FRAME_WRAPPER ? i : wrapper;
    }
    return wrapper;
}

/* Whether the rest of a name is a symbol's version, or a mark that gcc gives its specialised copies. Go's
 * names have dots too, but no number after them: "main.part.Add". */
static bool is_mark(const char *rest)
{
    static const char *const numbered[] = { ".isra.", ".constprop.", ".part.",
                                            ".cold.", ".lto_priv.",  ".llvm." };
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
    if (!place.image || !ownership_is_system_image(place.image) || innermost->role != FRAME_LIBRARY ||
        !symbols_function(symbols, place, &symbol))
        return *innermost;
    const char *name = symbol.name + (text_starts_with(symbol.name, "__GI_") ? strlen("__GI_") : 0);
    return (struct location){ plain_name(name, arena), .binary = innermost->binary,
                              .offset = innermost->offset, .role = FRAME_LIBRARY };
}

static bool is_library(const struct image *image, const struct frame *frame, const char *name)
{
    if (image && text_starts_with(image->name, "[JIT]"))
        return ownership_is_library_method(name);
    return ownership_is_library(image, frame->function, frame->file);
}

/* As a program's own LWLockAcquire: it is the caller that tells one of its locks from the next. */
static bool is_lock_function(const struct image *image, const char *function)
{
    return function && function_role_is_lock(lock_function_role_in(image, function));
}

struct unfolding {
    struct symbols *symbols;
    struct arena *arena;
    VEC(struct location) frames;
    bool reached_own;
    bool in_lock; /* the place is in a nameless helper of a lock's function */
};

/* `shown` is the offset by which the place is known: for a call, its return address. */
static void unfold_place(struct unfolding *unfolding, struct place place, uint64_t shown)
{
    struct arena *arena = unfolding->arena;
    const struct frame *inlined = NULL;
    size_t count = place.image ? symbols_frames(unfolding->symbols, place, &inlined) : 0;
    for (size_t i = 0; i < MAX(count, 1); i++) {
        struct frame frame = count ? inlined[i] : (struct frame){ 0 };
        const char *name = plain_name(frame.function, arena);
        enum frame_role role = is_library(place.image, &frame, name) ? FRAME_LIBRARY
                               : place_is_script(place)              ? FRAME_OWN
                               : !unfolding->reached_own &&
                                       (unfolding->in_lock || is_lock_function(place.image, frame.function) ||
                                        names_is_wrapper(unfolding->symbols, place, i))
                                   ? FRAME_WRAPPER
                                   : FRAME_OWN;
        unfolding->reached_own |= role == FRAME_OWN;
        VEC_PUSH(&unfolding->frames,
                 (struct location){
                     name, arena_strdup(arena, frame.file), frame.line,
                     place.image ? arena_strdup(arena, place.image->name) : NULL, shown,
                     place.image ? place.image->index : 0,
                     place_is_script(place) && (i || script_place_is_inferred(place)), role,
                     .in_kernel = image_is_kernels(place.image), .in_script = place_is_script(place),
                     .in_interpreter = place.image && ownership_is_interpreter(place.image->path) });
    }
}

/* Where the user's code enters a system library. If it calls a function of its own there, that one ended in
 * a jump to the library, and left no frame. */
static void unfold_entry(struct unfolding *unfolding, struct place caller)
{
    struct callee callee;
    names_callee(unfolding->symbols, caller, &callee);
    const struct frame *frames;
    size_t count = callee.entry.image ? symbols_frames(unfolding->symbols, callee.entry, &frames) : 0;
    if (count && frames[count - 1].file) {
        size_t first = unfolding->frames.count;
        unfold_place(unfolding, callee.entry, callee.entry.offset);
        unfolding->frames.items[first] = unfolding->frames.items[first + count - 1];
        unfolding->frames.count = first + 1;
        unfolding->reached_own = unfolding->frames.items[first].role == FRAME_OWN;
    }
    size_t first = unfolding->frames.count;
    unfold_place(unfolding, (struct place){ caller.image, caller.offset - 1 }, caller.offset);
    unfolding->frames.items[first].calls = plain_name(callee.imported, unfolding->arena);
}

size_t frames_unfold(struct symbols *symbols, const struct place *instruction, const struct place *callers,
                     size_t caller_count, struct arena *arena, struct location **frames)
{
    struct unfolding unfolding = { symbols, arena };
    const struct image *inner = instruction ? instruction->image : NULL;
    struct symbol symbol;
    unfolding.in_lock = inner && caller_count && callers->image == inner &&
                        !symbols_function(symbols, *instruction, &symbol) &&
                        symbols_function(symbols, *callers, &symbol) && is_lock_function(inner, symbol.name);
    if (instruction)
        unfold_place(&unfolding, *instruction, instruction->offset);
    unfolding.in_lock = false;
    for (const struct place *caller = callers; caller && caller < callers + caller_count; caller++) {
        unfolding.reached_own &= !image_is_kernels(inner) || image_is_kernels(caller->image);
        if (!unfolding.reached_own && inner && caller->image && caller->image != inner &&
            !place_is_script(*caller) && ownership_is_system_image(inner) &&
            !ownership_is_system_image(caller->image))
            unfold_entry(&unfolding, *caller);
        else
            unfold_place(&unfolding, (struct place){ caller->image, caller->offset - 1 }, caller->offset);
        inner = caller->image;
    }
    *frames = arena_copy(arena, unfolding.frames.items, unfolding.frames.count * sizeof **frames);
    free(unfolding.frames.items);
    return unfolding.frames.count;
}

size_t frames_caller_of_kernel(const struct location *frames, size_t count)
{
    size_t first = 0;
    while (first < count && frames[first].in_kernel)
        first++;
    size_t own = first + frames_first_own(frames + first, count - first);
    return first && own < count ? own : 0;
}

const char *frames_kernel_entry(const struct location *frames, size_t count)
{
    for (const struct location *frame = frames; frame < frames + count; frame++) {
        const char *name = frame->function;
        if (pattern_matches_name("@(__@(x64|arm64|do|se)_|k)sys_*", name))
            return strstr(name, "sys_") + strlen("sys_");
        if (pattern_matches_name("vm_mmap_pgoff", name)) /* the system call jumps there */
            return "mmap";
        if (pattern_matches_name("@(?(asm_)exc_page_fault|do_mem_abort)", name))
            return "a page fault";
        if (pattern_matches_name("@(asm_sysvec_*|asm_common_interrupt|el?(1h|0t)_64_irq)", name))
            return "an interrupt";
    }
    return NULL;
}

uint64_t frames_hash_source(uint64_t hash, const struct location *frame)
{
    hash = hash_text(hash_text(hash_text(hash, frame->binary), frame->function), frame->file);
    return hash_mix(hash, frame->function ? frame->line : frame->offset);
}
