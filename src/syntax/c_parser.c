#include "syntax/c_parser.h"

#include "base/text.h"
#include "syntax/c_specifiers.h"

enum {
    MAX_NESTING = 200
};

enum place {
    IN_FILE,
    IN_RECORD,
    IN_BLOCK,
    IN_CONDITION,
    IN_PARAMETERS,
};

struct binding {
    uint64_t key; /* the name's hash */
    struct c_entity *entity;
};

struct c_parser {
    struct c_index *index;
    struct c_file *file;
    struct table bindings;        /* the local names that are in scope */
    VEC(struct binding) shadowed; /* what each of them replaced */
    struct c_declaration *function, *type_parameters;
    unsigned nesting;
};

/* Where declarations go. */
struct scope {
    enum place place;
    struct c_declaration *parent, **next_child;
};

static void parse_block(struct c_parser *parser, const struct token *at, const struct token *end,
                        struct scope scope);
static const struct token *parse_statement(struct c_parser *parser, const struct token *at,
                                           const struct token *end, struct scope *scope);
static void parse_expression(struct c_parser *parser, const struct token *first, const struct token *end);
static void parse_parameters(struct c_parser *parser, const struct token *open,
                             struct c_declaration *function);

/* Only the parser writes to tokens. */
static struct token *annotated(const struct token *token)
{
    return (struct token *)token;
}

static struct binding *binding_of(struct c_parser *parser, const struct token *word)
{
    uint64_t key = hash_bytes(word->text, word->length);
    return TABLE_GET(&parser->bindings, struct binding, &key);
}

static void leave_scope(struct c_parser *parser, size_t mark)
{
    while (parser->shadowed.count > mark) {
        const struct binding *old = &parser->shadowed.items[--parser->shadowed.count];
        *TABLE_GET(&parser->bindings, struct binding, &old->key) = *old;
    }
}

static void note_use(struct c_parser *parser, const struct token *word)
{
    struct c_entity *entity = NULL;
    if (token_is(word, "return co_return"))
        entity = parser->function ? parser->function->entity : NULL;
    else if (c_is_keyword(word) || token_is(word, C_NUMBER_TYPES " void auto " C_QUALIFIERS))
        return;
    else if (token_is(word - 1, ". -> :: " C_RECORD_KEYS) || !(entity = binding_of(parser, word)->entity))
        entity = c_index_entity(parser->index, word);
    annotated(word)->entity = entity;
    annotated(word)->function = parser->function;
    if (entity)
        VEC_PUSH(&entity->uses, word);
}

static struct c_declaration *declare(struct c_parser *parser, struct c_declaration model, struct scope *scope)
{
    struct c_declaration *declaration = arena_copy(&parser->index->arena, &model, sizeof model);
    bool is_inside = scope->place != IN_FILE && scope->place != IN_RECORD;
    bool is_private = scope->place == IN_FILE && model.is_static && !parser->file->is_header;
    declaration->is_local =
        is_inside && model.kind != C_FUNCTION && model.kind != C_RECORD && !model.is_extern;
    if (!model.name) {
        declaration->entity = c_index_new_entity(parser->index);
    } else if (declaration->is_local || is_private) {
        struct binding *binding = binding_of(parser, model.name);
        VEC_PUSH(&parser->shadowed, *binding);
        if (!is_private || !binding->entity)
            binding->entity = c_index_new_entity(parser->index);
        declaration->entity = binding->entity;
    } else {
        declaration->entity = c_index_entity(parser->index, model.name);
    }
    if (model.name) {
        annotated(model.name)->entity = declaration->entity;
        VEC_PUSH(&parser->file->declarations, declaration);
    }
    VEC_PUSH(&declaration->entity->declarations, declaration);
    declaration->entity->has_variable |= model.kind == C_VARIABLE;
    declaration->parent = scope->parent;
    if (scope->next_child) {
        *scope->next_child = declaration;
        scope->next_child = &declaration->sibling;
    }
    return declaration;
}

