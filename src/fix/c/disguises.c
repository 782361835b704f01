#include "fix/c/disguises.h"

#include "base/text.h"

static bool is_followed(const struct tracker *tracker, const char *name, size_t length)
{
    uint64_t key = hash_bytes(name, length);
    return TABLE_FIND(&tracker->names, struct table_word, &key);
}

static bool is_paste(const struct token *token)
{
    return token_equals(token, "#") && token_equals(token + 1, "#");
}

/* Adds what a word of a macro's body becomes in one call. */
static void add_piece(struct text *word, const struct c_declaration *macro, const struct token *piece,
                      const struct token *open)
{
    size_t position = 0;
    for (const struct c_declaration *parameter = macro->child; parameter;
         parameter = parameter->sibling, position++)
        if (parameter->entity == piece->entity)
            piece = c_item(open, position).last;
    text_append(word, piece->text, piece->length);
}

static void check_pastes(struct tracker *tracker, const struct c_declaration *macro)
{
    for (const struct token *first = macro->body; first < macro->last; first++) {
        const struct c_entity *entity = is_paste(first + 1) && !token_equals(first - 1, "#")
                                            ? c_entity(tracker->index, macro->name)
                                            : NULL;
        for (size_t i = 0; entity && i < entity->uses.count; i++) {
            const struct token *open = entity->uses.items[i] + 1;
            CLEANUP(text_free) struct text word = { 0 };
            for (const struct token *piece = first; c_callee(open) && piece <= macro->last; piece += 3) {
                add_piece(&word, macro, piece, open);
                if (!is_paste(piece + 1))
                    break;
            }
            if (word.length && is_followed(tracker, word.chars, word.length))
                tracker_doubt(tracker, first, "pastes the name `%s` together", text_string(&word));
        }
    }
}

static void check_string(struct tracker *tracker, const struct token *string)
{
    if (!token_is(string->parent, "(") ||
        !token_is(string->parent - 1, "alias __alias__ asm __asm __asm__ volatile __volatile__") ||
        token_is(string + 1, "("))
        return;
    for (const char *at = string->text, *end; at < token_end(string); at = end + 1) {
        for (end = at; token_is_word_byte(*end);)
            end++;
        if (end > at && !strchr("\\%.", at[-1]) && is_followed(tracker, at, (size_t)(end - at)))
            tracker_doubt(tracker, string, "names `%.*s` to the assembler", (int)(end - at), at);
    }
}

void disguises_check(struct tracker *tracker)
{
    VEC_EACH(each, &tracker->index->files) {
        struct c_file *file = *each;
        if (file->has_paste)
            c_read_file(tracker->index, file);
        for (size_t i = file->first_macro; i < file->declarations.count; i++)
            if (file->declarations.items[i]->kind == C_MACRO)
                check_pastes(tracker, file->declarations.items[i]);
        VEC_EACH(string, &file->strings)
            check_string(tracker, *string);
    }
}
