#include "syntax/tokens.h"

#include "base/text.h"

#include <ctype.h>

enum {
    MARGIN = 4
};

bool token_is_word_byte(char byte)
{
    return isalnum((unsigned char)byte) || byte == '_' || byte == '$' || (unsigned char)byte >= 0x80;
}

static const char *past(const char *at, const char *closing)
{
    const char *found = strstr(at, closing);
    return found ? found + strlen(closing) : at + strlen(at);
}

static const char *past_splice(const char *at)
{
    return text_starts_with(at, "\\\n") ? at + 2 : text_starts_with(at, "\\\r\n") ? at + 3 : at;
}

/* `at` itself if no comment begins there. */
static const char *past_comment(const char *at, enum language language)
{
    if (text_starts_with(at, "//"))
        return at + strcspn(at, "\n");
    if (!text_starts_with(at, "/*"))
        return at;
    if (language != LANGUAGE_RUST)
        return past(at + 2, "*/");
    int depth = 0;
    do {
        int step = text_starts_with(at, "/*") - text_starts_with(at, "*/");
        depth += step;
        at += step ? 2 : 1;
    } while (*at && depth);
    return at;
}

static const char *past_quoted(const char *at, bool spans_lines)
{
    char quote = *at++;
    while (*at && *at != quote && (spans_lines || *at != '\n'))
        at += 1 + (*at == '\\' && at[1]);
    return at + (*at == quote);
}

/* R"x(...)x" or r#"..."#, after the prefix that ends at `at`; else `at`. */
static const char *past_raw_string(const char *at, enum language language)
{
    size_t hashes = strspn(at, "#");
    AUTO_FREE char *closing = NULL;
    if (language == LANGUAGE_RUST && at[-1] == 'r' && at[hashes] == '"')
        closing = xasprintf("\"%.*s", (int)hashes, at);
    else if (language == LANGUAGE_CPP && at[-1] == 'R' && *at == '"')
        closing = xasprintf(")%.*s\"", (int)strcspn(at + 1, "(\n"), at + 1);
    return closing ? past(at + hashes + 1, closing) : at;
}

static const char *past_directive(const char *at, enum language language)
{
    while (*at && *at != '\n' && !text_starts_with(at, "\r\n")) {
        const char *next = *at == '"' ? past_quoted(at, false) : past_splice(past_comment(at, language));
        at = next == at ? at + 1 : next;
    }
    return at;
}

static const char *past_mark(const char *at)
{
    if (text_starts_with(at, "..."))
        return at + 3;
    bool is_pair = (at[1] == '=' && strchr("=!<>+-*/%&|^:", *at)) ||
                   (at[1] == *at && strchr(":&|+-<", *at)) || text_starts_with(at, "->");
    return at + 1 + is_pair;
}

static const char *past_token(const char *at, enum language language, enum token_kind *kind)
{
    *kind = TOKEN_STRING;
    if (*at == '`' && language == LANGUAGE_GO)
        return past(at + 1, "`");
    bool is_lifetime = language == LANGUAGE_RUST && *at == '\'' &&
                       (isalpha((unsigned char)at[1]) || at[1] == '_') && at[2] != '\'';
    if (*at == '"' || (*at == '\'' && !is_lifetime))
        return past_quoted(at, language == LANGUAGE_RUST);
    if (!token_is_word_byte(*at)) {
        *kind = TOKEN_MARK;
        return past_mark(at);
    }
    bool is_number = isdigit((unsigned char)*at);
    const char *end = at;
    while (token_is_word_byte(*end) || (is_number && *end == '\'' && isalnum((unsigned char)end[1])))
        end++;
    const char *raw = end - at <= 3 ? past_raw_string(end, language) : end;
    *kind = raw != end ? TOKEN_STRING : is_number ? TOKEN_NUMBER : TOKEN_WORD;
    return raw;
}

bool token_is_directive(const struct token *directive, const char *word)
{
    return text_starts_with(directive->text + 1 + strspn(directive->text + 1, " \t"), word);
}

struct branches {
    VEC(unsigned) outer;
    unsigned present, count;
};

static void follow_directive(struct branches *branches, const struct token *directive)
{
    if (token_is_directive(directive, "if"))
        VEC_PUSH(&branches->outer, branches->present);
    if (token_is_directive(directive, "if") || token_is_directive(directive, "el"))
        branches->present = ++branches->count;
    else if (token_is_directive(directive, "endif") && branches->outer.count)
        branches->present = branches->outer.items[--branches->outer.count];
}

static void pair_brackets(struct tokens *tokens)
{
    struct token *open = NULL;
    VEC_EACH(token, &tokens->list) {
        bool closes = open && token_equals(token, *open->text == '(' ? ")" : *open->text == '[' ? "]" : "}");
        token->parent = closes ? open->parent : open;
        if (closes) {
            token->partner = open;
            open->partner = token;
            open = (struct token *)open->parent;
        } else if (token_is(token, "( [ {")) {
            open = token;
        }
    }
}

/* Whether a token can stand among a template's arguments. */
static bool fits_in_angles(const struct token *token)
{
    return token->kind != TOKEN_END && !token_is(token, "; { } ) ] || ? . -> == != <= >= <<") &&
           (!token_equals(token, "&&") || token_is(token + 1, "> , ..."));
}

