#include "fix/openmp.h"

#include "base/text.h"
#include "fix/c/program.h"

#define THREAD_STATE "omp_get_thread_num thread_local _Thread_local __thread pthread_self pthread_getspecific"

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

bool openmp_is_used(const struct naming *naming)
{
    const struct target *target = naming->evidence->trace->target;
    for (uint32_t i = 0; i < target_image_count(target); i++) {
        const char *name = target_image(target, i)->name;
        if (text_starts_with(name, "libgomp") || text_starts_with(name, "libomp") ||
            text_starts_with(name, "libiomp"))
            return true;
    }
    return false;
}

/* The `for` statement that follows a directive; without a first token if none does. */
static struct c_span loop_after(const struct c_file *file, const struct token *directive)
{
    size_t low = 1, high = file->tokens.list.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (file->tokens.list.items[middle].text < directive->text)
            low = middle + 1;
        else
            high = middle;
    }
    const struct token *first = &file->tokens.list.items[low], *at = first;
    if (!token_equals(first, "for"))
        return (struct c_span){ 0 };
    while (at->kind != TOKEN_END && (!token_is(at, "; {") || token_equals(token_next(at), "else")))
        at = token_next(at);
    return (struct c_span){ first, token_next(at) - 1 };
}

/* The sum of integers does not depend on their order. */
static bool reduces_integers(const struct c_file *file, const struct token *open)
{
    const struct token *at = open + 1;
    while (at < open->partner && !token_equals(at, ":"))
        at++;
    for (; at < open->partner; at++)
        VEC_EACH(declaration, &file->declarations)
            if (token_same((*declaration)->name, at) &&
                !token_is((*declaration)->type, "char short int long unsigned size_t int64_t uint64_t"))
                return false;
    return true;
}

/* Whether a loop that is its own parallel region uses nothing of a thread's but what it declares. */
static bool check_clauses(struct editor *editor, const struct c_file *file, const struct token *pragma,
                          bool *is_region)
{
    CLEANUP(tokens_free) struct tokens words = { 0 };
    tokens_read_directive(&words, pragma);
    for (const struct token *at = words.list.items + 1; at->kind != TOKEN_END; at = token_next(at)) {
        *is_region |= token_equals(at, "parallel");
        bool is_known = at->kind != TOKEN_WORD ||
                        token_is(at, "pragma omp parallel for simd schedule num_threads proc_bind collapse "
                                     "if default shared private lastprivate") ||
                        (token_equals(at, "reduction") && at[1].partner && reduces_integers(file, at + 1));
        if (!is_known &&
            !editor_doubt(editor,
                          "with `%.*s` at %s, the result may depend on which thread runs which iteration",
                          TOKEN_FORMAT(at), c_program_place(editor, pragma)))
            return false;
    }
    return true;
}

/* Loops with one static schedule give a thread the same iterations, and a program may count on that. */
static bool check_loop(struct editor *editor, const struct c_file *file, const struct token *pragma)
{
    bool is_region = false, has_calls = false;
    if (!check_clauses(editor, file, pragma, &is_region))
        return false;
    struct c_span loop = loop_after(file, pragma);
    for (const struct token *at = loop.first; at && at <= loop.last; at++)
        has_calls |= at->entity && at->entity->declarations.count && token_equals(at + 1, "(");
    const struct token *culprit = NULL;
    VEC_EACH(directive, &file->tokens.directives)
        if (token_contains(directive, "omp") && (token_contains(directive, "threadprivate") ||
                                                 (!is_region && token_contains(directive, "nowait"))))
            culprit = directive;
    EACH_TOKEN(at, &file->tokens)
        if (token_is(at, THREAD_STATE) &&
            (!is_region || has_calls || !token_equals(at + 1, "(") || (loop.first <= at && at <= loop.last)))
            culprit = at;
    return !culprit || editor_doubt(editor, "%s may count on which thread runs which iteration",
                                    c_program_place(editor, culprit));
}

bool openmp_set_schedule(struct editor *editor, const struct location *region, const char *clause)
{
    const struct c_file *file = c_program_open(editor, region->file);
    if (!file)
        return false;
    const struct editable *source = file->owner;
    const struct token *pragma = NULL;
    VEC_EACH(directive, &file->tokens.directives) {
        if (directive->line > region->line || !token_contains(directive, "omp") ||
            !token_contains(directive, "schedule"))
            continue;
        struct c_span loop = loop_after(file, directive);
        pragma = loop.first && region->line <= loop.last->line ? directive : pragma;
    }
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
    /* Under a dynamic schedule no program can count on who runs what. */
    if (!memmem(start, (size_t)(end - start), "dynamic", strlen("dynamic")) &&
        !check_loop(editor, file, pragma))
        return false;
    /* A variable that only the clause reads would be left unused, and a strict build would fail. */
    const char *comma = memchr(start, ',', (size_t)(end - start));
    const char *chunk = comma ? comma + 1 + strspn(comma + 1, " ") : end - 1;
    AUTO_FREE char *word = xasprintf("%.*s", (int)strcspn(chunk, " )"), chunk);
    const struct token *only_use = NULL;
    size_t uses = 0;
    EACH_TOKEN(token, &file->tokens) {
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