static const struct token *find(const struct token *at, const struct token *end, const char *marks)
{
    while (at < end && !token_is(at, marks))
        at = token_next(at);
    return MIN(at, end);
}

static bool is_open(const struct token *token, const char *bracket)
{
    return token_equals(token, bracket) && token->partner;
}

static void parse_body(struct c_parser *parser, const struct token *brace, struct c_declaration *function)
{
    struct c_declaration *outer = parser->function;
    parser->function = function;
    function->is_defined = true;
    parse_block(parser, brace + 1, brace->partner, (struct scope){ IN_BLOCK });
    parser->function = outer;
}

/* The brace of the lambda that begins at a token, or NULL. */
static const struct token *lambda_body(const struct token *open, const struct token *end)
{
    bool follows_operand =
        (open[-1].kind == TOKEN_WORD && !c_is_keyword(open - 1)) || token_is(open - 1, ") ] > new");
    if (!open->in_cpp || !is_open(open, "[") || follows_operand ||
        !token_is(open->partner + 1, "( { mutable"))
        return NULL;
    const struct token *body = find(open, end, "{ ; ,");
    return body < end && is_open(body, "{") ? body : NULL;
}

static void parse_lambda(struct c_parser *parser, const struct token *open, const struct token *body)
{
    size_t mark = parser->shadowed.count;
    for (const struct token *at = open + 1, *end; at < open->partner; at = end + 1) {
        end = find(at, open->partner, ",");
        at += token_equals(at, "&");
        if (at->kind != TOKEN_WORD || !token_equals(at + 1, "="))
            continue;
        parse_expression(parser, at + 2, end);
        annotated(at + 1)->declaration =
            declare(parser, (struct c_declaration){ C_VARIABLE, at, at, at, .initialiser = at + 1 },
                    &(struct scope){ IN_BLOCK });
    }
    struct c_declaration *lambda = token_equals(open - 1, "=") ? open[-1].declaration : NULL;
    lambda = lambda
                 ?: declare(parser, (struct c_declaration){ C_FUNCTION, .start = open },
                            &(struct scope){ IN_BLOCK });
    lambda->class_name = parser->function ? parser->function->class_name : NULL;
    annotated(open)->declaration = lambda;
    const struct token *rest = open->partner + 1;
    if (is_open(rest, "(")) {
        parse_parameters(parser, rest, lambda);
        rest = rest->partner + 1;
    }
    lambda->is_callable = true;
    parse_expression(parser, rest, body);
    parse_body(parser, body, lambda);
    leave_scope(parser, mark);
}

static bool holds_statements(const struct token *brace)
{
    return find(brace + 1, brace->partner, "; if for while switch try") < brace->partner;
}

static void parse_expression(struct c_parser *parser, const struct token *first, const struct token *end)
{
    for (const struct token *at = first, *body; at < end; at++) {
        if (at->kind == TOKEN_WORD) {
            note_use(parser, at);
        } else if ((body = lambda_body(at, end))) {
            parse_lambda(parser, at, body);
            at = body->partner;
        } else if (is_open(at, "{") && holds_statements(at)) {
            parse_block(parser, at + 1, at->partner, (struct scope){ IN_BLOCK });
            at = at->partner;
        } else if (is_open(at, "{")) {
            annotated(at)->is_list = true;
            VEC_PUSH(&parser->file->lists, at);
        }
    }
}

static void parse_specifiers(struct c_parser *parser, const struct token *first, const struct token *end,
                             struct c_declaration *declaration)
{
    parse_expression(parser, first, end);
    for (const struct token *at = first; at < end; at = token_next(at))
        annotated(at)->declaration = declaration;
}