/* A `<` after a name is a bracket if a `>` follows before anything that a type cannot contain. */
static void pair_angles(struct tokens *tokens)
{
    VEC(struct token *) opens = { 0 };
    VEC_EACH(token, &tokens->list) {
        struct token *open = opens.count ? opens.items[opens.count - 1] : NULL;
        if (token_equals(token, "<") && token[-1].kind == TOKEN_WORD &&
            !token_equals(token - 1, "operator")) {
            VEC_PUSH(&opens, token);
        } else if (open && token_equals(token, ">") && open->parent == token->parent) {
            opens.count--;
            bool is_shift = token_equals(token + 1, ">") && !opens.count;
            if (token[1].kind != TOKEN_NUMBER && !is_shift) {
                open->partner = token;
                token->partner = open;
            }
        } else if (!fits_in_angles(token)) {
            while (opens.count && (!token_is(token, ") ]") || opens.items[opens.count - 1] > token->partner))
                opens.count--;
        }
    }
    VEC_FREE(&opens);
    const struct token *open = NULL;
    VEC_EACH(token, &tokens->list) {
        open = open && token == open->partner ? open->parent : open;
        token->parent = open;
        open = token->partner && token->partner > token ? token : open;
    }
}

static void add_margins(struct tokens *tokens)
{
    size_t count = tokens->list.count;
    struct token *items = xreallocarray(tokens->list.items, count + MARGIN + MARGIN, sizeof *items);
    memmove(items + MARGIN, items, count * sizeof *items);
    for (size_t i = 0; i < MARGIN; i++) {
        items[i] = items[MARGIN];
        items[MARGIN + count + i] = items[MARGIN + count - 1];
    }
    tokens->list.items = items + MARGIN;
}

static void read_from(struct tokens *tokens, const char *at, size_t size, unsigned line,
                      enum language language, bool in_directive)
{
    const char *limit = at + size;
    bool has_directives = !in_directive && language != LANGUAGE_RUST && language != LANGUAGE_GO;
    struct branches branches = { 0 };
    VEC_PUSH(&tokens->list, (struct token){ at });
    while (at < limit) {
        const char *end = isspace((unsigned char)*at) ? at + 1 : past_splice(past_comment(at, language));
        if (end == at && has_directives && *at == '#') {
            end = past_directive(at, language);
            follow_directive(&branches, &(struct token){ at });
            VEC_PUSH(&tokens->directives,
                     (struct token){ at, (unsigned)(end - at), line, TOKEN_DIRECTIVE,
                                     language == LANGUAGE_CPP, .branch = branches.present });
        } else if (end == at) {
            enum token_kind kind;
            end = past_token(at, language, &kind);
            VEC_PUSH(&tokens->list,
                     (struct token){ at, (unsigned)(end - at), line, kind, language == LANGUAGE_CPP,
                                     in_directive, .branch = branches.present });
        }
        for (; at < end; at++)
            line += *at == '\n';
    }
    VEC_PUSH(&tokens->list, (struct token){ at, .line = line });
    VEC_FREE(&branches.outer);
    add_margins(tokens);
    pair_brackets(tokens);
    if (language == LANGUAGE_CPP)
        pair_angles(tokens);
}

void tokens_read(struct tokens *tokens, const char *text, enum language language)
{
    text += text_starts_with(text, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
    read_from(tokens, text, strlen(text), 1, language, false);
}

void tokens_read_directive(struct tokens *tokens, const struct token *directive)
{
    read_from(tokens, directive->text + 1, directive->length - 1, directive->line,
              directive->in_cpp ? LANGUAGE_CPP : LANGUAGE_C, true);
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->list.items ? tokens->list.items - MARGIN : NULL);
    tokens->list.items = NULL;
    tokens->list.count = 0;
    VEC_FREE(&tokens->directives);
}

bool token_is_among(const struct token *token, const char *choices)
{
    if (!token->length)
        return false;
    for (const char *at = choices; (at = strchr(at, *token->text)); at++)
        if ((at == choices || at[-1] == ' ') && strncmp(at, token->text, token->length) == 0 &&
            (at[token->length] == ' ' || !at[token->length]))
            return true;
    return false;
}

bool token_same(const struct token *a, const struct token *b)
{
    return a->length == b->length && memcmp(a->text, b->text, a->length) == 0;
}

bool token_contains(const struct token *token, const char *text)
{
    return memmem(token->text, token->length, text, strlen(text));
}

bool token_is_capitals(const struct token *token)
{
    for (unsigned i = 0; i < token->length; i++)
        if (islower((unsigned char)token->text[i]))
            return false;
    return token->kind == TOKEN_WORD;
}

const struct token *token_next(const struct token *token)
{
    return token->kind == TOKEN_END ? token
                                    : (token->partner && token->partner > token ? token->partner : token) + 1;
}

const struct token *token_previous(const struct token *token)
{
    return token->kind == TOKEN_END ? token
                                    : (token->partner && token->partner < token ? token->partner : token) - 1;
}
