#include "fix/openmp.h"

#include "base/text.h"

const struct location *openmp_region(const struct memory_ref *ref)
{
    const struct finding_stack *stack = ref->access->stacks;
    for (const struct location *frame = stack->frames; frame < stack->frames + stack->frame_count; frame++)
        if (frame->function && frame->role != FRAME_LIBRARY &&
            (strstr(frame->function, "._omp_fn.") || strstr(frame->function, "omp_outlined") ||
             (frame->calls && (text_starts_with(frame->calls, "GOMP_loop") ||
                               text_starts_with(frame->calls, "__kmpc_dispatch")))))
            return frame;
    return NULL;
}

/* The last line of the `for` statement that follows a directive; 0 if none does. */
static unsigned loop_end(const struct editable *source, const struct token *directive)
{
    const struct token *at = source->tokens.list.items + 1;
    while (at->kind != TOKEN_END && at->text < directive->text)
        at++;
    if (!token_equals(at, "for"))
        return 0;
    while (at->kind != TOKEN_END && !token_is(at, "; {"))
        at = token_next(at);
    return at->partner ? at->partner->line : at->line;
}

bool openmp_set_schedule(struct editor *editor, const struct location *region, const char *clause)
{
    struct editable *source = editor_open(editor, region->file);
    if (!source)
        return false;
    const struct token *pragma = NULL;
    VEC_EACH(directive, &source->tokens.directives)
        if (directive->line <= region->line && token_contains(directive, "omp") &&
            token_contains(directive, "schedule") && region->line <= loop_end(source, directive))
            pragma = directive;
    if (!pragma)
        return editor_fail(editor, "no loop with a `schedule` clause encloses %s:%u",
                           text_basename(region->file), region->line);
    const char *start = strstr(pragma->text, "schedule"), *end = start;
    int depth = 0;
    do
        depth += (*end == '(') - (*end == ')');
    while (++end < token_end(pragma) && (depth || end[-1] != ')'));
    if (end[-1] != ')' || memmem(start, (size_t)(end - start), "runtime", strlen("runtime")))
        return editor_fail(editor, "the schedule at %s is chosen when the program runs, by OMP_SCHEDULE",
                           editor_place(editor, source, pragma));
    if ((size_t)(end - start) == strlen(clause) && text_starts_with(start, clause))
        return editor_fail(editor, "%s has %s already", editor_place(editor, source, pragma), clause);
    /* A variable that only the clause reads would be left unused, and a strict build would fail. */
    const char *comma = memchr(start, ',', (size_t)(end - start));
    const char *chunk = comma ? comma + 1 + strspn(comma + 1, " ") : end - 1;
    AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(chunk, " )"), chunk);
    const struct token *only_use = NULL;
    size_t uses = 0;
    EACH_TOKEN(token, &source->tokens)
    {
        if (token->kind == TOKEN_WORD && token_equals(token, word) && !uses++)
            only_use = token;
    }
    if (uses == 1 && token_equals(only_use + 1, "=") &&
        !editor_replace(editor, source, token_end(only_use), token_end(only_use),
                        (struct purpose){ "use", word }, " __attribute__((unused))"))
        return false;
    return editor_replace(editor, source, start, end, (struct purpose){ "schedule", "schedule", clause },
                          "%s", clause);
}