static struct c_declaration *parse_record(struct c_parser *parser, const struct c_specifiers *specifiers)
{
    const struct token *body = specifiers->body;
    struct c_declaration *record =
        declare(parser,
                (struct c_declaration){ C_RECORD, specifiers->type, specifiers->key, .body = body,
                                        .type_parameters = parser->type_parameters },
                &(struct scope){ IN_RECORD });
    parser->type_parameters = NULL;
    struct scope scope = { IN_RECORD, record, &record->child };
    const struct token *bases = find(specifiers->key, body, ":");
    parse_expression(parser, specifiers->key + 1, specifiers->type ?: bases);
    for (const struct token *at = bases + 1, *end; at < body; at = end + 1) {
        end = find(at, body, ",");
        while (token_is(at, "public protected private virtual"))
            at++;
        struct c_declaration base = { C_VARIABLE, .start = at, .last = end - 1, .is_base = true };
        c_skip_name(at, &base.type);
        parse_specifiers(parser, at, end, declare(parser, base, &scope));
    }
    parse_block(parser, body + 1, body->partner, scope);
    return record;
}

static void parse_parameters(struct c_parser *parser, const struct token *open,
                             struct c_declaration *function)
{
    struct scope scope = { IN_PARAMETERS, function, &function->child };
    function->is_callable = true;
    for (const struct token *at = open + 1, *end; at < open->partner; at = end + 1) {
        end = find(at, open->partner, ",");
        parse_statement(parser, at, end, &scope);
    }
}

/* `T name(...)` may also be a variable with its constructor's arguments. */
static bool declares_function(const struct c_specifiers *specifiers, const struct c_declarator *declarator,
                              enum place place)
{
    const struct token *open = declarator->parameters;
    if (!open || !open->in_cpp || declarator->is_nested || place == IN_RECORD || place == IN_PARAMETERS ||
        specifiers->is_extern || specifiers->is_typedef)
        return open;
    if (place != IN_FILE)
        return false;
    struct c_specifiers first = c_read_specifiers(open + 1);
    struct c_declarator parameter = c_read_declarator(first.end);
    return open + 1 == open->partner || !token_is(declarator->end, "; ,") ||
           token_is(specifiers->type, "void") ||
           token_is(open + 1, C_NUMBER_TYPES " void const " C_RECORD_KEYS) ||
           (first.type && token_is(parameter.end, ", ) =") && parameter.end > first.end);
}

/* From its parameters on. Returns the token after it, or the mark that ends it. */
static const struct token *parse_function(struct c_parser *parser, struct c_declaration *function,
                                          const struct token *open, const struct token *end)
{
    size_t mark = parser->shadowed.count;
    parse_parameters(parser, open, function);
    const struct token *at = find(open, end, "{ ; , = :"), *arrow = find(open, at, "->");
    parse_expression(parser, open->partner + 1, arrow);
    if (arrow < at) {
        struct c_specifiers result = c_read_specifiers(arrow + 1);
        function->type = result.type;
        function->stars = c_read_declarator(result.end).stars;
        parse_specifiers(parser, arrow, at, function);
    }
    function->last = at - 1;
    if (at < end && token_equals(at, ":")) {
        const struct token *first = at;
        struct c_declaration *outer = parser->function;
        while (at < end && !token_equals(at, ";") && !(token_equals(at, "{") && token_is(at - 1, ") } ...")))
            at = token_next(at);
        parser->function = function;
        parse_expression(parser, first, MIN(at, end));
        parser->function = outer;
    }
    if (at < end && function->kind == C_FUNCTION && is_open(at, "{")) {
        parse_body(parser, at, function);
        at = at->partner;
    }
    function->is_defined |= function->kind != C_FUNCTION || token_equals(at, "=");
    leave_scope(parser, mark);
    return at;
}

static const struct token *class_of(const struct token *name, const struct scope *scope)
{
    const struct token *mark = name ? name - 1 - token_equals(name - 1, "~") : NULL;
    if (!token_is(mark, "::"))
        return scope->place == IN_RECORD ? scope->parent->name : NULL;
    return token_equals(mark - 1, ">") ? token_previous(mark - 1) : mark - 1;
}

