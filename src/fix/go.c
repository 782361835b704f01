#include "fix/go.h"

#include "fix/go_uses.h"

/* The width of the names' column, as gofmt sets it. */
static int name_width(const struct token *field)
{
    const struct token *type = field + 1;
    while (token_equals(type, ",") && type[1].kind != TOKEN_END)
        type += 2;
    return type->line == field->line ? MAX((int)(type->text - field->text) - 1, 1) : 1;
}

static bool pad(struct editor *editor, const struct struct_definition *found, const struct type *type,
                const struct member *member)
{
    const struct token *next =
        member && member->name ? definition_field(found->body, member->name) : found->body->partner;
    if (!next)
        return editor_fail(editor, "the declaration of `%s` is not as the program has it", type->name);
    const struct token *model = member ? next : next - 1;
    while (model > found->body + 1 && model[-1].line == model->line)
        model--;
    AUTO_FREE char *padding = xasprintf("_ [%u]byte", editor->attempt.width);
    struct purpose purpose = { member ? "field" : "type", member && member->name ? member->name : type->name,
                               padding };
    if (member &&
        (token_equals(next - 1, ",") || (next[-1].line == next->line && !token_is(next - 1, "; {"))))
        return editor_fail(editor, "`%s` is declared together with another field at %s", purpose.name,
                           editor_place(editor, found->source, next));
    if (next[-1].line == next->line)
        return editor_replace(editor, found->source, next->text, next->text, purpose,
                              member ? "%s; " : "; %s ", padding);
    const char *indent = source_line_start(found->source, model->text),
               *at = source_next_line(token_end(next - 1));
    return editor_replace(editor, found->source, at, at, purpose, "%.*s%-*s%s\n", (int)strspn(indent, " \t"),
                          indent, name_width(model), "_", padding + 1);
}

bool go_pad_type(struct editor *editor, const struct type *type, const struct member *const *members,
                 size_t count)
{
    CLEANUP(definition_free) struct struct_definition definition = { 0 };
    bool done = definition_find(&definition, editor, type) && go_uses_allow_padding(editor, &definition);
    for (size_t i = 0; done && i < count; i++)
        done = pad(editor, &definition, type, members[i]);
    return done && (count || pad(editor, &definition, type, NULL));
}
