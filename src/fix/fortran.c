#include "fix/fortran.h"

#include "fix/openmp.h"

#include <fnmatch.h>
#include <strings.h>

#define SPACES " \t\r\n&"

bool fortran_is_used(const struct memory_ref *ref)
{
    const struct location *code = memory_ref_own_code(ref);
    return code && code->file &&
           fnmatch("*.@(f|for|f[0-9][0-9])", code->file, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

/* A name in a source file. */
struct name {
    const char *text;
    size_t length;
};

static struct name name_at(const char *at)
{
    struct name name = { at + strspn(at, SPACES) };
    while (token_is_word_byte(name.text[name.length]))
        name.length++;
    return name;
}

static bool same_name(struct name a, struct name b)
{
    return a.length == b.length && strncasecmp(a.text, b.text, a.length) == 0;
}

static const char *line_of(const struct editable *source, unsigned line)
{
    return !source->text || !line || line > source->line_ends.count ? NULL
           : line == 1                                              ? source->text
                                                                    : source->line_ends.items[line - 2] + 1;
}

/* The name that an argument begins with; empty past the last. */
static struct name argument_at(const char *open, size_t position)
{
    int depth = 0;
    for (const char *at = open; *at; at++) {
        depth += (*at == '(') - (*at == ')');
        if (!depth)
            break;
        if ((at == open || (*at == ',' && depth == 1)) && !position--)
            return name_at(at + 1);
    }
    return (struct name){ "" };
}

/* The bracket after `keyword name` on a line, or NULL. */
static const char *arguments_after(const char *line, const char *keyword, struct name *name)
{
    struct name first = name_at(line);
    if (!same_name(first, name_at(keyword)))
        return NULL;
    *name = name_at(first.text + first.length);
    const char *open = name_at(name->text + name->length).text;
    return *open == '(' ? open : NULL;
}

/* The debug information names only a subroutine's dummy argument. The array is what the call gives for it. */
static struct name actual_argument(struct advice *advice, struct name dummy, const struct location *callee,
                                   const struct location *caller)
{
    const struct editable *source = sources_read(advice->sources, callee->file);
    const char *call = line_of(sources_read(advice->sources, caller->file), caller->line), *dummies = NULL;
    struct name called, defined;
    for (unsigned line = callee->line; line && !dummies; line--)
        dummies = arguments_after(line_of(source, line), "subroutine", &defined);
    const char *actuals = call ? arguments_after(call, "call", &called) : NULL;
    for (size_t i = 0; dummies && actuals && same_name(called, defined) && argument_at(dummies, i).length;
         i++)
        if (same_name(argument_at(dummies, i), dummy))
            return argument_at(actuals, i);
    return dummy;
}

/* "`partial`", from the dummy argument or the statement that writes an element; or "an array". */
static const char *phrase_array(struct advice *advice, const struct memory_ref *writer)
{
    const struct finding_stack *stack = writer->access->stacks;
    const struct location *frame = stack->frames, *end = frame + stack->frame_count;
    const char *statement =
        frame->file ? line_of(sources_read(advice->sources, frame->file), frame->line) : NULL;
    struct name name = name_at(writer->pointer ?: statement && writer->access->writes ? statement : "");
    for (; name.length && frame + 1 < end && frame[1].file &&
           line_of(sources_read(advice->sources, frame->file), frame->line);
         frame++)
        name = actual_argument(advice, name, frame, frame + 1);
    if (!name.length || *name_at(name.text + name.length).text != '(' || same_name(name, name_at("if")))
        return "an array";
    AUTO_FREE char *raw = xasprintf("`%.*s`", (int)name.length, name.text);
    AUTO_FREE char *printable = text_printable(raw);
    return arena_strdup(advice->naming->arena, printable);
}

enum pattern fortran_advise(struct advice *advice, const struct conflict *conflict)
{
    const struct memory_ref *writer = advice->parties.first->access->writes || !advice->parties.second
                                          ? advice->parties.first
                                          : advice->parties.second;
    unsigned width = advice->attempt.width;
    advice->left_out = "c2c does not edit Fortran";
    if (conflict && (conflict->members[0] || conflict->pattern == PATTERN_GLOBALS)) {
        text_printf(&advice->text,
                    "keep %s and %s %u bytes apart: put `character(len=%u) :: pad` between them, in a "
                    "derived type or a "
                    "common block. ",
                    phrase_name(advice, conflict->low), phrase_name(advice, conflict->high), width, width);
        return conflict->pattern;
    }
    text_printf(&advice->text,
                "the threads write neighbouring elements of %s%s. Let each work on a private scalar, "
                "and store it "
                "once after the loop. ",
                phrase_array(advice, writer), phrase_code(advice, memory_ref_own_code(writer)));
    if (openmp_is_used(advice->naming))
        text_printf(&advice->text,
                    "For a sum, a `reduction(+:...)` clause on the loop's `!$omp` directive does that. ");
    text_printf(
        &advice->text,
        "Or make the array's first dimension %u elements longer, and keep the thread's number in the last. ",
        width / MAX(MIN(writer->size, width), 1U));
    return PATTERN_ELEMENTS;
}