/* Returns the mark that ends it, or the last brace of a function. */
static const struct token *parse_declarator(struct c_parser *parser, const struct c_specifiers *specifiers,
                                            const struct token *first, const struct token *end,
                                            struct scope *scope, struct c_declaration **declaration)
{
    struct c_declarator declarator = c_read_declarator(first);
    bool has_parameters = declares_function(specifiers, &declarator, scope->place);
    bool decays = scope->place == IN_PARAMETERS && declarator.dimensions;
    struct c_declaration model = {
        .kind = specifiers->is_typedef                                                     ? C_TYPEDEF
                : has_parameters && !declarator.is_nested && scope->place != IN_PARAMETERS ? C_FUNCTION
                                                                                           : C_VARIABLE,
        .name = declarator.name,
        .type = specifiers->type,
        .stars = declarator.stars + decays,
        .dimensions = decays ? 0 : declarator.dimensions,
        .is_reference = declarator.is_reference,
        .is_static = specifiers->is_static,
        .is_extern = specifiers->is_extern,
        .type_parameters = parser->type_parameters,
        .class_name = class_of(declarator.name, scope),
    };
    *declaration = declare(parser, model, scope);
    if (scope->place == IN_RECORD && token_is(model.name, "operator") && token_equals(model.name + 1, "new"))
        scope->parent->has_allocator = true;
    const struct token *at =
        model.name && !token_equals(model.name, "operator") ? model.name + 1 : declarator.end;
    if (has_parameters) {
        at = parse_function(parser, *declaration, declarator.parameters, end);
    } else {
        const struct token *rest = at;
        at = declarator.parameters
                 ?: find(declarator.end, end, scope->place == IN_CONDITION ? "= { : ; ," : "= { ; ,");
        parse_expression(parser, rest, MIN(at, end));
        (*declaration)->last = at - 1;
    }
    if (at >= end || !token_is(at, "= ( { :"))
        return at;
    (*declaration)->initialiser = at;
    annotated(at)->declaration = *declaration;
    const struct token *stop = find(at, end, ", ;");
    parse_expression(parser, at, stop);
    return stop;
}

static bool is_declaration(const struct c_specifiers *specifiers, const struct scope *scope)
{
    struct c_declarator declarator = c_read_declarator(specifiers->end);
    if (scope->place == IN_PARAMETERS || specifiers->body ||
        (specifiers->key && token_equals(specifiers->end, ";")))
        return true;
    if (!declarator.name)
        return false;
    if (!specifiers->type) {
        const struct token *class = class_of(declarator.name, scope);
        return scope->place <= IN_RECORD && declarator.parameters &&
               (token_is(declarator.end, "{ :") || token_equals(declarator.name, "operator") ||
                (class && token_same(class, declarator.name)));
    }
    const struct token *next = c_skip_attributes(declarator.end);
    if (scope->place == IN_CONDITION)
        return token_is(next, "= { :");
    return token_is(next, "; , = { :") || (declarator.parameters && scope->place <= IN_RECORD);
}

static const struct token *parse_declaration(struct c_parser *parser, const struct c_specifiers *specifiers,
                                             const struct token *start, const struct token *end,
                                             struct scope *scope)
{
    bool defines = specifiers->body && !token_equals(specifiers->key, "enum");
    struct c_declaration *record = defines ? parse_record(parser, specifiers) : NULL, *first = NULL;
    /* A named record without declarators is no member, and `struct name;` is no variable. */
    struct scope apart = { IN_FILE };
    if (specifiers->type && specifiers->key && token_equals(specifiers->end, ";"))
        scope = &apart;
    const struct token *at = specifiers->end - 1;
    for (struct c_declaration **link = &first; !first || (at < end && token_equals(at, ","));
         link = &(*link)->next_declarator)
        at = parse_declarator(parser, specifiers, at + 1, end, scope, link);
    for (struct c_declaration *one = first; one; one = one->next_declarator) {
        one->start = start;
        one->defined = record;
        one->is_shared = first->next_declarator;
    }
    /* The declared name hides its type's only from here on. */
    struct binding *binding = first->name ? binding_of(parser, first->name) : NULL;
    struct binding own = binding ? *binding : (struct binding){ 0 };
    if (binding && first->is_local)
        binding->entity = NULL;
    parse_specifiers(parser, start, record ? specifiers->key : specifiers->end, first);
    if (binding)
        *binding_of(parser, first->name) = own;
    if (record)
        record->next_declarator = first;
    parser->type_parameters = NULL;
    return at + 1;
}

static const struct token *parse_template(struct c_parser *parser, const struct token *open,
                                          const struct token *end, struct scope *scope)
{
    size_t mark = parser->shadowed.count;
    struct c_declaration *first = NULL;
    struct scope own = { IN_BLOCK, NULL, &first };
    for (const struct token *at = open + 1, *stop; at < open->partner; at = stop + 1) {
        stop = find(at, open->partner, ",");
        const struct token *rest = find(at, stop, "=");
        declare(parser,
                (struct c_declaration){ C_TYPE_PARAMETER,
                                        rest - 1 > at && rest[-1].kind == TOKEN_WORD ? rest - 1 : NULL, at },
                &own);
        parse_expression(parser, rest, stop);
    }
    parser->type_parameters = first;
    const struct token *next = parse_statement(parser, open->partner + 1, end, scope);
    leave_scope(parser, mark);
    return next;
}

/* `using name = type;` */
static const struct token *parse_alias(struct c_parser *parser, const struct token *name,
                                       const struct token *end, struct scope *scope)
{
    struct c_specifiers specifiers = c_read_specifiers(name + 2);
    struct c_declarator declarator = c_read_declarator(specifiers.end);
    struct c_declaration alias = { C_TYPEDEF,
                                   name,
                                   name + 2,
                                   name,
                                   specifiers.type,
                                   .stars = declarator.stars,
                                   .dimensions = declarator.dimensions,
                                   .type_parameters = parser->type_parameters };
    end = find(name, end, ";");
    parse_specifiers(parser, name + 2, end, declare(parser, alias, scope));
    return end + 1;
}

/* `if`, `for` and their kind. A chain of `else if` does not nest. */
static const struct token *parse_control(struct c_parser *parser, const struct token *open,
                                         const struct token *end)
{
    size_t mark = parser->shadowed.count;
    const struct token *at;
    for (;; open = at + 2) {
        struct scope scope = { IN_CONDITION };
        for (at = open + 1; at < open->partner;)
            at = parse_statement(parser, at, open->partner, &scope);
        scope.place = IN_BLOCK;
        at = parse_statement(parser, open->partner + 1, end, &scope);
        if (at >= end || !token_equals(at, "else") || !token_equals(at + 1, "if") || !is_open(at + 2, "("))
            break;
    }
    leave_scope(parser, mark);
    return at;
}

static const struct token *parse_plain_statement(struct c_parser *parser, const struct token *at,
                                                 const struct token *end, struct scope *scope)
{
    struct c_specifiers specifiers = c_read_specifiers(at);
    if (specifiers.end <= end && is_declaration(&specifiers, scope))
        return parse_declaration(parser, &specifiers, at, end, scope);
    /* A macro may be a whole statement without a semicolon, or the head of a loop. */
    const struct token *stop = at->kind == TOKEN_WORD && is_open(at + 1, "(") ? token_next(at + 1) : at + 1;
    if (at->kind != TOKEN_WORD || c_is_keyword(at) ||
        !(stop->kind == TOKEN_WORD || (stop > at + 1 && token_equals(stop, "{"))) ||
        token_is(at, C_ATTRIBUTES))
        stop = find(at, end, ";");
    parse_expression(parser, at, MIN(stop, end));
    return MAX(stop, at + 1);
}

static const struct token *dispatch(struct c_parser *parser, const struct token *at, const struct token *end,
                                    struct scope *scope)
{
    if (token_is(at, "; else do") || (at->in_cpp && token_equals(at, "try")))
        return at + 1;
    if (token_equals(at, "case") || (at->kind == TOKEN_WORD && token_equals(at + 1, ":") &&
                                     (scope->place == IN_BLOCK || c_is_keyword(at))))
        return find(at, end, ":") + 1;
    const struct token *open = at + 1 + (token_equals(at, "if") && token_equals(at + 1, "constexpr"));
    if (token_is(at, "if for while switch catch") && is_open(open, "("))
        return parse_control(parser, open, end);
    open = token_equals(at, "extern") && at[1].kind == TOKEN_STRING                   ? at + 2
           : at->in_cpp && token_equals(at + token_equals(at, "inline"), "namespace") ? find(at, end, "{ ;")
                                                                                      : at;
    if (open < end && is_open(open, "{")) {
        parse_block(parser, open + 1, open->partner, (struct scope){ open == at ? IN_BLOCK : IN_FILE });
        return open->partner + 1;
    }
    if (at->in_cpp && token_equals(at, "template") && is_open(at + 1, "<"))
        return parse_template(parser, at + 1, end, scope);
    if (at->in_cpp && token_equals(at, "using") && at[1].kind == TOKEN_WORD && token_equals(at + 2, "="))
        return parse_alias(parser, at + 1, end, scope);
    return parse_plain_statement(parser, at, end, scope);
}

static const struct token *parse_statement(struct c_parser *parser, const struct token *at,
                                           const struct token *end, struct scope *scope)
{
    if (at >= end)
        return end;
    if (parser->nesting == MAX_NESTING) {
        parser->file->confusion = at;
        return end;
    }
    parser->nesting++;
    at = dispatch(parser, at, end, scope);
    parser->nesting--;
    return MIN(at, end);
}

static void parse_block(struct c_parser *parser, const struct token *at, const struct token *end,
                        struct scope scope)
{
    size_t mark = parser->shadowed.count;
    while (at < end)
        at = parse_statement(parser, at, end, &scope);
    if (scope.place != IN_FILE)
        leave_scope(parser, mark);
}

static void parse_macro(struct c_parser *parser, const struct token *directive)
{
    struct tokens tokens = { 0 };
    tokens_read_directive(&tokens, directive);
    VEC_PUSH(&parser->file->macros, tokens);
    const struct token *name = tokens.list.items + 2, *end = &tokens.list.items[tokens.list.count - 1];
    if (name >= end || name->kind != TOKEN_WORD)
        return;
    size_t mark = parser->shadowed.count;
    struct c_declaration *macro =
        declare(parser, (struct c_declaration){ C_MACRO, name, name, name, .is_defined = true },
                &(struct scope){ IN_FILE });
    macro->last = end - 1;
    macro->is_callable = is_open(name + 1, "(") && name[1].text == token_end(name);
    macro->body = macro->is_callable ? token_next(name + 1) : name + 1;
    annotated(macro->body - 1)->declaration = macro;
    struct scope scope = { IN_PARAMETERS, macro, &macro->child };
    for (const struct token *at = name + 2; at < macro->body; at++)
        if (at->kind == TOKEN_WORD)
            declare(parser, (struct c_declaration){ C_VARIABLE, at, at, at }, &scope);
    parse_expression(parser, macro->body, end);
    leave_scope(parser, mark);
}

void c_parse(struct c_index *index, struct c_file *file)
{
    struct c_parser parser = { index, file };
    tokens_read(&file->tokens, file->text, file->is_cpp ? LANGUAGE_CPP : LANGUAGE_C);
    const struct token *first = file->tokens.list.items + 1, *end = first + file->tokens.list.count - 2;
    for (const struct token *at = first; at < end && !file->confusion; at++)
        if (token_is(at, "( [ { } ] )") && !at->partner)
            file->confusion = at;
    parse_block(&parser, first, end, (struct scope){ IN_FILE });
    VEC_EACH(token, &file->tokens.list)
        if (token->kind == TOKEN_STRING)
            VEC_PUSH(&file->strings, token);
    file->first_macro = file->declarations.count;
    VEC_EACH(directive, &file->tokens.directives)
        if (token_is_directive(directive, "define"))
            parse_macro(&parser, directive);
    table_free(&parser.bindings);
    VEC_FREE(&parser.shadowed);
}
